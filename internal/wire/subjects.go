// Package wire is the client protocol: requests and events, and the stream that
// carries them as an ordered stream of bytes, over a socket or over NATS subjects.
package wire

import (
	"crypto/rand"
	"encoding/hex"
	"strings"
	"time"
)

// Subjects end in <user>.<transport>. A user may publish and subscribe only under
// its own token, which is how the broker knows who is asking.
const (
	ToBroker = "postbag.v1.broker."
	ToClient = "postbag.v1.client."
)

const (
	// Heartbeat is the longest that either end stays silent.
	Heartbeat = time.Second
	// Lease is the silence after which the other end counts as gone.
	Lease = 4500 * time.Millisecond
)

// UserToken returns a user's name as one subject token.
func UserToken(user string) string { return "u" + hex.EncodeToString([]byte(user)) }

// UserOf returns whose a <user>.<transport> is. A token that UserToken did not make stands for itself.
func UserOf(address string) string {
	token, _, _ := strings.Cut(address, ".")
	if name, err := hex.DecodeString(strings.TrimPrefix(token, "u")); err == nil && UserToken(string(name)) == token {
		return string(name)
	}
	return token
}

// NewAddress returns the <user>.<transport> of a new transport.
func NewAddress(user string) string { return UserToken(user) + "." + rand.Text() }

// Address returns the <user>.<transport> of a subject on which a client wrote.
func Address(subject string) string { return strings.TrimPrefix(subject, ToBroker) }
