package jetstream

import (
	"encoding/binary"
	"fmt"
	"hash/crc32"
	"os"
	"path/filepath"
)

// witness is a small file, outside the engine's directory, that says how far
// the journal has got. The engine takes a damaged end of the journal for a write
// that a crash cut short, and drops it without a word.
//
// It is written after the journal and never flushed, so it can lag and costs no
// wait. One that is missing or damaged says nothing.
type witness struct{ file *os.File }

const witnessSize = 8 + 4

// openWitness also returns the last record that the journal is known to have had.
func openWitness(dir string) (w witness, last uint64, err error) {
	if dir == "" {
		return w, 0, nil
	}
	w.file, err = os.OpenFile(witnessFile(dir), os.O_RDWR|os.O_CREATE, 0o600)
	if err != nil {
		return w, 0, fmt.Errorf("open the journal's witness: %w", err)
	}
	var data [witnessSize]byte
	if _, err := w.file.ReadAt(data[:], 0); err == nil && binary.BigEndian.Uint32(data[8:]) == crc32.ChecksumIEEE(data[:8]) {
		last = binary.BigEndian.Uint64(data[:])
	}
	return w, last, nil
}

func (w witness) note(last uint64) {
	data := binary.BigEndian.AppendUint64(make([]byte, 0, witnessSize), last)
	_, _ = w.file.WriteAt(binary.BigEndian.AppendUint32(data, crc32.ChecksumIEEE(data)), 0) // lagging is safe
}

func witnessFile(dir string) string { return filepath.Join(dir, "witness") }

// ForgetWitness readies a directory whose streams were removed for a new store.
func ForgetWitness(dir string) error { return os.RemoveAll(witnessFile(dir)) }
