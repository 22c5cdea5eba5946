package adapter

import (
	"fmt"
	"maps"
	"slices"
	"strings"
)

// listKeys are the settings whose items have settings of their own.
var listKeys = []string{"queues", "users", "link.peers"}

func parseQueues(value any) ([]QueueConfig, error) {
	queues, err := parseList("queue", queueSettings)(value)
	if err != nil {
		return nil, err
	}
	return queues, checkDistinctQueues(queues)
}

// parseList reads a list of things that each have a name.
func parseList[T any](noun string, settings []configSetting[T]) func(any) ([]T, error) {
	return func(value any) (items []T, err error) {
		tables, err := listedTables(noun, value)
		if err != nil {
			return nil, err
		}
		for _, number := range slices.Sorted(maps.Keys(tables)) {
			var item T
			description, named := describeItem(number, tables[number])
			if err := applySettings(&item, settings, tables[number]); err != nil {
				return nil, inSetting(description, err)
			}
			if !named {
				return nil, fmt.Errorf("%s has no name", description)
			}
			items = append(items, item)
		}
		return items, nil
	}
}

func listedTables(noun string, value any) (numberedTables, error) {
	switch value := value.(type) {
	case nil: // what is left of a YAML list once every item is commented out
		return numberedTables{}, nil
	case numberedTables:
		return value, nil
	case []any:
		tables := numberedTables{}
		for i, item := range value {
			table, ok := item.(map[string]any)
			if !ok {
				return nil, fmt.Errorf("item %d: expected a %s's keys, such as name, found %s", i+1, noun, describeKind(item))
			}
			tables[i+1] = configEntries(table)
		}
		return tables, nil
	}
	return nil, fmt.Errorf("expected a file's list of %ss, each with a name key, found %s", noun, describeKind(value))
}

// describeKind does not repeat text, which may be "name:password".
func describeKind(value any) string {
	if _, isText := value.(string); isText {
		return "text"
	}
	return describeValue(value)
}

func describeItem(number int, entries []configEntry) (description string, named bool) {
	for _, entry := range entries {
		if strings.EqualFold(entry.key, "name") && entry.value != nil {
			name, _, _ := strings.Cut(describeValue(entry.value), ":") // likewise
			return fmt.Sprintf("item %d (%s)", number, name), true
		}
	}
	return fmt.Sprintf("item %d", number), false
}

// parseTexts takes a list or, where the source has none, texts between commas. An
// empty one is refused, because it would be taken for the default.
func parseTexts(expected string, check func(string) error) func(any) ([]string, error) {
	return func(value any) (texts []string, err error) {
		items, _ := value.([]any)
		if text, ok := value.(string); ok {
			items = splitItems(text, ",")
		}
		if len(items) == 0 {
			return nil, fmt.Errorf("expected %s", expected)
		}
		for _, item := range items {
			text, err := parseCheckedText(item, check)
			if err != nil {
				return nil, err
			}
			texts = append(texts, text)
		}
		return texts, nil
	}
}

// parsePatterns is parseTexts for destinations. Another syntax for a list would pass for names, and match nothing.
func parsePatterns(expected string, check func(string) error) func(any) ([]string, error) {
	return func(value any) ([]string, error) {
		if text, _ := value.(string); strings.HasPrefix(text, "[") || strings.Contains(text, ";") {
			return nil, wrongValue("names between commas, without brackets or semicolons", value)
		}
		return parseTexts(expected, check)(value)
	}
}

func splitItems(text, separator string) (items []any) {
	for item := range strings.SplitSeq(text, separator) {
		items = append(items, strings.TrimSpace(item))
	}
	return items
}
