package selector

import "math"

// kind is a Java type. Numbers come last and from narrowest to widest, so that
// numeric promotion picks the greater of two kinds.
type kind uint8

const (
	kindUnknown kind = iota
	kindBool
	kindString
	kindNested // a list or a map, which is not NULL and is like nothing else
	kindInt    // and byte and short, which Java promotes before any operation
	kindLong
	kindFloat
	kindDouble
)

// value is a struct rather than an interface so that results are not allocated,
// and is small enough for the compiler to keep in registers.
type value struct {
	kind kind
	// convertible marks a field's string that a comparison may read as a number or a boolean.
	convertible bool
	bits        int64 // an integer, 0 or 1 for a boolean, or the bits of a float64
	text        string
}

// unknown is both NULL and the third truth value.
var unknown value

func boolValue(b bool) value {
	if b {
		return value{kind: kindBool, bits: 1}
	}
	return value{kind: kindBool}
}

func stringValue(s string) value  { return value{kind: kindString, text: s} }
func intValue(i int32) value      { return value{kind: kindInt, bits: int64(i)} }
func longValue(i int64) value     { return value{kind: kindLong, bits: i} }
func floatValue(f float32) value  { return floatingValue(kindFloat, float64(f)) }
func doubleValue(f float64) value { return floatingValue(kindDouble, f) }

func floatingValue(k kind, f float64) value {
	return value{kind: k, bits: int64(math.Float64bits(f))}
}

func valueOf(content any) value {
	switch v := content.(type) {
	case bool:
		return boolValue(v)
	case string:
		return stringValue(v)
	case convertibleString:
		return value{kind: kindString, convertible: true, text: string(v)}
	case int8:
		return intValue(int32(v))
	case int16:
		return intValue(int32(v))
	case int32:
		return intValue(v)
	case int64:
		return longValue(v)
	case int:
		return longValue(int64(v))
	case float32:
		return floatValue(v)
	case float64:
		return doubleValue(v)
	case []any, map[string]any:
		return value{kind: kindNested}
	default:
		return unknown
	}
}

func (v value) is(truth bool) bool { return v.kind == kindBool && (v.bits != 0) == truth }
func (v value) isNumber() bool     { return v.kind >= kindInt }

// asFloat converts an integer directly: going by way of a double would round twice.
func (v value) asFloat() float32 {
	if v.kind < kindFloat {
		return float32(v.bits)
	}
	return float32(v.asDouble())
}

func (v value) asDouble() float64 {
	if v.kind < kindFloat {
		return float64(v.bits)
	}
	return math.Float64frombits(uint64(v.bits))
}
