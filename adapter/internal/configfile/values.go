package configfile

import (
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/dustin/go-humanize/english"

	"github.com/postbag/postbag/internal/bytesize"
)

// Values from YAML, .properties and the environment arrive as strings. Those
// from JSON and TOML keep the type that the file gave them.

// The group leaves out a default, which may be a secret.
var placeholder = regexp.MustCompile(`\$\{([\w.-]+)[^}]*\}`)

func describeValue(value any) string {
	switch value := value.(type) {
	case nil:
		return "no value"
	case string:
		return strconv.Quote(value)
	case float64: // printed bare, 10.0 would look like the whole number 10
		return fmt.Sprintf("the decimal number %v", value)
	case []any, numberedTables:
		return "a list"
	case map[string]any, map[any]any:
		return "nested keys"
	}
	return fmt.Sprint(value)
}

// WrongValue says what was expected in place of a value.
func WrongValue(expected string, value any) error {
	return fmt.Errorf("expected %s, found %s", expected, describeValue(value))
}

// unquotedValue cleans a value from a source that has no quoting. There, ""
// would name a queue whose name is two quotation marks.
func unquotedValue(value string) (string, error) {
	value = strings.TrimSpace(value)
	if last := len(value) - 1; last > 0 && value[0] == value[last] && (value[0] == '"' || value[0] == '\'') {
		return "", errors.New("the quotes would be part of the value; remove them")
	}
	return value, nil
}

// refusePlaceholder keeps ${NAME} from passing for the name of a directory or a queue.
func refusePlaceholder(value any) error {
	items, isList := value.([]any)
	if !isList {
		items = []any{value}
	}
	for _, item := range items {
		text, _ := item.(string)
		if found := placeholder.FindStringSubmatch(text); found != nil {
			return fmt.Errorf("write the value in place of ${%s}: only a secret is taken from the environment that way", found[1])
		}
	}
	return nil
}

// ScalarText returns the text of a string, a whole number or a boolean. For
// anything else it returns "", which is not a valid number, switch or choice.
func ScalarText(value any) string {
	switch value.(type) {
	case string, json.Number, int64, bool:
		return strings.TrimSpace(fmt.Sprint(value))
	}
	return ""
}

// Text reads text that has no mistake of encoding or spacing.
func Text(value any) (string, error) {
	text, ok := value.(string)
	switch {
	case !ok:
		return "", WrongValue("text in quotes", value)
	case strings.ContainsRune(text, utf8.RuneError):
		return "", fmt.Errorf("%q is not UTF-8; save it in that encoding", text)
	case strings.ContainsAny(text, "\u00a0\u2007\u202f"):
		// Pasted from a document, it names another queue that looks the same.
		return "", fmt.Errorf("%q contains a no-break space; type an ordinary one", text)
	case text != strings.TrimSpace(text):
		return "", fmt.Errorf("%q begins or ends with white space", text)
	}
	return text, nil
}

// Switch reads true or false.
func Switch(value any) (bool, error) {
	switch strings.ToLower(ScalarText(value)) {
	case "true":
		return true, nil
	case "false":
		return false, nil
	}
	return false, WrongValue("true or false", value)
}

// Choice reads one of the choices, in any letter case.
func Choice[T ~string](choices ...T) func(any) (T, error) {
	return func(value any) (T, error) {
		choice := T(strings.ToLower(ScalarText(value)))
		if !slices.Contains(choices, choice) {
			names := make([]string, len(choices))
			for i, choice := range choices {
				names[i] = string(choice)
			}
			return "", WrongValue(english.WordSeries(names, "or"), value)
		}
		return choice, nil
	}
}

// Count reads a whole number that is not negative.
func Count(value any) (int, error) {
	n, err := strconv.Atoi(ScalarText(value))
	switch {
	case errors.Is(err, strconv.ErrRange):
		return 0, fmt.Errorf("%v is out of range", value)
	case err != nil:
		return 0, WrongValue("a whole number", value)
	case n < 0:
		return 0, fmt.Errorf("%d is negative; use 0 for no limit", n)
	}
	return n, nil
}

// CheckedText is Text with a further check.
func CheckedText(check func(string) error) func(any) (string, error) {
	return func(value any) (string, error) {
		text, err := Text(value)
		if err != nil {
			return "", err
		}
		return text, check(text)
	}
}

func parseSize(value any) (bytesize.Size, error) {
	text := ScalarText(value)
	size, err := bytesize.Parse(text)
	switch {
	case strings.HasPrefix(text, "-"):
		return 0, fmt.Errorf("%s is negative; use 0 for no limit", text)
	case errors.Is(err, bytesize.ErrRange):
		return 0, fmt.Errorf("%s is out of range", text)
	case err != nil:
		return 0, fmt.Errorf("%w, found %s", err, describeValue(value))
	}
	return size, nil
}

func parseDuration(value any) (time.Duration, error) {
	duration, err := time.ParseDuration(ScalarText(value))
	switch {
	case err != nil:
		return 0, WrongValue("a duration with a unit (ms, s, m or h), such as 90s or 1h30m", value)
	case duration < 0:
		return 0, fmt.Errorf("%v is negative", duration)
	}
	return duration, nil
}
