package selector

import (
	"errors"
	"math"
	"regexp"
	"strconv"
	"strings"
)

const (
	binaryDigits  = `[01](?:[01_]*[01])?`
	decimalDigits = `[0-9](?:[0-9_]*[0-9])?`
	hexDigits     = `[0-9a-f](?:[0-9a-f_]*[0-9a-f])?`
	decimalPoint  = `(?:` + decimalDigits + `\.(?:` + decimalDigits + `)?|\.` + decimalDigits + `)`
	hexPoint      = `(?:` + hexDigits + `\.(?:` + hexDigits + `)?|\.` + hexDigits + `)`
	exponent      = `[+-]?` + decimalDigits
)

// numberSyntax matches a Java numeric literal. The first alternative to match
// wins, so longer forms come first.
var numberSyntax = regexp.MustCompile(`(?i)^(?:` + strings.Join([]string{
	`0x(?:` + hexPoint + `|` + hexDigits + `)p` + exponent + `[fd]?`,
	`0x` + hexDigits + `l?`,
	`0b` + binaryDigits + `l?`,
	decimalPoint + `(?:e` + exponent + `)?[fd]?`,
	decimalDigits + `(?:e` + exponent + `[fd]?|[fdl])?`,
}, "|") + `)`)

var (
	errLongRange   = errors.New("is out of the range of a long")
	errFloatRange  = errors.New("is out of the range of a float")
	errDoubleRange = errors.New("is out of the range of a double")
	errNotOctal    = errors.New("starts with 0, so its digits must be octal")
)

// parseNumber converts text that matches numberSyntax. It takes the sign too,
// because the lowest int and long have no positive counterpart.
func parseNumber(text string, negative bool) (value, error) {
	text = strings.ToLower(strings.ReplaceAll(text, "_", ""))
	floatingMarks, exponentMark := ".efd", "e"
	if strings.HasPrefix(text, "0x") {
		floatingMarks = "p"
		exponentMark = "p"
	}

	var number value
	var err error
	if strings.ContainsAny(text, floatingMarks) {
		number, err = parseFloating(text, exponentMark)
	} else {
		number, err = parseInteger(text, negative)
	}
	if negative {
		number = number.negated()
	}
	return number, err
}

// parseInteger returns the number before its sign is applied. That of the
// lowest int or long wraps to itself, and does so again when negated.
func parseInteger(text string, negative bool) (value, error) {
	digits, long := strings.CutSuffix(text, "l")
	bits, err := strconv.ParseUint(digits, 0, 64)
	if errors.Is(err, strconv.ErrSyntax) {
		return unknown, errNotOctal
	}

	var maxInt, maxLong uint64
	switch {
	case digits[0] == '0': // Hex, octal and binary spell out the sign bit too.
		maxInt = math.MaxUint32
		maxLong = math.MaxUint64
	case negative:
		maxInt = -math.MinInt32
		maxLong = -math.MinInt64
	default:
		maxInt = math.MaxInt32
		maxLong = math.MaxInt64
	}
	switch {
	case err != nil || bits > maxLong:
		return unknown, errLongRange
	case long || bits > maxInt:
		return longValue(int64(bits)), nil
	default:
		return intValue(int32(bits)), nil
	}
}

func parseFloating(text, exponentMark string) (value, error) {
	kind := kindDouble
	size := 64
	errRange := errDoubleRange
	if strings.HasSuffix(text, "f") {
		kind = kindFloat
		size = 32
		errRange = errFloatRange
	}
	text = strings.TrimRight(text, "fd")
	number, err := strconv.ParseFloat(text, size)

	// Java also refuses a literal so small that it rounds to zero.
	mantissa, _, _ := strings.Cut(text, exponentMark)
	if err != nil || number == 0 && strings.Trim(mantissa, "0.x") != "" {
		return unknown, errRange
	}
	return floatingValue(kind, number), nil
}
