// Package codec is the binary encoding of the client protocol and the store.
//
// One Coder both writes and reads, so a type lists its fields once and the two
// directions cannot drift apart.
package codec

import (
	"encoding/binary"
	"errors"
	"fmt"
)

// Coder appends values to a buffer, or reads them from one. After the first
// error every read leaves its target alone.
type Coder struct {
	buf     []byte
	reading bool
	err     error
	// parts come before buf. Only a writer that is sharing has any.
	parts   [][]byte
	sharing bool
}

// minShared is the size from which a reference is cheaper than a copy.
const minShared = 8 << 10

var errTruncated = errors.New("the data ends early")

// Writer returns a Coder that appends to buf.
func Writer(buf []byte) *Coder { return &Coder{buf: buf} }

// SharingWriter is a Writer that refers to large Immutable values instead of
// copying them. What it has written, buf included, is Parts followed by Data.
func SharingWriter(buf []byte) *Coder { return &Coder{buf: buf, sharing: true} }

// Parts returns what a SharingWriter has written before Data.
func (c *Coder) Parts() [][]byte { return c.parts }

// Reader returns a Coder that reads data. Byte slices that it returns alias data.
func Reader(data []byte) *Coder { return &Coder{buf: data, reading: true} }

// Reading reports the direction.
func (c *Coder) Reading() bool { return c.reading }

// Data returns what has been written, or what is left to read.
func (c *Coder) Data() []byte { return c.buf }

// Err returns the first error.
func (c *Coder) Err() error { return c.err }

// More reports whether there is anything left to read.
func (c *Coder) More() bool { return c.err == nil && len(c.buf) > 0 }

// Fail records an error, unless there already is one.
func (c *Coder) Fail(format string, args ...any) {
	if c.err == nil {
		c.err = fmt.Errorf(format, args...)
	}
}

// Uint codes an unsigned integer. A value too large for T is an error.
func Uint[T ~uint8 | ~uint16 | ~uint32 | ~uint64](c *Coder, v *T) {
	if !c.reading {
		c.buf = binary.AppendUvarint(c.buf, uint64(*v))
		return
	}
	n, size := binary.Uvarint(c.buf)
	if c.consumeNumber(size, uint64(T(n)) == n) {
		*v = T(n)
	}
}

// Int codes a signed integer. A value too large for T is an error.
func Int[T ~int8 | ~int16 | ~int32 | ~int64 | ~int](c *Coder, v *T) {
	if !c.reading {
		c.buf = binary.AppendVarint(c.buf, int64(*v))
		return
	}
	n, size := binary.Varint(c.buf)
	if c.consumeNumber(size, int64(T(n)) == n) {
		*v = T(n)
	}
}

func (c *Coder) consumeNumber(size int, fits bool) bool {
	switch {
	case c.err != nil:
	case size == 0:
		c.err = errTruncated
	case size < 0 || !fits:
		c.Fail("a number is out of range")
	default:
		c.buf = c.buf[size:]
		return true
	}
	return false
}

// Bool codes a flag.
func (c *Coder) Bool(v *bool) {
	var n uint8
	if *v {
		n = 1
	}
	Uint(c, &n)
	if c.reading {
		*v = n != 0
	}
}

// Bytes codes a byte slice behind its length.
func (c *Coder) Bytes(v *[]byte) {
	size := uint64(len(*v))
	Uint(c, &size)
	switch {
	case !c.reading:
		c.buf = append(c.buf, *v...)
	case c.err != nil:
	case size > uint64(len(c.buf)):
		c.err = errTruncated
	default:
		*v, c.buf = c.buf[:size:size], c.buf[size:]
	}
}

// Immutable is Bytes for a slice whose content never changes.
func (c *Coder) Immutable(v *[]byte) {
	if !c.sharing || len(*v) < minShared {
		c.Bytes(v)
		return
	}
	c.buf = binary.AppendUvarint(c.buf, uint64(len(*v)))
	c.parts = append(c.parts, c.buf, *v)
	c.buf = c.buf[len(c.buf):]
}

// String codes text behind its length.
func String[T ~string](c *Coder, v *T) {
	if !c.reading {
		c.buf = append(binary.AppendUvarint(c.buf, uint64(len(*v))), *v...)
		return
	}
	var text []byte
	c.Bytes(&text)
	if c.err == nil {
		*v = T(text)
	}
}

// Slice codes at most limit elements behind their count. Memory grows with
// what is really there, not with what the count claims.
func Slice[T any](c *Coder, v *[]T, limit int, element func(*T, *Coder)) {
	count := uint64(len(*v))
	Uint(c, &count)
	if !c.reading {
		for i := range *v {
			element(&(*v)[i], c)
		}
		return
	}
	if count > uint64(limit) {
		c.Fail("a list of %d is past the limit of %d", count, limit)
	}
	for ; count > 0 && c.err == nil; count-- {
		var zero T
		*v = append(*v, zero)
		element(&(*v)[len(*v)-1], c)
	}
}

// Optional codes a value that may be absent.
func Optional[T any](c *Coder, v **T, code func(*T, *Coder)) {
	present := *v != nil
	c.Bool(&present)
	if !present || (c.reading && c.err != nil) {
		return
	}
	if c.reading {
		*v = new(T)
	}
	code(*v, c)
}
