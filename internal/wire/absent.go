package wire

import (
	"crypto/sha256"
	"encoding/binary"

	"github.com/postbag/postbag/internal/codec"
)

// Fingerprint names a connection to those who must not be able to resume it.
type Fingerprint int64

// FingerprintOf takes the Connection of a Hello.
func FingerprintOf(connection string) Fingerprint {
	sum := sha256.Sum256([]byte(connection))
	return Fingerprint(binary.BigEndian.Uint64(sum[:]))
}

// FindAbsent is answered with a []Fingerprint: those of the listed connections that
// the broker knows and has no transport to. Nothing that they have received can commit.
type FindAbsent struct {
	Connections []Fingerprint `json:"connections"`
}

func (m *FindAbsent) code(c *codec.Coder) { codeJSON(c, m) }
