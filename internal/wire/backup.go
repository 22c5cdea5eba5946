package wire

import "github.com/postbag/postbag/internal/codec"

// Backup is answered with the next part of a backup file, or with nothing at its
// end. Offset 0 takes a new backup, which lasts no longer than the transport.
type Backup struct {
	Offset uint64 `json:"offset"`
}

func (m *Backup) code(c *codec.Coder) { codeJSON(c, m) }
