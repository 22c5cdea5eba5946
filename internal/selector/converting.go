package selector

import (
	"strconv"
	"strings"
)

// convertingPrefix is ActiveMQ's. It has a string field read as a number or a boolean where it is compared with one.
const convertingPrefix = "convert_string_expressions:"

// ConvertingStrings returns a selector for messages whose properties are all strings, as STOMP's are.
// One without a number or a boolean stays as it is.
func ConvertingStrings(text string) string {
	if strings.HasPrefix(text, convertingPrefix) {
		return text
	}
	for t := scan(text, 0); t.kind != tokenEnd && t.kind != tokenInvalid; t = scan(text, t.offset+len(t.text)) {
		if t.kind == tokenNumber || t.kind == tokenTrue || t.kind == tokenFalse {
			return convertingPrefix + text
		}
	}
	return text
}

// convertibleString is a field's string in a selector that converts.
type convertibleString string

type convertingFields struct{ Fields }

func (f convertingFields) Field(name string) any {
	content := f.Fields.Field(name)
	if text, isString := content.(string); isString {
		return convertibleString(text)
	}
	return content
}

// convertedFor returns a convertible string as the kind of the other side of a comparison, if it reads as that.
func (v value) convertedFor(other value) value {
	if !v.convertible {
		return v
	}
	text := strings.TrimSpace(v.text)
	if other.isNumber() {
		if number, err := strconv.ParseInt(text, 10, 64); err == nil {
			return longValue(number)
		}
		if number, err := strconv.ParseFloat(text, 64); err == nil {
			return doubleValue(number)
		}
	}
	if other.kind == kindBool && (strings.EqualFold(text, "true") || strings.EqualFold(text, "false")) {
		return boolValue(strings.EqualFold(text, "true"))
	}
	return stringValue(v.text)
}
