package message

import (
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/postbag/postbag/internal/codec"
	"github.com/postbag/postbag/internal/fault"
)

// MaxName is the longest destination name, in bytes.
const MaxName = 255

// TemporaryPrefix starts the name of a temporary destination, and of no other.
const TemporaryPrefix = "$TMP."

// ImportQueue is where postbag import messages keeps its notes.
const ImportQueue = "postbag.import"

// IsTemporary reports whether a name is that of a temporary destination.
func IsTemporary(name string) bool { return strings.HasPrefix(name, TemporaryPrefix) }

// NewTemporaryName returns a name that no other user can create. Whoever is
// asked for a reply learns it, and could otherwise take it over in an outage.
func NewTemporaryName(user string) string { return sealed(TemporaryPrefix+rand.Text(), user) }

// IsTemporaryOf reports whether NewTemporaryName could have made a name for a user.
func IsTemporaryOf(name, user string) bool {
	return len(name) > sealLength && name == sealed(name[:len(name)-sealLength], user)
}

const sealLength = 16

func sealed(name, user string) string {
	sum := sha256.Sum256([]byte(name + "\x00" + user))
	return name + hex.EncodeToString(sum[:sealLength/2])
}

// Destination names a queue or a topic. The zero value is none.
type Destination struct {
	Topic bool   `json:"topic,omitempty"`
	Name  string `json:"name"`
}

// Code writes or reads the destination.
func (d *Destination) Code(c *codec.Coder) {
	c.Bool(&d.Topic)
	codec.String(c, &d.Name)
}

// String returns the form that errors use: queue "orders".
func (d Destination) String() string {
	return fmt.Sprintf("%s %.255q", d.Kind(), d.Name)
}

// Kind returns "queue" or "topic".
func (d Destination) Kind() string {
	if d.Topic {
		return "topic"
	}
	return "queue"
}

// CheckName reports why name cannot name a destination.
func CheckName(name string) error {
	switch {
	case strings.TrimSpace(name) == "":
		return fault.New(fault.InvalidDestination, "the name is empty")
	case len(name) > MaxName:
		return fault.New(fault.InvalidDestination|fault.LimitExceeded,
			"the name has %d bytes, and the limit is %d", len(name), MaxName)
	case !utf8.ValidString(name):
		return fault.New(fault.InvalidDestination, "the name is not valid UTF-8")
	}
	for _, r := range name {
		if !unicode.IsGraphic(r) {
			return fault.New(fault.InvalidDestination, "the name contains %U, which is not printable", r)
		}
	}
	return nil
}

// CheckPermanentName is CheckName for a queue that is declared or created.
func CheckPermanentName(name string) error {
	if IsTemporary(name) {
		return fault.New(fault.InvalidDestination, "names that start with %s are kept for temporary destinations", TemporaryPrefix)
	}
	return CheckName(name)
}
