package main

import (
	"encoding/json"
	"math"
	"unicode/utf8"

	"github.com/postbag/postbag/internal/display"
	"github.com/postbag/postbag/internal/message"
)

// typedValue is a property, or a value of a map or stream body, in JSON.
type typedValue struct {
	Type     string          `json:"type"`
	Value    json.RawMessage `json:"value"`
	Encoding string          `json:"encoding,omitempty"`
	// GoType is "int" for a long that a Go program set, and gets back, as an int.
	GoType string `json:"go_type,omitempty"`
}

func newTypedValue(value any) (_ typedValue, err error) {
	typed := typedValue{Type: display.TypeName(value)}
	switch v := value.(type) {
	case int:
		typed.GoType = "int"
	case []any:
		value, err = convertList(v, newTypedValue)
	case map[string]any:
		value, err = convertMap(v, newTypedValue)
	case float32:
		value = nameIfNotFinite(v)
	case float64:
		value = nameIfNotFinite(v)
	case []byte:
		value = append([]byte{}, v...)
		typed.Encoding = "base64" // a nil slice would be null
	case string:
		// A JSON string would replace the invalid bytes.
		if !utf8.ValidString(v) {
			value = []byte(v)
			typed.Encoding = "base64"
		}
	}
	if err != nil {
		return typed, err
	}
	typed.Value, err = encodeJSON(value)
	return typed, err
}

// nameIfNotFinite turns the numbers that JSON lacks into Java's names for them.
func nameIfNotFinite[F float32 | float64](number F) any {
	switch x := float64(number); {
	case math.IsNaN(x):
		return "NaN"
	case math.IsInf(x, 1):
		return "Infinity"
	case math.IsInf(x, -1):
		return "-Infinity"
	}
	return number
}

// bareValue is a typedValue's value alone.
func bareValue(value any) (json.RawMessage, error) {
	if message.IsNested(value) {
		return json.RawMessage(message.NestedText(value)), nil
	}
	typed, err := newTypedValue(value)
	return typed.Value, err
}

func convertMap[T any](fields map[string]any, convert func(any) (T, error)) (_ map[string]T, err error) {
	converted := make(map[string]T, len(fields))
	for name, value := range fields {
		converted[name], err = convert(value)
		if err != nil {
			return nil, err
		}
	}
	return converted, nil
}

func convertList[T any](values []any, convert func(any) (T, error)) (_ []T, err error) {
	converted := make([]T, len(values))
	for i, value := range values {
		converted[i], err = convert(value)
		if err != nil {
			return nil, err
		}
	}
	return converted, nil
}
