package selector

import (
	"fmt"
	"unicode/utf8"
)

// parser descends this grammar, which runs from the loosest binding to the tightest:
//
//	disjunction = conjunction { OR conjunction }
//	conjunction = negation { AND negation }
//	negation    = NOT negation | predicate
//	predicate   = sum [ comparator sum | [NOT] BETWEEN sum AND sum ]
//	            | identifier [NOT] IN "(" string { "," string } ")"
//	            | identifier [NOT] LIKE string [ ESCAPE string ]
//	            | identifier IS [NOT] NULL
//	sum         = product { ("+" | "-") product }
//	product     = signed { ("*" | "/") signed }
//	signed      = ("+" | "-") signed | primary
//	primary     = identifier | string | number | TRUE | FALSE | "(" disjunction ")"
//
// A repetition becomes one node with a slice, so only nesting uses the stack.
type parser struct {
	text  string
	next  token
	depth int
}

// staticType is what the text alone tells of an expression's type.
type staticType string

const (
	typeOfField   staticType = "a field" // known only once there is a message
	typeCondition staticType = "a condition"
	typeNumber    staticType = "a number"
	typeString    staticType = "a string"
)

// operand is an expression with what the parser needs to check its use.
type operand struct {
	node   expression
	typ    staticType
	offset int
}

// rule parses one line of the grammar.
type rule func() (operand, error)

// parse returns a nil expression for a blank text.
func parse(text string) (expression, error) {
	if err := checkText(text); err != nil {
		return nil, err
	}
	p := &parser{text: text, next: scan(text, 0)}
	var root operand
	if p.next.kind != tokenEnd {
		var err error
		root, err = p.whole()
		if err != nil {
			return nil, err
		}
	}
	return root.node, nil
}

func checkText(text string) error {
	for offset := 0; offset < len(text); {
		r, size := utf8.DecodeRuneInString(text[offset:])
		if offset+size > maxBytes {
			return errorAt(text, offset, fmt.Sprintf("the selector is longer than the limit of %d KiB", maxBytes>>10))
		}
		if r == utf8.RuneError && size == 1 {
			return errorAt(text, offset, "the selector is not valid UTF-8")
		}
		offset += size
	}
	return nil
}

func (p *parser) whole() (operand, error) {
	root, err := p.disjunction()
	if err != nil {
		return operand{}, err
	}
	if p.next.kind != tokenEnd {
		return operand{}, p.expected("AND, OR or the end of the selector")
	}
	return root, p.require(root, typeCondition)
}

func (p *parser) take() token {
	taken := p.next
	p.next = scan(p.text, taken.offset+len(taken.text))
	return taken
}

func (p *parser) accept(kind tokenKind) bool {
	if p.next.kind != kind {
		return false
	}
	p.take()
	return true
}

func (p *parser) require(o operand, wanted staticType) error {
	if o.typ == wanted || o.typ == typeOfField {
		return nil
	}
	return p.errorAt(o.offset, fmt.Sprintf("expected %s, found %s", wanted, o.typ))
}

// typed parses an operand that must be of the wanted type.
func (p *parser) typed(inner rule, wanted staticType) (expression, error) {
	o, err := inner()
	if err != nil {
		return nil, err
	}
	return o.node, p.require(o, wanted)
}

// nested parses what opener encloses, one level further down.
func (p *parser) nested(opener token, inner rule) (operand, error) {
	if p.depth == maxDepth {
		return operand{}, errorAt(p.text, opener.offset, fmt.Sprintf("the selector is nested deeper than the limit of %d", maxDepth))
	}
	p.depth++
	defer func() { p.depth-- }()
	return inner()
}

// prefixed parses the operand of NOT or a sign. A reader sees "NOT (" as one
// level, so there only the parenthesis counts.
func (p *parser) prefixed(prefix token, inner rule, wanted staticType) (expression, error) {
	if p.next.kind == tokenOpen {
		return p.typed(inner, wanted)
	}
	return p.typed(func() (operand, error) { return p.nested(prefix, inner) }, wanted)
}
