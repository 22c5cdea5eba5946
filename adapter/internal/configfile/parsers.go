package configfile

import (
	"reflect"
	"time"

	"github.com/postbag/postbag/internal/bytesize"
)

// A Parser turns a value, as a source gave it, into one for a field of the schema.
type Parser func(value any) (any, error)

// Parsers holds a Parser for each name that an "as" tag of the schema uses.
type Parsers map[string]Parser

// ParserOf makes a Parser of a function with a precise result.
func ParserOf[T any](parse func(any) (T, error)) Parser {
	return func(value any) (any, error) { return parse(value) }
}

var parsersByType = map[reflect.Type]Parser{
	reflect.TypeFor[string]():        ParserOf(Text),
	reflect.TypeFor[bool]():          ParserOf(Switch),
	reflect.TypeFor[int]():           ParserOf(Count),
	reflect.TypeFor[bytesize.Size](): ParserOf(parseSize),
	reflect.TypeFor[time.Duration](): ParserOf(parseDuration),
}

func (p Parsers) parserOf(s setting) Parser {
	if s.parser == "" {
		return parsersByType[s.valueType]
	}
	return p[s.parser]
}
