package selector

var (
	additive       = map[tokenKind]operator{tokenPlus: add, tokenMinus: subtract}
	multiplicative = map[tokenKind]operator{tokenTimes: multiply, tokenDivide: divide}
)

func (p *parser) sum() (operand, error) {
	return p.calculation(additive, p.product)
}

func (p *parser) product() (operand, error) {
	return p.calculation(multiplicative, p.signed)
}

func (p *parser) calculation(operators map[tokenKind]operator, inner rule) (operand, error) {
	first, err := inner()
	if err != nil || operators[p.next.kind] == 0 {
		return first, err
	}
	if err := p.require(first, typeNumber); err != nil {
		return operand{}, err
	}
	node := &calculation{first: first.node}
	for operators[p.next.kind] != 0 {
		op := operators[p.take().kind]
		right, err := p.typed(inner, typeNumber)
		if err != nil {
			return operand{}, err
		}
		node.steps = append(node.steps, step{op, right})
	}
	return operand{node, typeNumber, first.offset}, nil
}

func (p *parser) signed() (operand, error) {
	if p.next.kind != tokenPlus && p.next.kind != tokenMinus {
		return p.primary()
	}
	prefix := p.take()
	negative := prefix.kind == tokenMinus
	if p.next.kind == tokenNumber {
		return p.number(prefix.offset, negative)
	}
	number, err := p.prefixed(prefix, p.signed, typeNumber)
	if err != nil {
		return operand{}, err
	}
	var node expression = &sign{number, negative}
	if _, constant := number.(*literal); constant {
		// So that -(1) and -1 have the same canonical form.
		node = &literal{node.eval(nil)}
	}
	return operand{node, typeNumber, prefix.offset}, nil
}

func (p *parser) primary() (operand, error) {
	switch offset := p.next.offset; p.next.kind {
	case tokenIdentifier:
		return operand{field(p.take().text), typeOfField, offset}, nil
	case tokenString:
		return operand{&literal{stringValue(p.take().unquoted())}, typeString, offset}, nil
	case tokenTrue, tokenFalse:
		return operand{&literal{boolValue(p.take().kind == tokenTrue)}, typeCondition, offset}, nil
	case tokenNumber:
		return p.number(offset, false)
	case tokenOpen:
		return p.parenthesized()
	case tokenNull:
		return operand{}, p.errorAt(offset, "NULL is not a value: write IS NULL or IS NOT NULL")
	default:
		return operand{}, p.expected("an identifier or a value")
	}
}

func (p *parser) number(offset int, negative bool) (operand, error) {
	number, err := parseNumber(p.next.text, negative)
	if err != nil {
		return operand{}, p.errorAt(offset, "the number "+quote(p.next.text)+" "+err.Error())
	}
	p.take()
	return operand{&literal{number}, typeNumber, offset}, nil
}

func (p *parser) parenthesized() (operand, error) {
	opener := p.take()
	inner, err := p.nested(opener, p.disjunction)
	if err != nil {
		return operand{}, err
	}
	if !p.accept(tokenClose) {
		return operand{}, p.expected(`")"`)
	}
	return operand{inner.node, inner.typ, opener.offset}, nil
}
