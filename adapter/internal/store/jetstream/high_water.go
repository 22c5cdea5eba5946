package jetstream

import (
	"encoding/binary"
	"fmt"
	"hash/crc32"
	"os"
	"path/filepath"
)

// highWater is the journal's high-water mark: the small file "witness",
// outside the engine's directory, with the number of the journal's last record.
// The engine takes a damaged end of the journal for a write that a crash cut
// short, and drops it without a word.
//
// It is written after the journal and never flushed, so it can lag and costs no
// wait. One that is missing or damaged says nothing.
type highWater struct{ file *os.File }

const highWaterSize = 8 + 4

// openHighWater also returns the last record that the journal is known to have had.
func openHighWater(dir string) (mark highWater, last uint64, err error) {
	if dir == "" {
		return mark, 0, nil
	}
	mark.file, err = os.OpenFile(highWaterFile(dir), os.O_RDWR|os.O_CREATE, 0o600)
	if err != nil {
		return mark, 0, fmt.Errorf("open the journal's witness: %w", err)
	}
	var data [highWaterSize]byte
	if _, err := mark.file.ReadAt(data[:], 0); err == nil && binary.BigEndian.Uint32(data[8:]) == crc32.ChecksumIEEE(data[:8]) {
		last = binary.BigEndian.Uint64(data[:])
	}
	return mark, last, nil
}

func (mark highWater) write(last uint64) {
	data := binary.BigEndian.AppendUint64(make([]byte, 0, highWaterSize), last)
	data = binary.BigEndian.AppendUint32(data, crc32.ChecksumIEEE(data))
	_, _ = mark.file.WriteAt(data, 0) // lagging is safe
}

func highWaterFile(dir string) string { return filepath.Join(dir, "witness") }

// RemoveHighWaterMark readies a directory whose streams were removed for a new store.
func RemoveHighWaterMark(dir string) error { return os.RemoveAll(highWaterFile(dir)) }
