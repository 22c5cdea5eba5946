package selector

import (
	"maps"
	"slices"
	"strconv"
	"strings"
)

// Canonical returns the selector in one fixed spelling, or "" if it is empty.
// Selectors that differ only in spacing, keyword case or needless brackets have
// the same spelling. Selectors that may select differently never do.
//
// The result is for comparing. It may exceed the limits of Compile.
func (s *Selector) Canonical() string {
	if s.Empty() {
		return ""
	}
	var p printer
	if s.converts {
		p.WriteString(convertingPrefix)
	}
	s.root.format(&p)
	return p.String()
}

// precedence is a line of the parser's grammar, from the loosest to the tightest.
type precedence uint8

const (
	ofOr precedence = iota
	ofAnd
	ofNot
	ofPredicate
	ofSum
	ofProduct
	ofSigned
)

func precedenceOf(e expression) precedence {
	switch e := e.(type) {
	case *junction:
		if e.decisive {
			return ofOr
		}
		return ofAnd
	case not:
		return ofNot
	case *calculation:
		if op := e.steps[0].op; op == add || op == subtract {
			return ofSum
		}
		return ofProduct
	case *sign, *literal, field:
		return ofSigned
	default:
		return ofPredicate
	}
}

type printer struct{ strings.Builder }

// operand brackets e only if it binds more loosely than its place allows.
func (p *printer) operand(e expression, loosest precedence) {
	if precedenceOf(e) >= loosest {
		e.format(p)
		return
	}
	p.WriteString("(")
	e.format(p)
	p.WriteString(")")
}

func stringLiteral(text string) string {
	return "'" + strings.ReplaceAll(text, "'", "''") + "'"
}

// A number keeps its type, which decides how arithmetic rounds and overflows.
func (e *literal) format(p *printer) {
	switch v := e.value; v.kind {
	case kindBool:
		p.WriteString(strings.ToUpper(strconv.FormatBool(v.is(true))))
	case kindString:
		p.WriteString(stringLiteral(v.text))
	case kindInt:
		p.WriteString(strconv.FormatInt(v.bits, 10))
	case kindLong:
		p.WriteString(strconv.FormatInt(v.bits, 10) + "L")
	case kindFloat:
		p.WriteString(strconv.FormatFloat(v.asDouble(), 'g', -1, 32) + "F")
	default:
		p.WriteString(strconv.FormatFloat(v.asDouble(), 'g', -1, 64) + "D")
	}
}

func (e field) format(p *printer) { p.WriteString(string(e)) }

func (e *sign) format(p *printer) {
	if e.negative {
		p.WriteString("-")
	} else {
		p.WriteString("+")
	}
	p.operand(e.number, ofSigned)
}

var operatorSymbols = map[operator]string{add: " + ", subtract: " - ", multiply: " * ", divide: " / "}

// Brackets on the right stay: a + (b + c) may round or overflow where a + b + c does not.
func (e *calculation) format(p *printer) {
	own := precedenceOf(e)
	p.operand(e.first, own)
	for _, s := range e.steps {
		p.WriteString(operatorSymbols[s.op])
		p.operand(s.right, own+1)
	}
}

var comparatorSymbols = map[comparator]string{
	equal: " = ", notEqual: " <> ", less: " < ", lessOrEqual: " <= ", greater: " > ", greaterOrEqual: " >= ",
}

func (e *comparison) format(p *printer) {
	p.operand(e.left, ofSum)
	p.WriteString(comparatorSymbols[e.op])
	p.operand(e.right, ofSum)
}

func (e *between) format(p *printer) {
	p.operand(e.subject, ofSum)
	if e.negated {
		p.WriteString(" NOT")
	}
	p.WriteString(" BETWEEN ")
	p.operand(e.low, ofSum)
	p.WriteString(" AND ")
	p.operand(e.high, ofSum)
}

func (e *in) format(p *printer) {
	members := slices.Sorted(maps.Keys(e.members))
	for i, member := range members {
		members[i] = stringLiteral(member)
	}
	p.WriteString(string(e.subject) + " IN (" + strings.Join(members, ", ") + ")")
}

func (e *like) format(p *printer) {
	p.WriteString(string(e.subject) + " LIKE " + stringLiteral(e.text))
	if e.escape != noEscape {
		p.WriteString(" ESCAPE " + stringLiteral(string(e.escape)))
	}
}

func (e isNull) format(p *printer) { p.WriteString(string(e.subject) + " IS NULL") }

func (e not) format(p *printer) {
	p.WriteString("NOT ")
	p.operand(e.condition, ofNot)
}

// AND and OR are associative, so a chain within a chain of its kind needs no brackets.
func (e *junction) format(p *printer) {
	keyword := " AND "
	if e.decisive {
		keyword = " OR "
	}
	for i, term := range e.terms {
		if i > 0 {
			p.WriteString(keyword)
		}
		p.operand(term, precedenceOf(e))
	}
}
