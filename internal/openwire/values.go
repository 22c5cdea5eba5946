package openwire

import (
	"maps"
	"math"
	"slices"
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

// maxValues bounds a map or a stream, each of whose values takes more memory than its one byte.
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
		c.fail("a map or a list within a message is an extension of ActiveMQ's, which Postbag does not have")
	default:
		c.fail("a value has the unknown type %d", tag)
	}
	return nil
}

// writeValue takes what message.IsBodyValue does.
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
	}
}

func decodeMap(data []byte) (map[string]any, error) {
	fields, c := map[string]any{}, &coder{buf: data, reading: true}
	if len(data) == 0 {
		return fields, nil
	}
	count := read[int32](c)
	if count > maxValues {
		c.fail("a map has %d values, and the limit is %d", count, maxValues)
	}
	for ; count > 0 && c.err == nil; count-- {
		var name string
		c.shortText(&name)
		fields[name] = c.readValue()
	}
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
