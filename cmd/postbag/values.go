package main

import (
	"encoding/json"
	"fmt"
	"math"
	"unicode/utf8"
)

// typedValue is a property, or a value of a map or stream body, in JSON.
type typedValue struct {
	Type     string          `json:"type"`
	Value    json.RawMessage `json:"value"`
	Encoding string          `json:"encoding,omitempty"`
}

// typeName returns Java's name for the type of a value, as --property takes it.
func typeName(value any) string {
	switch value.(type) {
	case nil:
		return "null"
	case bool:
		return "boolean"
	case int8:
		return "byte"
	case int16:
		return "short"
	case int32:
		return "int"
	case int64, int:
		return "long"
	case float32:
		return "float"
	case float64:
		return "double"
	case string:
		return "string"
	case []byte:
		return "bytes"
	}
	return fmt.Sprintf("%T", value)
}

func newTypedValue(value any) (_ typedValue, err error) {
	typed := typedValue{Type: typeName(value)}
	switch v := value.(type) {
	case float32:
		value = nameIfNotFinite(v)
	case float64:
		value = nameIfNotFinite(v)
	case []byte:
		value, typed.Encoding = append([]byte{}, v...), "base64" // a nil slice would be null
	case string:
		// A JSON string would replace the invalid bytes.
		if !utf8.ValidString(v) {
			value, typed.Encoding = []byte(v), "base64"
		}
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
	typed, err := newTypedValue(value)
	return typed.Value, err
}

func convertMap[T any](fields map[string]any, convert func(any) (T, error)) (_ map[string]T, err error) {
	converted := make(map[string]T, len(fields))
	for name, value := range fields {
		if converted[name], err = convert(value); err != nil {
			return nil, err
		}
	}
	return converted, nil
}

func convertList[T any](values []any, convert func(any) (T, error)) (_ []T, err error) {
	converted := make([]T, len(values))
	for i, value := range values {
		if converted[i], err = convert(value); err != nil {
			return nil, err
		}
	}
	return converted, nil
}
