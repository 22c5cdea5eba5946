package core

import (
	"github.com/postbag/postbag/adapter/internal/queue"
	"github.com/postbag/postbag/internal/fault"
	"github.com/postbag/postbag/internal/message"
	"github.com/postbag/postbag/internal/selector"
)

// Selector is a compiled selector. The nil Selector accepts every message.
type Selector struct {
	compiled        *selector.Selector
	text, canonical string
	// field, if set, has one of the keys in every message that matches.
	field string
	keys  []uint64
}

// CompileSelector returns nil for an empty one.
func CompileSelector(text string) (*Selector, error) {
	compiled, err := selector.Compile(text)
	if err != nil {
		return nil, fault.New(fault.InvalidSelector, "%w", err)
	}
	if compiled.Empty() {
		return nil, nil
	}
	s := &Selector{compiled: compiled, text: text, canonical: compiled.Canonical()}
	if field, keys := compiled.Keys(); field != message.DeliveryCountProperty { // which changes
		s.field, s.keys = field, keys
	}
	return s, nil
}

// Text returns it as it was written.
func (s *Selector) Text() string {
	if s == nil {
		return ""
	}
	return s.text
}

// meaning is the same for selectors that differ only in their spelling.
func (s *Selector) meaning() string {
	if s == nil {
		return ""
	}
	return s.canonical
}

// Accepts reports whether a message matches.
func (s *Selector) Accepts(e *message.Envelope, deliveryCount uint32) bool {
	return s == nil || s.compiled.Matches(&message.Selectable{Envelope: e, DeliveryCount: deliveryCount})
}

// Filter returns a reader's filter, whose match accepts no more than the selector does.
func (s *Selector) Filter(name string, match func(*queue.Item) bool) queue.Filter {
	if s == nil {
		return queue.Filter{Name: name, Match: match}
	}
	return queue.Filter{Name: name, Match: match, Field: s.field, Keys: s.keys}
}
