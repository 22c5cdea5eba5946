package ha

import (
	"cmp"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"

	"github.com/postbag/postbag/adapter/internal/engine"
	"github.com/postbag/postbag/adapter/internal/store/jetstream"
	"github.com/postbag/postbag/internal/fault"
	"github.com/postbag/postbag/internal/safefile"
)

// Content is what a data directory holds.
type Content int

const (
	// NoStore is also the content of a directory that does not exist.
	NoStore Content = iota
	// Restored is a backup that no master has begun to load.
	Restored
	// Streams is a store that has been opened.
	Streams
)

// Inspect changes nothing in the directory.
func Inspect(dir string) (Content, error) {
	// The backup is removed after the journal is created, so this order misses neither.
	_, noBackup := os.Stat(jetstream.RestoreFile(dir))
	_, noJournal := os.Stat(engine.StreamFile(dir, jetstream.JournalStream))
	switch {
	case noJournal == nil:
		return Streams, nil
	case !errors.Is(noJournal, fs.ErrNotExist):
		return NoStore, fmt.Errorf("look for the store: %w", noJournal)
	case noBackup == nil:
		return Restored, nil
	case !errors.Is(noBackup, fs.ErrNotExist):
		return NoStore, fmt.Errorf("look for the store: %w", noBackup)
	}
	return NoStore, nil
}

func requireStore(dir string) error {
	content, err := Inspect(dir)
	if err == nil && content == NoStore {
		return fault.New(fault.InvalidArgument, "data: %s holds no store: is the shared volume mounted, and the path right? "+
			"For a new broker, create the store once with postbag init", dir)
	}
	return err
}

// A store's ID is random, and shows whether two nodes have the same store.
func storeIDFile(dir string) string { return filepath.Join(dir, "mark") }

// readStoreID returns "" if there is none.
func readStoreID(dir string) (string, error) {
	storeID, err := os.ReadFile(storeIDFile(dir))
	if errors.Is(err, fs.ErrNotExist) {
		return "", nil
	}
	return string(storeID), err
}

// ensureStoreID returns a store's ID, and gives it one if it has none.
func ensureStoreID(dir string) (string, error) {
	storeID, err := readStoreID(dir)
	if storeID != "" || err != nil {
		return storeID, err
	}
	// A link is made whole or not at all, so nodes that start together agree.
	storeID = rand.Text()
	draft := storeIDFile(dir) + "-" + storeID
	defer os.Remove(draft) //nolint:errcheck // it is scratch
	err = writeText(draft, storeID)
	if err == nil {
		err = os.Link(draft, storeIDFile(dir))
	}
	if err != nil && !errors.Is(err, fs.ErrExist) {
		return "", fmt.Errorf("mark the data directory: %w", err)
	}
	return readStoreID(dir)
}

// The generation rises as masters come and go, so a copy of the store falls behind.
func generationFile(dir string) string { return filepath.Join(dir, "generation") }

func readGeneration(dir string) (uint64, error) {
	text, err := os.ReadFile(generationFile(dir))
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return 0, err
	}
	generation, err := strconv.ParseUint(cmp.Or(string(text), "0"), 10, 64)
	if err != nil {
		return 0, fmt.Errorf("the file %s is damaged: %w", generationFile(dir), err)
	}
	return generation, nil
}

func writeGeneration(dir string, generation uint64) error {
	return writeText(generationFile(dir), strconv.FormatUint(generation, 10))
}

func writeText(path, text string) error {
	return safefile.Write(path, func(w io.Writer) error {
		_, err := io.WriteString(w, text)
		return err
	})
}
