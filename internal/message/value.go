package message

import (
	"bytes"
	"math"

	"github.com/postbag/postbag/internal/codec"
)

// A value is stored behind its tag. The numbers are part of the stored format.
const (
	tagNil uint8 = iota
	tagBool
	tagInt8
	tagInt16
	tagInt32
	tagInt64
	tagInt
	tagFloat32
	tagFloat64
	tagString
	tagBytes
	// tagChar is Java's char, a uint16.
	tagChar
	tagUnsupported
)

func tagOf(value any) uint8 {
	switch value.(type) {
	case nil:
		return tagNil
	case bool:
		return tagBool
	case int8:
		return tagInt8
	case int16:
		return tagInt16
	case int32:
		return tagInt32
	case int64:
		return tagInt64
	case int:
		return tagInt
	case float32:
		return tagFloat32
	case float64:
		return tagFloat64
	case string:
		return tagString
	case []byte:
		return tagBytes
	case uint16:
		return tagChar
	}
	return tagUnsupported
}

// IsPropertyValue reports whether a property can hold value.
func IsPropertyValue(value any) bool {
	tag := tagOf(value)
	return tag >= tagBool && tag <= tagString
}

// IsBodyValue reports whether a map or stream body can hold value.
func IsBodyValue(value any) bool { return tagOf(value) != tagUnsupported }

func codeValue(value *any, c *codec.Coder) {
	tag := tagOf(*value)
	codec.Uint(c, &tag)
	switch tag {
	case tagNil:
	case tagBool:
		codeAs(c, value, (*codec.Coder).Bool)
	case tagInt8:
		codeAs(c, value, codec.Int[int8])
	case tagInt16:
		codeAs(c, value, codec.Int[int16])
	case tagInt32:
		codeAs(c, value, codec.Int[int32])
	case tagInt64:
		codeAs(c, value, codec.Int[int64])
	case tagInt:
		codeAs(c, value, codec.Int[int])
	case tagFloat32:
		codeAs(c, value, codeFloat32)
	case tagFloat64:
		codeAs(c, value, codeFloat64)
	case tagString:
		codeAs(c, value, codec.String[string])
	case tagBytes:
		codeAs(c, value, codeOwnedBytes)
	case tagChar:
		codeAs(c, value, codec.Uint[uint16])
	default:
		c.Fail("a value has the unknown type %d", tag)
	}
}

func skipValue(c *codec.Coder) {
	var tag uint8
	codec.Uint(c, &tag)
	switch tag {
	case tagNil:
	case tagString, tagBytes:
		c.Bytes(new([]byte))
	default: // every other is one varint
		codec.Uint(c, new(uint64))
	}
}

func codeAs[T any](c *codec.Coder, value *any, code func(*codec.Coder, *T)) {
	typed, _ := (*value).(T)
	code(c, &typed)
	if c.Reading() {
		*value = typed
	}
}

func codeFloat32(c *codec.Coder, v *float32) {
	bits := math.Float32bits(*v)
	codec.Uint(c, &bits)
	*v = math.Float32frombits(bits)
}

func codeFloat64(c *codec.Coder, v *float64) {
	bits := math.Float64bits(*v)
	codec.Uint(c, &bits)
	*v = math.Float64frombits(bits)
}

// codeOwnedBytes copies what it reads, because applications may change it.
func codeOwnedBytes(c *codec.Coder, v *[]byte) {
	c.Bytes(v)
	if c.Reading() {
		*v = bytes.Clone(*v)
	}
}
