package selector

type comparator uint8

const (
	equal comparator = iota + 1
	notEqual
	less
	lessOrEqual
	greater
	greaterOrEqual
)

// compare is unknown if either side is, and false, even for <>, if their types
// are unlike.
func compare(op comparator, a, b value) value {
	a, b = a.convertedFor(b), b.convertedFor(a)
	switch {
	case a.kind == kindUnknown || b.kind == kindUnknown:
		return unknown
	case a.isNumber() && b.isNumber():
		return boolValue(compareNumbers(op, a, b))
	case a.kind != b.kind || a.kind == kindNested:
		return boolValue(false)
	default:
		return boolValue(op == equal && a == b || op == notEqual && a != b)
	}
}

func compareNumbers(op comparator, a, b value) bool {
	switch max(a.kind, b.kind) {
	case kindDouble:
		return holds(op, a.asDouble(), b.asDouble())
	case kindFloat:
		return holds(op, a.asFloat(), b.asFloat())
	default:
		return holds(op, a.bits, b.bits)
	}
}

// holds avoids cmp.Compare, which gives NaN a place in the order.
func holds[T int64 | float32 | float64](op comparator, a, b T) bool {
	switch op {
	case equal:
		return a == b
	case notEqual:
		return a != b
	case less:
		return a < b
	case lessOrEqual:
		return a <= b
	case greater:
		return a > b
	default:
		return a >= b
	}
}
