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
	// tagList and tagMap need version 2 of the envelope.
	tagList
	tagMap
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
	case []any:
		return tagList
	case map[string]any:
		return tagMap
	}
	return tagUnsupported
}

// IsPrimitive reports whether value has one of the types that JMS gives to properties.
func IsPrimitive(value any) bool {
	tag := tagOf(value)
	return tag >= tagBool && tag <= tagString
}

// IsPropertyValue reports whether a property can hold value.
func IsPropertyValue(value any) bool {
	return IsPrimitive(value) || (IsNested(value) && isSupported(value, MaxNesting))
}

// IsMapValue reports whether a map body can hold value.
func IsMapValue(value any) bool { return isSupported(value, MaxNesting) }

// IsStreamValue reports whether a stream body can hold value. Java cannot read a list or a map from one.
func IsStreamValue(value any) bool { return !IsNested(value) && tagOf(value) != tagUnsupported }

func codeValue(value *any, c *codec.Coder) { new(nesting).codeValue(value, c) }

func (n *nesting) codeValue(value *any, c *codec.Coder) {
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
	case tagList, tagMap:
		n.code(c, value, tag)
	default:
		c.Fail("a value has the unknown type %d", tag)
	}
}

func skipValue(c *codec.Coder) (tag uint8) {
	codec.Uint(c, &tag)
	switch tag {
	case tagNil:
	case tagString, tagBytes, tagList, tagMap:
		c.Bytes(new([]byte))
	default: // every other is one varint
		codec.Uint(c, new(uint64))
	}
	return tag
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
