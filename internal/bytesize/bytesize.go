// Package bytesize reads and writes sizes such as 64MiB, as settings and flags give them.
package bytesize

import (
	"errors"
	"math"
	"regexp"
	"strconv"
	"strings"

	"github.com/dustin/go-humanize"
)

// Size is a number of bytes.
type Size int64

// The errors of Parse.
var (
	ErrSyntax = errors.New("expected whole bytes or a size such as 64MiB")
	ErrRange  = errors.New("the size is out of range")
)

var (
	wholeBytes = regexp.MustCompile(`^([0-9]+) *[bB]?$`)

	// Narrower than humanize, which reads 1,5MB as 15MB, and 64M as 64,000,000
	// where a Java user means 64 MiB.
	withUnit = regexp.MustCompile(`^[0-9]+(\.[0-9]+)? *(?i:[kmgtp](b|ib?))$`)
)

// Parse reads whole bytes, or a number with a decimal or binary unit.
func Parse(text string) (Size, error) {
	if digits := wholeBytes.FindStringSubmatch(text); digits != nil {
		n, err := strconv.ParseInt(digits[1], 10, 64)
		if err != nil {
			return 0, ErrRange
		}
		return Size(n), nil
	}
	if !withUnit.MatchString(text) {
		return 0, ErrSyntax
	}
	n, err := humanize.ParseBytes(text)
	// A fraction of a byte must not round down to 0, which means no limit.
	if err != nil || n > math.MaxInt64 || n == 0 && strings.ContainsAny(text, "123456789") {
		return 0, ErrRange
	}
	return Size(n), nil
}

// String is exact, which a rounded "1.5 GiB" would not be.
func (s Size) String() string {
	unit := ""
	for _, larger := range []string{"KiB", "MiB", "GiB"} {
		if s == 0 || s%1024 != 0 {
			break
		}
		s /= 1024
		unit = larger
	}
	return strconv.FormatInt(int64(s), 10) + unit
}

// MarshalText implements encoding.TextMarshaler.
func (s Size) MarshalText() ([]byte, error) { return []byte(s.String()), nil }
