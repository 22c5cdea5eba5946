package console

import (
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/dustin/go-humanize"
)

// none stands for a figure that does not apply, or is not known yet.
const none = "–"

func formatCount[N int | int64 | uint64](n N) string { return humanize.Comma(int64(n)) }

// formatSome returns "1 message" or "2,000 messages".
func formatSome(n int, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return formatCount(n) + " " + noun
}

func formatSize(bytes int64) string { return humanize.IBytes(uint64(max(bytes, 0))) }

func formatTime(t time.Time) string { return t.UTC().Format(time.DateTime) }

// formatAge gives the two largest units.
func formatAge(d time.Duration) string {
	const minute, hour, day = 60, 60 * 60, 24 * 60 * 60
	switch s := int64(max(d, 0).Round(time.Second) / time.Second); {
	case s >= day:
		return formatUnits(s/day, "d", s%day/hour, "h")
	case s >= hour:
		return formatUnits(s/hour, "h", s%hour/minute, "m")
	case s >= minute:
		return formatUnits(s/minute, "m", s%minute, "s")
	default:
		return fmt.Sprintf("%ds", s)
	}
}

func formatUnits(large int64, largeUnit string, small int64, smallUnit string) string {
	if small == 0 {
		return fmt.Sprintf("%d%s", large, largeUnit)
	}
	return fmt.Sprintf("%d%s %d%s", large, largeUnit, small, smallUnit)
}

func formatRate(value float64) string {
	if value >= 10 {
		return humanize.Comma(int64(math.Round(value)))
	}
	return humanize.Ftoa(math.Round(value*10) / 10)
}

// formatNumber is for an address, in which 0 is left out.
func formatNumber(n uint64) string {
	if n == 0 {
		return ""
	}
	return strconv.FormatUint(n, 10)
}

// characterStart moves an offset back to the start of the character that it is in.
func characterStart[Text string | []byte](text Text, offset int) int {
	if offset >= len(text) {
		return len(text)
	}
	for at := offset; at >= 0 && at > offset-utf8.UTFMax; at-- {
		if utf8.RuneStart(text[at]) {
			return at
		}
	}
	return offset
}

// keepStart shortens text to a number of bytes.
func keepStart(text string, limit int) string {
	if len(text) <= limit {
		return text
	}
	return text[:characterStart(text, limit)] + "…"
}

// keepEnds shortens an error in its middle, since its cause is at its end.
func keepEnds(text string, limit int) string {
	if len(text) <= limit {
		return text
	}
	return text[:characterStart(text, limit/3)] + " … " + text[characterStart(text, len(text)-2*limit/3):]
}

func capitalized(text string) string {
	first, size := utf8.DecodeRuneInString(text)
	if !unicode.IsLower(first) {
		return text
	}
	return string(unicode.ToUpper(first)) + text[size:]
}

// joinFacts leaves out the empty ones.
func joinFacts(facts ...string) string {
	return strings.Join(slices.DeleteFunc(facts, func(fact string) bool { return fact == "" }), " · ")
}
