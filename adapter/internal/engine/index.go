package engine

import (
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
)

// dropDoubtfulIndexes makes the server count a stream's records anew if one of its files is empty.
//
// When the first write to a file fails, as on a full disk, the server counts the
// record all the same, and saves that count in its index as it stops. The next
// server would leave a gap there, which nobody could tell from a lost record.
func dropDoubtfulIndexes(dir string, log *slog.Logger) error {
	return walkStore(dir, func(path string, entry fs.DirEntry) error {
		if !strings.HasSuffix(path, ".blk") {
			return nil
		}
		file, err := entry.Info()
		if err == nil && file.Size() == 0 {
			err = os.Remove(filepath.Join(filepath.Dir(path), "index.db"))
			if err == nil {
				log.Debug("a stream has an empty file, so its records are counted anew", "file", path)
			}
		}
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return fmt.Errorf("drop the index of a stream whose last write may have failed: %w", err)
		}
		return nil
	})
}
