package selector_test

import (
	"strings"
	"testing"

	"github.com/postbag/postbag/internal/selector"
)

func expectError(t *testing.T, text, want string) {
	t.Helper()
	s, err := selector.Compile(text)
	if s != nil || err == nil || !strings.Contains(err.Error(), want) {
		t.Errorf("Compile(%.60q): error %v, want %s", text, err, want)
	}
}

func TestJ12_ErrorsNameCauseAndPosition(t *testing.T) {
	for text, want := range map[string]string{
		"qty > ":                  "at position 7: expected an identifier or a value, found the end of the selector",
		"金額 = 1 円":                `at position 8: expected AND, OR or the end of the selector, found "円"`,
		"𠮷 =\n?":                  `at position 5: unexpected character "?"`,
		"s = 'it''s":              "at position 5: the string has no closing quote",
		`s = "a"`:                 "at position 5: a string takes single quotes",
		"a AND b + 1 != 2":        `at position 13: "!=" is not an operator: write <>`,
		"(a = 1":                  `at position 7: expected ")"`,
		"a = NULL":                "at position 5: NULL is not a value: write IS NULL",
		"a OR (b + 1)":            "at position 6: expected a condition, found a number",
		"a < 'b'":                 "at position 5: a string can be compared only with = and <>",
		"a = 08":                  `at position 5: the number "08" starts with 0, so its digits must be octal`,
		"a = -1e39f":              `at position 5: the number "1e39f" is out of the range of a float`,
		"a NOT = 1":               `at position 7: expected BETWEEN, IN or LIKE, found "="`,
		"a BETWEEN 1 OR 2":        "at position 13: expected the AND of BETWEEN",
		"a IN ('x', 2)":           `at position 12: expected a string, found "2"`,
		"x OR a + 1 is null":      `at position 6: expected an identifier alone before "is"`,
		"a LIKE 'x' ESCAPE '!!'":  "at position 19: expected one escape character",
		"a = 'é\xff'":             "at position 7: the selector is not valid UTF-8",
		"a = \x1b[2J":             `at position 5: unexpected character "\x1b"`,
		"a\u3000= 1":              `at position 2: unexpected character "\u3000"`,
		"a = 1 'x\r\n\u202ey'":    `found "'x\r\n\u202ey'"`,
		"a " + repeat("長", 9000):  `found "` + repeat("長", 24) + `"...`,
		"a=" + repeat("9", 60000): `"` + repeat("9", 24) + `"... is out of the range of a long`,
	} {
		expectError(t, text, want)
	}
}
