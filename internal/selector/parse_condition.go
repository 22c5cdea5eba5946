package selector

import "unicode/utf8"

func (p *parser) disjunction() (operand, error) {
	return p.junction(tokenOr, p.conjunction)
}

func (p *parser) conjunction() (operand, error) {
	return p.junction(tokenAnd, p.negation)
}

func (p *parser) junction(operator tokenKind, inner rule) (operand, error) {
	first, err := inner()
	if err != nil || p.next.kind != operator {
		return first, err
	}
	if err := p.require(first, typeCondition); err != nil {
		return operand{}, err
	}
	node := &junction{decisive: operator == tokenOr, terms: []expression{first.node}}
	for p.accept(operator) {
		term, err := p.typed(inner, typeCondition)
		if err != nil {
			return operand{}, err
		}
		node.terms = append(node.terms, term)
	}
	return operand{node, typeCondition, first.offset}, nil
}

func (p *parser) negation() (operand, error) {
	if p.next.kind != tokenNot {
		return p.predicate()
	}
	prefix := p.take()
	condition, err := p.prefixed(prefix, p.negation, typeCondition)
	return operand{not{condition}, typeCondition, prefix.offset}, err
}

func (p *parser) predicate() (operand, error) {
	startsWithIdentifier := p.next.kind == tokenIdentifier
	left, err := p.sum()
	if err != nil {
		return operand{}, err
	}

	var node expression
	negated := p.accept(tokenNot)
	switch kind := p.next.kind; {
	case kind == tokenBetween:
		node, err = p.between(left, negated)
	case kind == tokenIn, kind == tokenLike, kind == tokenIs && !negated:
		subject, isField := left.node.(field)
		if !isField || !startsWithIdentifier {
			return operand{}, p.errorAt(left.offset, "expected an identifier alone before "+quote(p.next.text))
		}
		node, err = p.fieldTest(subject)
		if negated {
			node = not{node}
		}
	case negated:
		return operand{}, p.expected("BETWEEN, IN or LIKE")
	case comparators[kind] != 0:
		node, err = p.comparison(left)
	default:
		return left, nil
	}
	return operand{node, typeCondition, left.offset}, err
}

var comparators = map[tokenKind]comparator{
	tokenEqual:          equal,
	tokenNotEqual:       notEqual,
	tokenLess:           less,
	tokenLessOrEqual:    lessOrEqual,
	tokenGreater:        greater,
	tokenGreaterOrEqual: greaterOrEqual,
}

func (p *parser) comparison(left operand) (expression, error) {
	op := comparators[p.take().kind]
	right, err := p.sum()
	if err != nil {
		return nil, err
	}
	if op != equal && op != notEqual {
		for _, side := range []operand{left, right} {
			if side.typ == typeString || side.typ == typeCondition {
				return nil, p.errorAt(side.offset, string(side.typ)+" can be compared only with = and <>")
			}
		}
	}
	return &comparison{op, left.node, right.node}, nil
}

func (p *parser) between(subject operand, negated bool) (expression, error) {
	if err := p.require(subject, typeNumber); err != nil {
		return nil, err
	}
	p.take()
	low, err := p.typed(p.sum, typeNumber)
	if err != nil {
		return nil, err
	}
	if !p.accept(tokenAnd) {
		return nil, p.expected("the AND of BETWEEN")
	}
	high, err := p.typed(p.sum, typeNumber)
	if err != nil {
		return nil, err
	}
	return &between{subject.node, low, high, negated}, nil
}

// fieldTest parses the predicates that apply to identifiers only.
func (p *parser) fieldTest(subject field) (expression, error) {
	switch {
	case p.accept(tokenIn):
		return p.in(subject)
	case p.accept(tokenLike):
		return p.like(subject)
	default:
		p.take()
		return p.isNull(subject)
	}
}

func (p *parser) in(subject field) (expression, error) {
	if !p.accept(tokenOpen) {
		return nil, p.expected(`"("`)
	}
	members := map[string]struct{}{}
	for more := true; more; more = p.accept(tokenComma) {
		if p.next.kind != tokenString {
			return nil, p.expected("a string")
		}
		members[p.take().unquoted()] = struct{}{}
	}
	if !p.accept(tokenClose) {
		return nil, p.expected(`"," or ")"`)
	}
	return &in{subject, members}, nil
}

func (p *parser) like(subject field) (expression, error) {
	if p.next.kind != tokenString {
		return nil, p.expected("a pattern in single quotes")
	}
	text := p.take().unquoted()
	escape := noEscape
	if p.accept(tokenEscape) {
		if p.next.kind != tokenString || utf8.RuneCountInString(p.next.unquoted()) != 1 {
			return nil, p.expected("one escape character in single quotes")
		}
		escape, _ = utf8.DecodeRuneInString(p.take().unquoted())
	}
	return &like{subject, text, escape, compilePattern(text, escape)}, nil
}

func (p *parser) isNull(subject field) (expression, error) {
	negated := p.accept(tokenNot)
	if !p.accept(tokenNull) {
		return nil, p.expected("NULL")
	}
	if negated {
		return not{isNull{subject}}, nil
	}
	return isNull{subject}, nil
}
