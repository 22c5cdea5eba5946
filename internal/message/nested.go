package message

import (
	"bytes"
	"encoding/json"
	"fmt"
	"math"

	"github.com/postbag/postbag/internal/codec"
)

// A property or a map's field may be a list or a map, as in ActiveMQ. In Go those are []any and map[string]any.

const (
	// MaxNesting is how deep lists and maps may be within one value.
	MaxNesting = 32
	// maxNestedValues bounds those of one message's properties or body, since each takes more memory than its one byte.
	maxNestedValues = 1 << 20
)

// IsNested reports whether a value is a list or a map.
func IsNested(value any) bool {
	tag := tagOf(value)
	return tag == tagList || tag == tagMap
}

// isSupported reports whether a value, and all within it, can be stored in so many levels. That also ends a cycle.
func isSupported(value any, levels int) bool {
	if IsNested(value) && levels == 0 {
		return false
	}
	switch v := value.(type) {
	case []any:
		for _, item := range v {
			if !isSupported(item, levels-1) {
				return false
			}
		}
	case map[string]any:
		for _, item := range v {
			if !isSupported(item, levels-1) {
				return false
			}
		}
	}
	return tagOf(value) != tagUnsupported
}

// CloneValue returns a supported value that shares no memory with the given one.
func CloneValue(value any) any {
	switch v := value.(type) {
	case []byte:
		return bytes.Clone(v)
	case []any, map[string]any:
		return mapNested(v, CloneValue)
	}
	return value
}

// mapNested returns a new list or map, with a function's result for each value.
func mapNested(nested any, convert func(any) any) any {
	if list, isList := nested.([]any); isList {
		converted := make([]any, len(list))
		for i, item := range list {
			converted[i] = convert(item)
		}
		return converted
	}
	converted := map[string]any{}
	for name, item := range nested.(map[string]any) {
		converted[name] = convert(item)
	}
	return converted
}

// nesting is how far a reader has got into lists and maps.
type nesting struct{ depth, values int }

// code writes or reads a list or a map behind its length, so that a reader can skip it.
func (n *nesting) code(c *codec.Coder, value *any, tag uint8) {
	var encoded []byte
	switch v := (*value).(type) {
	case []any:
		encoded = EncodeStream(v)
	case map[string]any:
		encoded = EncodeMap(v)
	}
	c.Bytes(&encoded)
	if !c.Reading() {
		return
	}
	if n.depth == MaxNesting {
		c.Fail("lists and maps are nested more than %d deep", MaxNesting)
		return
	}
	n.depth++
	inner := codec.Reader(encoded)
	if tag == tagList {
		list := []any{}
		n.walk(inner, false, func(_ []byte, item any) { list = append(list, item) })
		*value = list
	} else {
		fields := map[string]any{}
		n.walk(inner, true, func(name []byte, item any) { fields[string(name)] = item })
		*value = fields
	}
	n.depth--
	if err := inner.Err(); err != nil {
		c.Fail("%w", err)
	}
}

// hasNested reports whether an encoded map has a list or a map as a value.
func hasNested(fields []byte) bool {
	var name []byte
	for c := codec.Reader(fields); c.More(); {
		c.Bytes(&name)
		if tag := skipValue(c); tag == tagList || tag == tagMap {
			return true
		}
	}
	return false
}

// flatten turns the lists and maps of an encoded map into JSON text, for a reader that does not know them.
func flatten(encoded []byte) []byte {
	if !hasNested(encoded) {
		return encoded
	}
	fields, _ := DecodeMap(encoded) // it was checked
	for name, value := range fields {
		if IsNested(value) {
			fields[name] = NestedText(value)
		}
	}
	return EncodeMap(fields)
}

// NestedText returns a list or a map as JSON. Bytes are base64, and a number that JSON lacks is a string.
func NestedText(nested any) string {
	text, _ := json.Marshal(forJSON(nested)) // forJSON leaves nothing that it refuses
	return string(text)
}

func forJSON(value any) any {
	var number float64
	switch v := value.(type) {
	case []any, map[string]any:
		return mapNested(v, forJSON)
	case uint16:
		return string(rune(v))
	case float32:
		number = float64(v)
	case float64:
		number = v
	}
	if math.IsNaN(number) || math.IsInf(number, 0) {
		return fmt.Sprint(number)
	}
	return value
}
