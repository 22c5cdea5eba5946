package selector

type operator uint8

const (
	add operator = iota + 1
	subtract
	multiply
	divide
)

// calculate applies op in the wider of the two types, as Java does.
func calculate(op operator, a, b value) value {
	if !a.isNumber() || !b.isNumber() {
		return unknown
	}
	switch wider := max(a.kind, b.kind); {
	case wider == kindDouble:
		return doubleValue(apply(op, a.asDouble(), b.asDouble()))
	case wider == kindFloat:
		return floatValue(apply(op, a.asFloat(), b.asFloat()))
	case op == divide && b.bits == 0:
		return unknown
	case wider == kindLong:
		return longValue(apply(op, a.bits, b.bits))
	default:
		return intValue(int32(apply(op, a.bits, b.bits)))
	}
}

func apply[T int64 | float32 | float64](op operator, a, b T) T {
	switch op {
	case add:
		return a + b
	case subtract:
		return a - b
	case multiply:
		return a * b
	default:
		return a / b
	}
}

// negated multiplies, because subtracting from zero would lose the sign of -0.0.
func (v value) negated() value {
	return calculate(multiply, v, intValue(-1))
}
