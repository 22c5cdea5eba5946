package adapter

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/dustin/go-humanize"
	"github.com/dustin/go-humanize/english"

	"github.com/postbag/postbag/internal/message"
)

// Values from YAML, .properties and the environment arrive as strings. Those
// from JSON and TOML keep the type that the file gave them.

var (
	plainSize = regexp.MustCompile(`^([0-9]+) *[bB]?$`)

	// Narrower than humanize, which reads 1,5MB as 15MB, and 64M as 64,000,000
	// where a Java user means 64 MiB.
	sizeWithUnit = regexp.MustCompile(`^[0-9]+(\.[0-9]+)? *(?i:[kmgtp](b|ib?))$`)

	// The group leaves out a default, which may be a secret.
	placeholder = regexp.MustCompile(`\$\{([\w.-]+)[^}]*\}`)
	shellPath   = regexp.MustCompile(`^(~($|[/\\])|\$[A-Za-z_])`)
)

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

func wrongValue(expected string, value any) error {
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

// scalarText returns the text of a string, a whole number or a boolean. For
// anything else it returns "", which is not a valid number, switch or choice.
func scalarText(value any) string {
	switch value.(type) {
	case string, json.Number, int64, bool:
		return strings.TrimSpace(fmt.Sprint(value))
	}
	return ""
}

func parseText(value any) (string, error) {
	text, ok := value.(string)
	switch {
	case !ok:
		return "", wrongValue("text in quotes", value)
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

func parseCheckedText(value any, check func(string) error) (string, error) {
	text, err := parseText(value)
	if err != nil {
		return "", err
	}
	return text, check(text)
}

func parseBrokerName(value any) (string, error) { return parseCheckedText(value, checkBrokerName) }
func parseQueueName(value any) (string, error)  { return parseCheckedText(value, message.CheckName) }

func parseAddress(value any) (string, error) {
	text := scalarText(value)
	if _, isString := value.(string); !isString {
		return "", wrongValue(`host:port or ""`, value)
	}
	return text, checkAddress(text)
}

func parseDirectory(value any) (string, error) {
	if value == "" {
		return "", wrongValue("a directory", value)
	}
	if text, _ := value.(string); shellPath.MatchString(text) {
		return "", fmt.Errorf("only a shell expands %q; write the path in full", text)
	}
	return parseText(value)
}

func parseDeadMessageQueue(value any) (string, error) {
	switch value {
	case nil:
		return "", wrongValue(`a queue's name, or "" for none`, value)
	case "":
		return "", nil
	}
	return parseQueueName(value)
}

func parseSwitch(value any) (bool, error) {
	switch strings.ToLower(scalarText(value)) {
	case "true":
		return true, nil
	case "false":
		return false, nil
	}
	return false, wrongValue("true or false", value)
}

func parseChoice[T ~string](choices ...T) func(any) (T, error) {
	return func(value any) (T, error) {
		choice := T(strings.ToLower(scalarText(value)))
		if !slices.Contains(choices, choice) {
			names := make([]string, len(choices))
			for i, choice := range choices {
				names[i] = string(choice)
			}
			return "", wrongValue(english.WordSeries(names, "or"), value)
		}
		return choice, nil
	}
}

func parseCount(value any) (int, error) {
	n, err := strconv.Atoi(scalarText(value))
	switch {
	case errors.Is(err, strconv.ErrRange):
		return 0, fmt.Errorf("%v is out of range", value)
	case err != nil:
		return 0, wrongValue("a whole number", value)
	case n < 0:
		return 0, fmt.Errorf("%d is negative; use 0 for no limit", n)
	}
	return n, nil
}

func parseMaxDeliveryNum(value any) (int, error) {
	n, err := parseCount(value)
	if err != nil {
		return 0, err
	}
	if n > highestMaxDeliveryNum {
		return 0, fmt.Errorf("%d is out of range; use 1 to %d, or 0 for no limit", n, highestMaxDeliveryNum)
	}
	return cmp.Or(n, Unlimited), nil
}

func parseSize(value any) (int64, error) {
	text := scalarText(value)
	if digits := plainSize.FindStringSubmatch(text); digits != nil {
		n, err := strconv.ParseInt(digits[1], 10, 64)
		if err != nil {
			return 0, fmt.Errorf("%s is out of range", text)
		}
		return n, nil
	}
	if strings.HasPrefix(text, "-") {
		return 0, fmt.Errorf("%s is negative; use 0 for no limit", text)
	}
	if !sizeWithUnit.MatchString(text) {
		return 0, wrongValue("whole bytes or a size such as 64MiB", value)
	}
	n, err := humanize.ParseBytes(text)
	// A fraction of a byte must not round down to 0, which means no limit.
	if err != nil || n > math.MaxInt64 || n == 0 && strings.ContainsAny(text, "123456789") {
		return 0, fmt.Errorf("%s is out of range", text)
	}
	return int64(n), nil
}

func parseMaxMemory(value any) (int64, error) {
	n, err := parseSize(value)
	return cmp.Or(n, Unlimited), err
}

func parseTTL(value any) (time.Duration, error) {
	ttl, err := time.ParseDuration(scalarText(value))
	if err != nil {
		return 0, wrongValue("a duration with a unit (ms, s, m or h), such as 90s or 1h30m", value)
	}
	return ttl, checkTTL(ttl)
}
