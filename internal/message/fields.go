package message

import (
	"maps"
	"slices"

	"github.com/postbag/postbag/internal/codec"
	"github.com/postbag/postbag/internal/fault"
)

// EncodeMap encodes properties or a map body. Every value must pass IsMapValue.
func EncodeMap(fields map[string]any) []byte {
	if len(fields) == 0 {
		return nil
	}
	c := codec.Writer(nil)
	for _, name := range slices.Sorted(maps.Keys(fields)) {
		value := fields[name]
		codec.String(c, &name)
		codeValue(&value, c)
	}
	return c.Data()
}

// DecodeMap is the reverse of EncodeMap.
func DecodeMap(data []byte) (map[string]any, error) {
	fields := map[string]any{}
	err := walk(data, true, func(name []byte, value any) { fields[string(name)] = value })
	return fields, err
}

// EncodeStream encodes a stream body. Every value must pass IsStreamValue.
func EncodeStream(values []any) []byte {
	c := codec.Writer(nil)
	for i := range values {
		codeValue(&values[i], c)
	}
	return c.Data()
}

// DecodeStream is the reverse of EncodeStream.
func DecodeStream(data []byte) ([]any, error) {
	values := []any{}
	err := walk(data, false, func(_ []byte, value any) { values = append(values, value) })
	return values, err
}

// walk visits the values of an encoded map (named) or stream.
func walk(data []byte, named bool, visit func(name []byte, value any)) error {
	c := codec.Reader(data)
	new(nesting).walk(c, named, visit)
	if err := c.Err(); err != nil {
		return fault.New(fault.MessageFormat, "%w", err)
	}
	return nil
}

func (n *nesting) walk(c *codec.Coder, named bool, visit func(name []byte, value any)) {
	var value any
	for c.More() {
		var name []byte
		if named {
			c.Bytes(&name)
		}
		value = nil
		n.codeValue(&value, c)
		if n.depth > 0 {
			n.values++
		}
		if n.values > maxNestedValues {
			c.Fail("lists and maps hold more than %d values", maxNestedValues)
		}
		if c.Err() == nil {
			visit(name, value)
		}
	}
}
