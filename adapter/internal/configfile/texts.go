package configfile

import (
	"fmt"
	"strings"
)

// Texts takes a list or, where the source has none, texts between commas. An
// empty one is refused, because it would be taken for the default.
func Texts(expected string, check func(string) error) func(any) ([]string, error) {
	return func(value any) (texts []string, err error) {
		items, _ := value.([]any)
		if text, ok := value.(string); ok {
			items = SplitItems(text, ",")
		}
		if len(items) == 0 {
			return nil, fmt.Errorf("expected %s", expected)
		}
		for _, item := range items {
			text, err := CheckedText(check)(item)
			if err != nil {
				return nil, err
			}
			texts = append(texts, text)
		}
		return texts, nil
	}
}

// Patterns is Texts for destinations. Another syntax for a list would pass for names, and match nothing.
func Patterns(expected string, check func(string) error) func(any) ([]string, error) {
	return func(value any) ([]string, error) {
		if text, _ := value.(string); strings.HasPrefix(text, "[") || strings.Contains(text, ";") {
			return nil, WrongValue("names between commas, without brackets or semicolons", value)
		}
		return Texts(expected, check)(value)
	}
}

// SplitItems makes a list of text, for a source that has no lists.
func SplitItems(text, separator string) (items []any) {
	for item := range strings.SplitSeq(text, separator) {
		items = append(items, strings.TrimSpace(item))
	}
	return items
}

// OrNone accepts an empty list, for a setting whose default is none.
func OrNone(parse func(any) ([]string, error)) func(any) ([]string, error) {
	return func(value any) ([]string, error) {
		if items, isList := value.([]any); value == nil || value == "" || (isList && len(items) == 0) {
			return nil, nil
		}
		return parse(value)
	}
}
