// Package safefile writes a file that is either whole and on the disk, or not there.
package safefile

import (
	"bufio"
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"strings"
)

// Write replaces the file at path with what fill writes. Only its owner can read it.
func Write(path string, fill func(io.Writer) error) (err error) {
	dir := filepath.Dir(path)
	partial := "." + filepath.Base(path) + "."
	defer func() { // nobody knows the temporary file by its name
		if failed, ok := errors.AsType[*fs.PathError](err); ok && strings.HasPrefix(filepath.Base(failed.Path), partial) {
			err = &fs.PathError{Op: failed.Op, Path: path, Err: failed.Err}
		}
	}()
	if info, err := os.Stat(path); err == nil && !info.Mode().IsRegular() { // the rename would replace a device
		return fmt.Errorf("%s is not an ordinary file", path)
	}
	file, err := os.CreateTemp(dir, partial+"*.partial")
	if err != nil {
		return err
	}
	defer os.Remove(file.Name()) //nolint:errcheck // it is gone after the rename
	defer file.Close()
	buffered := bufio.NewWriterSize(file, 256<<10)
	if err := fill(buffered); err != nil {
		return err
	}
	if err := cmp.Or(buffered.Flush(), file.Sync(), file.Close()); err != nil {
		return err
	}
	if err := os.Rename(file.Name(), path); err != nil || runtime.GOOS == "windows" {
		return err
	}
	parent, err := os.Open(dir)
	if err != nil {
		return err
	}
	defer parent.Close()
	return parent.Sync()
}
