package jms

import (
	"fmt"
	"reflect"
	"strconv"
	"strings"

	"github.com/postbag/postbag/internal/fault"
	"github.com/postbag/postbag/internal/message"
)

// Primitive is the types of a property.
type Primitive interface {
	bool | int8 | int16 | int32 | int64 | int | float32 | float64 | string
}

// As converts a property, or a value of a map or stream body, by the table of
// the JMS specification. Anything else gives [ErrMessageFormat].
//
//   - An integer reads as a wider integer, and a float32 as a float64. The types
//     decide, not the value: an int64 never reads as an int32. An int is an int64.
//   - Every value but a []byte, a list or a map reads as a string.
//   - A string parses as any type. As a bool it is true if it is "true" in any
//     case, and otherwise false, as in Java.
//   - nil, the value of an absent property, reads as false and "", and as no number.
func As[T Primitive](value any) (T, error) {
	var result T
	if same, ok := value.(T); ok {
		return same, nil
	}
	target := reflect.ValueOf(&result).Elem()
	if text, ok := value.(string); ok {
		err := parse(text, target)
		return result, err
	}
	switch source := reflect.ValueOf(value); {
	case value == nil && !target.CanInt() && !target.CanFloat():
	case source.Kind() == reflect.Uint16 && target.Kind() == reflect.String: // Java's char
		target.SetString(string(rune(source.Uint())))
	case !message.IsPrimitive(value):
		return result, fault.New(fault.MessageFormat, "a value of the type %T does not read as %T", value, result)
	case target.Kind() == reflect.String:
		target.SetString(fmt.Sprint(value))
	case source.CanInt() && target.CanInt() && width(source) <= width(target) && !target.OverflowInt(source.Int()):
		target.SetInt(source.Int())
	case source.CanFloat() && target.Kind() == reflect.Float64:
		target.SetFloat(source.Float())
	default:
		return result, fault.New(fault.MessageFormat, "the %T %v does not read as %T", value, value, result)
	}
	return result, nil
}

// width makes an int the same on every platform.
func width(integer reflect.Value) int {
	if integer.Kind() == reflect.Int {
		return 64
	}
	return integer.Type().Bits()
}

func parse(text string, target reflect.Value) error {
	switch {
	case target.CanInt():
		if n, err := strconv.ParseInt(text, 10, target.Type().Bits()); err == nil {
			target.SetInt(n)
			return nil
		}
	case target.CanFloat():
		if x, err := strconv.ParseFloat(strings.TrimSpace(text), target.Type().Bits()); err == nil {
			target.SetFloat(x)
			return nil
		}
	default:
		target.SetBool(strings.EqualFold(text, "true"))
		return nil
	}
	return fault.New(fault.MessageFormat, "the string %.64q does not read as %s", text, target.Type())
}
