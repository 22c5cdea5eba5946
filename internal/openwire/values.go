package openwire

import (
	"maps"
	"math"
	"slices"

	"github.com/postbag/postbag/internal/message"
)

// A value of a property, a map or a stream stands behind its tag.
const (
	tagNull uint8 = iota
	tagBoolean
	tagByte
	tagChar
	tagShort
	tagInt
	tagLong
	tagDouble
	tagFloat
	tagString
	tagBytes
	tagMap
	tagList
	tagBigString
)

// maxValues bounds a stream, or a map with all that is nested in it, each of whose values takes more memory than its one byte.
const maxValues = 1 << 20

func read[T int8 | uint8 | int16 | uint16 | int32 | uint32 | int64 | uint64](c *coder) (v T) {
	number(c, &v)
	return v
}

func write[T int8 | uint8 | int16 | uint16 | int32 | uint32 | int64 | uint64](c *coder, tag uint8, v T) {
	number(c, &tag)
	number(c, &v)
}

func (c *coder) readValue() any {
	var text string
	switch tag := read[uint8](c); tag {
	case tagNull:
	case tagBoolean:
		return read[uint8](c) != 0
	case tagByte:
		return read[int8](c)
	case tagChar:
		return read[uint16](c)
	case tagShort:
		return read[int16](c)
	case tagInt:
		return read[int32](c)
	case tagLong:
		return read[int64](c)
	case tagDouble:
		return math.Float64frombits(read[uint64](c))
	case tagFloat:
		return math.Float32frombits(read[uint32](c))
	case tagString:
		c.shortText(&text)
		return text
	case tagBigString:
		c.longText(&text)
		return text
	case tagBytes:
		return c.take(int(read[int32](c)))
	case tagMap, tagList:
		return c.readNested(tag)
	default:
		c.fail("a value has the unknown type %d", tag)
	}
	return nil
}

func (c *coder) readNested(tag uint8) any {
	if c.depth == message.MaxNesting {
		c.fail("lists and maps are nested more than %d deep", message.MaxNesting)
		return nil
	}
	c.depth++
	defer func() { c.depth-- }()
	if tag == tagMap {
		return c.readMap()
	}
	list := []any{}
	for count := c.readCount(); count > 0 && c.err == nil; count-- {
		list = append(list, c.readValue())
	}
	return list
}

func (c *coder) readMap() map[string]any {
	fields := map[string]any{}
	for count := c.readCount(); count > 0 && c.err == nil; count-- {
		var name string
		c.shortText(&name)
		fields[name] = c.readValue()
	}
	return fields
}

// readCount is negative for a null map.
func (c *coder) readCount() int32 {
	count := read[int32](c)
	c.values += int64(max(count, 0))
	if c.values > maxValues {
		c.fail("its maps and lists have %d values, and the limit is %d", c.values, maxValues)
	}
	return count
}

// writeValue takes what message.IsMapValue does.
func (c *coder) writeValue(value any) {
	switch v := value.(type) {
	case nil:
		c.buf = append(c.buf, tagNull)
	case bool:
		c.buf = append(c.buf, tagBoolean)
		c.flag(&v)
	case int8:
		write(c, tagByte, v)
	case uint16:
		write(c, tagChar, v)
	case int16:
		write(c, tagShort, v)
	case int32:
		write(c, tagInt, v)
	case int64:
		write(c, tagLong, v)
	case int:
		write(c, tagLong, int64(v))
	case float64:
		write(c, tagDouble, math.Float64bits(v))
	case float32:
		write(c, tagFloat, math.Float32bits(v))
	case string:
		// A byte takes at most three, and Java reads a short length as signed.
		if len(v) <= math.MaxInt16/3 {
			c.buf = append(c.buf, tagString)
			c.shortText(&v)
		} else {
			c.buf = append(c.buf, tagBigString)
			c.longText(&v)
		}
	case []byte:
		c.buf = append(c.buf, tagBytes)
		c.block(&v)
	case []any:
		write(c, tagList, int32(len(v)))
		for _, item := range v {
			c.writeNestedValue(item)
		}
	case map[string]any:
		write(c, tagMap, int32(len(v)))
		for _, name := range slices.Sorted(maps.Keys(v)) {
			c.shortText(&name)
			c.writeNestedValue(v[name])
		}
	}
}

// writeNestedValue uses the long form for text that is not ASCII. Within a list or a map, the
// client of 5.17 reads a short string as modified UTF-8 and that of 6.2 as true UTF-8, but both read a long one alike.
func (c *coder) writeNestedValue(value any) {
	if text, isText := value.(string); isText && !isPlain(text) {
		c.buf = append(c.buf, tagBigString)
		c.longText(&text)
	} else {
		c.writeValue(value)
	}
}

func decodeMap(data []byte) (map[string]any, error) {
	if len(data) == 0 {
		return map[string]any{}, nil
	}
	c := &coder{buf: data, reading: true}
	fields := c.readMap()
	return fields, c.err
}

func encodeMap(fields map[string]any) ([]byte, error) {
	c := &coder{}
	number(c, new(int32(len(fields))))
	for _, name := range slices.Sorted(maps.Keys(fields)) {
		c.shortText(&name)
		if text, ok := fields[name].(string); ok {
			c.writeMapText(text)
		} else {
			c.writeValue(fields[name])
		}
	}
	return c.buf, c.err
}

// writeMapText uses true UTF-8. The Java client reads a map's strings so, though it
// writes them as all others, and so would garble a NUL or an emoji that came back unchanged.
func (c *coder) writeMapText(text string) {
	if len(text) <= math.MaxInt16 {
		write(c, tagString, int16(len(text)))
	} else {
		write(c, tagBigString, int32(len(text)))
	}
	c.buf = append(c.buf, text...)
}

func decodeStream(data []byte) (values []any, err error) {
	c := &coder{buf: data, reading: true}
	for len(c.buf) > 0 && c.err == nil {
		values = append(values, c.readValue())
		if len(values) > maxValues {
			c.fail("a stream has more than %d values", maxValues)
		}
	}
	return values, c.err
}

func encodeStream(values []any) []byte {
	c := &coder{}
	for _, value := range values {
		c.writeValue(value)
	}
	return c.buf
}
