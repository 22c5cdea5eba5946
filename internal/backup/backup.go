// Package backup is the framing of a backup file: a magic line, then records
// behind their lengths, an empty one, and the SHA-256 of all that. The first
// record is the Header, as JSON, and the others are entries of the store's journal.
package backup

import (
	"bufio"
	"bytes"
	"crypto/sha256"
	"encoding/binary"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"time"

	"github.com/postbag/postbag/internal/fault"
)

const (
	magic = "postbag backup\n"
	// Format is that of the file, and of the entries in it.
	Format = 2
	// maxRecord holds the largest message, and the entries that share its record.
	maxRecord = 64 << 20
)

// Header describes a backup.
type Header struct {
	Format        int       `json:"format"`
	Broker        string    `json:"broker"`
	Time          time.Time `json:"time"`
	Queues        int       `json:"queues"`
	Subscriptions int       `json:"subscriptions"`
	Messages      uint64    `json:"messages"`
}

// Write frames the entries that fill passes to add.
func Write(w io.Writer, header Header, fill func(add func(entry []byte) error) error) error {
	sum := sha256.New()
	summed := io.MultiWriter(w, sum)
	add := func(record []byte) error {
		if len(record) > maxRecord {
			return fmt.Errorf("an entry of %d bytes is past a backup's limit of %d", len(record), maxRecord)
		}
		_, err := (&net.Buffers{binary.BigEndian.AppendUint32(nil, uint32(len(record))), record}).WriteTo(summed)
		return err
	}
	header.Format = Format
	first, err := json.Marshal(header)
	if err == nil {
		_, err = io.WriteString(summed, magic)
	}
	if err == nil {
		err = add(first)
	}
	if err == nil {
		err = fill(add)
	}
	if err == nil {
		err = add(nil)
	}
	if err == nil {
		_, err = w.Write(sum.Sum(nil))
	}
	return err
}

// Read passes each entry to visit, if that is set. Damage shows only at the
// end, so nothing may rest on the entries of a file that has not been read before.
func Read(r io.Reader, visit func(entry []byte) error) (header Header, err error) {
	sum := sha256.New()
	r = bufio.NewReader(r)
	summed := io.TeeReader(r, sum)
	start, err := io.ReadAll(io.LimitReader(summed, int64(len(magic))))
	if err != nil {
		return header, err
	}
	if string(start) != magic {
		return header, fault.New(fault.InvalidArgument, "the file is not a Postbag backup, or its start is damaged")
	}
	record, err := readRecord(summed)
	if err != nil {
		return header, err
	}
	if json.Unmarshal(record, &header) != nil {
		return header, damaged("its header cannot be read")
	}
	if header.Format < 1 || header.Format > Format {
		return header, fault.New(fault.InvalidArgument, "the backup has format %d, and this version reads formats up to %d: it is newer, or damaged", header.Format, Format)
	}
	for {
		record, err = readRecord(summed)
		if err != nil {
			return header, err
		}
		if len(record) == 0 {
			break
		}
		if visit != nil {
			if err := visit(record); err != nil {
				return header, err
			}
		}
	}
	end, err := io.ReadAll(io.LimitReader(r, sha256.Size+1))
	if err == nil && !bytes.Equal(end, sum.Sum(nil)) {
		err = damaged("its checksum does not match")
	}
	return header, err
}

func readRecord(r io.Reader) ([]byte, error) {
	var length uint32
	var record bytes.Buffer
	err := binary.Read(r, binary.BigEndian, &length)
	if err == nil && length > maxRecord {
		return nil, damaged("a record is impossibly long")
	}
	if err == nil {
		_, err = io.CopyN(&record, r, int64(length))
	}
	if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
		err = damaged("it ends early")
	}
	return record.Bytes(), err
}

func damaged(how string) error {
	return fault.New(fault.InvalidArgument, "the backup is damaged: %s", how)
}

// ReadFile is Read for a path.
func ReadFile(path string, visit func(entry []byte) error) (Header, error) {
	file, err := os.Open(path)
	if err != nil {
		return Header{}, err
	}
	defer file.Close()
	return Read(file, visit)
}

// ID returns what tells a backup file from every other, without reading it all.
func ID(path string) (string, error) {
	file, err := os.Open(path)
	if err != nil {
		return "", err
	}
	defer file.Close()
	if _, err := file.Seek(-sha256.Size, io.SeekEnd); err != nil {
		return "", damaged("it ends early")
	}
	sum, err := io.ReadAll(file)
	return hex.EncodeToString(sum), err
}
