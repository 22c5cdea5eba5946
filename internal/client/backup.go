package client

import (
	"cmp"
	"context"
	"io"
	"math"
	"time"

	"github.com/postbag/postbag/internal/wire"
)

// Backup writes a backup file of the broker. The timeout limits the wait for each part, unless it is zero.
func (s *Session) Backup(ctx context.Context, w io.Writer, timeout time.Duration) error {
	for offset := uint64(0); ; {
		asking, cancel := context.WithTimeout(ctx, cmp.Or(timeout, math.MaxInt64))
		part, err := s.Ask(asking, &wire.Backup{Offset: offset})
		cancel()
		if err != nil || len(part) == 0 {
			return err
		}
		if _, err := w.Write(part); err != nil {
			return err
		}
		offset += uint64(len(part))
	}
}
