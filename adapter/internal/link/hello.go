package link

import (
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"encoding/binary"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"regexp"
	"time"

	"github.com/postbag/postbag/internal/message"
)

const (
	version      = 1
	helloSubject = "postbag.link.hello"
)

// hello is what the dialler asks with, and what the listener answers. Nothing in
// it is believed until a frame comes under the key that both of them go into.
type hello struct {
	Version int    `json:"version"`
	Name    string `json:"name"`
	Domain  string `json:"domain"`
	// Instance is the hub's.
	Instance string `json:"instance"`
	// The dialler's Nonce also names the session's streams.
	Nonce string `json:"nonce"`
	// Clock and Lag are as in a frame; the dialler has no Lag yet.
	Clock int64 `json:"clock"`
	Lag   int64 `json:"lag,omitempty"`
	// Envelope is the latest version of a message's envelope that the broker reads.
	Envelope uint8 `json:"envelope,omitempty"`
	// Encrypts says that the frames are encrypted if the other side says so too. Nobody
	// in between can take it out, because the two sides would then have different keys.
	Encrypts bool `json:"encrypts,omitempty"`
	// Refusal is the listener's reason for having no session.
	Refusal string `json:"refusal,omitempty"`
}

func (h *Hub) newHello(n *linkServer) hello {
	return hello{Version: version, Name: h.Name, Instance: h.instance, Domain: n.domain, Nonce: rand.Text(), Envelope: message.EnvelopeVersion, Encrypts: true}
}

func (h hello) encode() []byte {
	h.Clock = time.Now().UnixNano()
	data, _ := json.Marshal(h) // strings and numbers cannot fail
	return data
}

// token is what may become part of a subject or of a stream's name.
var token = regexp.MustCompile(`^[A-Z2-7]{16,64}$`)

// decodeHello takes any name if none is expected.
func decodeHello(data []byte, expected string) (h hello, err error) {
	switch err := json.Unmarshal(data, &h); {
	case err != nil:
		return h, fmt.Errorf("malformed greeting: %w", err)
	case h.Refusal != "":
		return h, fmt.Errorf("the peer refused the link: %.256q", h.Refusal)
	case h.Version != version:
		return h, fmt.Errorf("the peer speaks version %d of the link protocol, and this broker version %d", h.Version, version)
	case message.CheckName(h.Name) != nil:
		return h, fmt.Errorf("malformed greeting: the name %.64q", h.Name)
	case expected != "" && h.Name != expected:
		return h, fmt.Errorf("the broker at the other end is named %.255q, not %q", h.Name, expected)
	case !token.MatchString(h.Domain) || !token.MatchString(h.Nonce):
		return h, fmt.Errorf("malformed greeting: the domain %.64q or the nonce %.64q", h.Domain, h.Nonce)
	}
	return h, nil
}

func derive(secret string, parts ...[]byte) []byte {
	mac := hmac.New(sha256.New, []byte(secret))
	for _, part := range parts {
		mac.Write(binary.AppendUvarint(nil, uint64(len(part))))
		mac.Write(part)
	}
	return mac.Sum(nil)
}

// password admits a leaf-node connection to its account. Whoever overhears it
// learns neither the secret nor how to sign or read a frame.
func password(secret, dialler string) string {
	return hex.EncodeToString(derive(secret, []byte("postbag link password"), []byte(dialler)))
}

func sessionKey(secret string, question, answer []byte) []byte {
	return derive(secret, []byte("postbag link session"), question, answer)
}
