// Package selector compiles and evaluates message selectors, the subset of SQL
// defined in section 3.8 of the Jakarta Messaging 3.1 specification.
//
// Where the specification leaves a choice, this package decides as follows.
//
//   - A type error that the text alone reveals, such as 'a' + 1 or name < 'b',
//     fails Compile. So do a = NULL and a = b = c, which the grammar lacks.
//   - An integer literal without L is an int if it fits one and otherwise a long.
//     As in Java, integers wrap on overflow and 0xFFFFFFFF is -1.
//   - Integer division by zero, arithmetic on a field that is not a number and a
//     condition that is not a boolean are unknown.
//   - Ordering two string or boolean fields is false. So is LIKE on a field that
//     is not a string, which makes NOT LIKE true, as in ActiveMQ.
//   - IN and NOT IN on a field that is not a string are unknown.
//   - The escape character escapes %, _ and itself. Elsewhere it is ordinary.
//   - A character is a Unicode code point, not one of Java's UTF-16 units.
package selector

import "strings"

const (
	maxBytes = 64 << 10
	maxDepth = 256
)

// Fields gives a selector the headers and properties of one message.
type Fields interface {
	// Field returns nil for NULL, and otherwise a bool, int8, int16, int32,
	// int64, int (a Java long), float32, float64 or string. Any other type
	// counts as NULL.
	Field(name string) any
}

// A Selector is a compiled selector. It never changes, so it is safe for
// concurrent use. A nil Selector is empty.
type Selector struct {
	root expression
	// converts says that its text began with convertingPrefix.
	converts bool
}

// Compile parses text. An empty or blank text gives a Selector that matches
// everything. An error names the cause and its position, in characters from 1.
//
// The text may be 64 KiB long and nested 256 deep. Each parenthesis, NOT and
// sign opens a level, except that "NOT (" and "-(" open one between them and
// the sign of a literal opens none.
func Compile(text string) (*Selector, error) {
	text, converts := strings.CutPrefix(text, convertingPrefix)
	root, err := parse(text)
	if err != nil {
		return nil, err
	}
	return &Selector{root: root, converts: converts}, nil
}

// Matches reports whether the selector is true, rather than false or unknown,
// for the message.
func (s *Selector) Matches(message Fields) bool {
	if s.Empty() {
		return true
	}
	if s.converts {
		message = convertingFields{message}
	}
	return s.root.eval(message).is(true)
}

// Empty reports whether the selector was blank, and so needs no fields.
func (s *Selector) Empty() bool {
	return s == nil || s.root == nil
}
