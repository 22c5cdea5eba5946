package jetstream

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/postbag/postbag/internal/fault"
	"github.com/postbag/postbag/internal/safefile"
)

// format is the first byte of every record that this version writes. An earlier
// record is read as it is, and never rewritten.
const firstFormat, format uint8 = 1, 2

// CheckFormat refuses a data directory of a later version, and marks any other with
// this version's format, so that an earlier version refuses it in turn. It comes before
// the engine, which would repair what it does not understand.
func CheckFormat(dir string) error {
	const layout = "postbag store format %d\n"
	path := filepath.Join(dir, "format")
	text, err := os.ReadFile(path)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	var found int
	_, _ = fmt.Sscanf(string(text), layout, &found) // a missing or damaged mark leaves 0
	if found > int(format) {
		return fault.New(fault.InvalidArgument, "the store in %s has format %d, and this version reads formats up to %d: run the newer version that wrote it", dir, found, format)
	}
	if found != int(format) {
		// Each record has the format too, so neither a damaged mark nor a full disk need keep consumers out.
		_ = safefile.Write(path, func(w io.Writer) error {
			_, err := fmt.Fprintf(w, layout, format)
			return err
		})
	}
	return nil
}
