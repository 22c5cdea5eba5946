// Package openwire is versions 9 to 12 of ActiveMQ's protocol, in its loose encoding
// without caching: the frames, and the way between its messages and Postbag's.
package openwire

import (
	"encoding/binary"
	"fmt"
	"math"
	"reflect"
)

// maxDepth bounds structures within structures. An advisory, the deepest, has five levels.
const maxDepth = 8

// coder appends big-endian values to a buffer, or reads them from one, so that
// a structure lists its fields once. After an error, reads give zeros.
type coder struct {
	buf     []byte
	reading bool
	depth   int
	// values counts those of the maps and lists that have been read.
	values int64
	// version9 leaves out the three fields that came with version 10.
	version9 bool
	err      error
	// parts come before buf. Only a writer that is sharing has any.
	parts   [][]byte
	sharing bool
}

func (c *coder) fail(format string, args ...any) {
	if c.err == nil {
		c.err = fmt.Errorf(format, args...)
	}
}

// take returns the next bytes, which alias the buffer, or nil after an error.
func (c *coder) take(size int) (data []byte) {
	if size < 0 || size > len(c.buf) {
		c.fail("a length of %d does not fit the %d bytes that are left", size, len(c.buf))
	}
	if c.err == nil {
		data = c.buf[:size:size]
		c.buf = c.buf[size:]
	}
	return data
}

func number[T ~int8 | ~uint8 | ~int16 | ~uint16 | ~int32 | ~uint32 | ~int64 | ~uint64](c *coder, v *T) {
	var wide [8]byte
	bytes := wide[len(wide)-int(reflect.TypeFor[T]().Size()):]
	if c.reading {
		copy(bytes, c.take(len(bytes)))
		*v = T(binary.BigEndian.Uint64(wide[:]))
		return
	}
	binary.BigEndian.PutUint64(wide[:], uint64(*v))
	c.buf = append(c.buf, bytes...)
}

func (c *coder) flag(v *bool) {
	var n uint8
	if *v {
		n = 1
	}
	number(c, &n)
	*v = n != 0
}

// present codes whether an optional value follows.
func (c *coder) present(is bool) bool {
	c.flag(&is)
	return is && c.err == nil
}

// pad stands for fields of a fixed size that Postbag does not use.
func (c *coder) pad(size int) {
	if c.reading {
		c.take(size)
	} else {
		c.buf = append(c.buf, make([]byte, size)...)
	}
}

// block is bytes behind a length of 32 bits.
func (c *coder) block(v *[]byte) {
	size := int32(len(*v))
	number(c, &size)
	if c.reading {
		*v = c.take(int(size))
	} else {
		c.buf = append(c.buf, *v...)
	}
}

// bytes is a block that may be nil.
func (c *coder) bytes(v *[]byte) {
	if c.present(*v != nil) {
		c.block(v)
	}
}

// content is bytes that never change, so that a sharing writer can refer to them.
func (c *coder) content(v *[]byte) {
	// Below this size a copy is cheaper than another write to the socket.
	const minShared = 64 << 10
	if !c.sharing || len(*v) < minShared {
		c.bytes(v)
		return
	}
	c.present(true)
	number(c, new(int32(len(*v))))
	c.parts = append(c.parts, c.buf, *v)
	c.buf = c.buf[len(c.buf):]
}

// shortText is Java's writeUTF.
func (c *coder) shortText(v *string) {
	encoded := toJava(*v)
	if len(encoded) > math.MaxUint16 {
		c.fail("a name or header of %d bytes is past OpenWire's limit of %d", len(encoded), math.MaxUint16)
	}
	size := uint16(len(encoded))
	number(c, &size)
	if c.reading {
		*v = c.fromJava(c.take(int(size)))
	} else {
		c.buf = append(c.buf, encoded...)
	}
}

func (c *coder) longText(v *string) {
	encoded := []byte(toJava(*v))
	c.block(&encoded)
	if c.reading {
		*v = c.fromJava(encoded)
	}
}

// text is a shortText that may be null, for which "" stands.
func (c *coder) text(v *string) {
	if c.present(*v != "") {
		c.shortText(v)
	}
}

// structure codes one, or nil, behind its type.
func (c *coder) structure(v *Structure) {
	if !c.present(*v != nil) {
		return
	}
	c.typed(v)
}

func (c *coder) typed(v *Structure) {
	var kind Type
	if !c.reading {
		kind = (*v).kind()
	}
	number(c, &kind)
	if c.reading {
		*v = newStructure(kind)
	}
	c.depth++
	switch {
	case c.err != nil:
	case *v == nil:
		c.fail("the type %d is not one that Postbag knows", kind)
	case c.depth > maxDepth:
		c.fail("structures are nested more than %d deep", maxDepth)
	default:
		(*v).code(c)
	}
	c.depth--
}

// nested codes a structure of one type, for which the zero value is null.
func nested[T comparable, P interface {
	*T
	Structure
}](c *coder, v P) {
	var s Structure
	if *v != *new(T) {
		s = v
	}
	c.structure(&s)
	if !c.reading || s == nil || c.err != nil {
		return
	}
	if found, ok := s.(P); ok {
		*v = *found
	} else {
		c.fail("a structure of the type %d stands where %T belongs", s.kind(), v)
	}
}

// skipStructures stands for so many that Postbag does not use.
func (c *coder) skipStructures(count int) {
	for ; count > 0 && c.err == nil; count-- {
		c.structure(new(Structure))
	}
}

// skipArray likewise.
func (c *coder) skipArray() {
	var count int16
	if c.present(false) {
		number(c, &count)
		c.skipStructures(int(count))
	}
}
