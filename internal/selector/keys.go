package selector

import (
	"math"
	"math/bits"
	"slices"
)

// maxKeys bounds the values of a selector that an index serves. Each costs a look-up for every delivery.
const maxKeys = 256

// Keys returns a field, and the keys of the values that it must have for the selector to be true, as in
// JMSCorrelationID = 'x'. So an index of that field finds every match. The field is "" if there is none.
func (s *Selector) Keys() (field string, keys []uint64) {
	if s.Empty() || s.converts { // a number has many spellings
		return "", nil
	}
	r := requirementOf(s.root)
	slices.Sort(r.keys)
	r.keys = slices.Compact(r.keys)
	if len(r.keys) > maxKeys {
		return "", nil
	}
	return r.field, r.keys
}

// KeyOf returns the key of a field's content. Different contents may have the same key. None has 0.
func KeyOf(content any) uint64 { return valueOf(content).key() }

func (v value) key() uint64 {
	const offset, prime = 14695981039346656037, 1099511628211 // FNV-1a
	if v.kind == kindLong {
		v.kind = kindInt
	}
	if v.kind >= kindFloat && v.asDouble() == 0 {
		v.bits = 0 // -0.0 equals 0
	}
	sum := uint64(offset) ^ uint64(v.kind)
	for i := range len(v.text) {
		sum = sum*prime ^ uint64(v.text[i])
	}
	return max((sum*prime^uint64(v.bits))*prime, 1)
}

// requirement is that a field have one of some keys.
type requirement struct {
	field string
	keys  []uint64
	// rarity guesses how few messages meet it.
	rarity int
}

func requirementOf(e expression) (r requirement) {
	switch e := e.(type) {
	case *comparison:
		if e.op == equal {
			r = equalityOf(e.left, e.right)
		}
		if e.op == equal && r.field == "" {
			r = equalityOf(e.right, e.left)
		}
	case *in:
		r.field = string(e.subject)
		for member := range e.members {
			r.keys = append(r.keys, stringValue(member).key())
		}
	case *junction:
		r = e.requirement()
	}
	return r
}

func equalityOf(subject, other expression) requirement {
	name, isField := subject.(field)
	constant, isLiteral := other.(*literal)
	if !isField || !isLiteral {
		return requirement{}
	}
	switch v := constant.value; v.kind {
	case kindString:
		if name == "JMSCorrelationID" || name == "JMSMessageID" {
			return requirement{string(name), []uint64{v.key()}, math.MaxInt}
		}
		return requirement{string(name), []uint64{v.key()}, len(v.text)}
	case kindInt, kindLong: // a field that is a float or a double is compared as that
		return requirement{string(name), []uint64{v.key(), floatValue(v.asFloat()).key(), doubleValue(v.asDouble()).key()}, bits.Len64(uint64(v.bits)) / 3}
	default:
		return requirement{}
	}
}

// requirement is that of all the terms of an OR, or that of the rarest term of an AND.
func (e *junction) requirement() requirement {
	r := requirementOf(e.terms[0])
	for _, term := range e.terms[1:] {
		switch next := requirementOf(term); {
		case e.decisive && next.field != r.field:
			return requirement{}
		case e.decisive:
			r.keys = append(r.keys, next.keys...)
		case r.field == "" || next.rarity > r.rarity:
			r = next
		}
	}
	return r
}
