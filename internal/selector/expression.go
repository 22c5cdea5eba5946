package selector

// expression is a node of a compiled selector.
type expression interface {
	eval(message Fields) value
	format(p *printer)
}

type literal struct{ value value }

func (e *literal) eval(Fields) value { return e.value }

type field string

func (e field) eval(message Fields) value { return valueOf(message.Field(string(e))) }

type sign struct {
	number   expression
	negative bool
}

func (e *sign) eval(message Fields) value {
	switch number := e.number.eval(message); {
	case !number.isNumber():
		return unknown
	case e.negative:
		return number.negated()
	default:
		return number
	}
}

// calculation is a chain of operators of one precedence, applied from the left.
type calculation struct {
	first expression
	steps []step
}

type step struct {
	op    operator
	right expression
}

func (e *calculation) eval(message Fields) value {
	result := e.first.eval(message)
	for _, s := range e.steps {
		result = calculate(s.op, result, s.right.eval(message))
	}
	return result
}

type comparison struct {
	op          comparator
	left, right expression
}

func (e *comparison) eval(message Fields) value {
	return compare(e.op, e.left.eval(message), e.right.eval(message))
}

type between struct {
	subject, low, high expression
	negated            bool
}

// NOT BETWEEN is defined by comparisons of its own, not as the opposite of
// BETWEEN: for a string or NaN both are false.
func (e *between) eval(message Fields) value {
	subject := e.subject.eval(message)
	low := e.low.eval(message)
	high := e.high.eval(message)
	if e.negated {
		return join(true, compare(less, subject, low), compare(greater, subject, high))
	}
	return join(false, compare(greaterOrEqual, subject, low), compare(lessOrEqual, subject, high))
}

type in struct {
	subject field
	members map[string]struct{}
}

func (e *in) eval(message Fields) value {
	subject := e.subject.eval(message)
	if subject.kind != kindString {
		return unknown
	}
	_, found := e.members[subject.text]
	return boolValue(found)
}

type like struct {
	subject field
	text    string
	escape  rune
	pattern *pattern // compiled from text and escape
}

func (e *like) eval(message Fields) value {
	subject := e.subject.eval(message)
	if subject.kind == kindUnknown {
		return unknown
	}
	return boolValue(subject.kind == kindString && e.pattern.matches(subject.text))
}

type isNull struct{ subject field }

func (e isNull) eval(message Fields) value {
	return boolValue(e.subject.eval(message).kind == kindUnknown)
}

type not struct{ condition expression }

func (e not) eval(message Fields) value {
	if truth := e.condition.eval(message); truth.kind == kindBool {
		return boolValue(truth.is(false))
	}
	return unknown
}

// junction is a chain of AND or of OR.
type junction struct {
	decisive bool // one term with this value settles it: true for OR, false for AND
	terms    []expression
}

func (e *junction) eval(message Fields) value {
	result := boolValue(!e.decisive)
	for _, term := range e.terms {
		result = join(e.decisive, result, term.eval(message))
		if result.is(e.decisive) {
			break
		}
	}
	return result
}

// join is the three-valued OR if decisive is true, and otherwise AND.
func join(decisive bool, a, b value) value {
	switch {
	case a.is(decisive) || b.is(decisive):
		return boolValue(decisive)
	case a.is(!decisive) && b.is(!decisive):
		return boolValue(!decisive)
	default:
		return unknown
	}
}
