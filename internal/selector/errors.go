package selector

import (
	"fmt"
	"strconv"
	"unicode/utf8"
)

// errorAt reports a problem at a byte offset of text.
func errorAt(text string, offset int, problem string) error {
	return fmt.Errorf("at position %d: %s", utf8.RuneCountInString(text[:offset])+1, problem)
}

// quote makes part of a selector safe to log: short, and free of control
// characters.
func quote(text string) string {
	const maxCharacters = 24
	count := 0
	for offset := range text {
		if count == maxCharacters {
			return strconv.Quote(text[:offset]) + "..."
		}
		count++
	}
	return strconv.Quote(text)
}

// errorAt prefers to blame a bad token that cut the expression short: in
// "a AND b + 1 != 2" the fault is not that b + 1 is no condition.
func (p *parser) errorAt(offset int, problem string) error {
	if p.next.kind == tokenInvalid {
		offset = p.next.offset
		problem = p.next.problem
	}
	return errorAt(p.text, offset, problem)
}

// expected reports that the next token is not what the grammar wants.
func (p *parser) expected(wanted string) error {
	found := "the end of the selector"
	if p.next.kind != tokenEnd {
		found = quote(p.next.text)
	}
	return p.errorAt(p.next.offset, "expected "+wanted+", found "+found)
}
