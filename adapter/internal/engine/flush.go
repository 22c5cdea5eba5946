package engine

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"

	"golang.org/x/sync/errgroup"
)

// flushTree makes everything under a directory durable. What a killed server
// wrote and had yet to flush looks stored to the next, which would never flush
// it. Recovery then relies on it, and a power cut takes it.
func flushTree(dir string) error {
	const parallelFlushes = 32 // they share the device's waits
	var flushes errgroup.Group
	flushes.SetLimit(parallelFlushes)
	err := walkStore(dir, func(path string, entry fs.DirEntry) error {
		switch {
		case entry.Type().IsRegular():
			flushes.Go(func() error { return flush(path, os.O_RDWR) })
		case entry.IsDir() && runtime.GOOS != "windows":
			flushes.Go(func() error { return flush(path, os.O_RDONLY) })
		}
		return nil
	})
	err = cmp.Or(flushes.Wait(), err)
	if err != nil {
		return fmt.Errorf("flush the store: %w", err)
	}
	return nil
}

// walkStore visits what is under a directory, which need not exist.
func walkStore(dir string, visit func(path string, entry fs.DirEntry) error) error {
	// The separator makes the walk follow a symbolic link.
	return filepath.WalkDir(dir+string(filepath.Separator), func(path string, entry fs.DirEntry, err error) error {
		switch {
		case errors.Is(err, fs.ErrNotExist):
			return nil
		case err != nil:
			return err
		}
		return visit(path, entry)
	})
}

func flush(path string, mode int) error {
	file, err := os.OpenFile(path, mode, 0)
	if errors.Is(err, fs.ErrNotExist) {
		return nil // the last server in this process may still be deleting a stream
	}
	if err != nil {
		return err
	}
	defer file.Close()
	return file.Sync()
}
