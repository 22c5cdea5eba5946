package configfile

import (
	"cmp"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"
)

// An entry is one key and its value, as a source gave them.
type entry struct {
	key     string // to look the setting up by
	written string // to name it by in errors
	value   any
}

// entriesOf lists a table in a fixed order, so that a file with several
// mistakes always reports the same one.
func entriesOf(table map[string]any) []entry {
	entries := make([]entry, 0, len(table))
	for key, value := range table {
		entries = append(entries, entry{key: strings.TrimSpace(key), written: key, value: value})
	}
	slices.SortFunc(entries, func(a, b entry) int {
		return cmp.Or(strings.Compare(strings.ToLower(a.key), strings.ToLower(b.key)), strings.Compare(a.written, b.written))
	})
	return entries
}

// parseTable checks the entries of one source, section or item. It returns their
// parsed values, under the keys of the schema.
func (p Parsers) parseTable(settings []setting, entries []entry) (map[string]any, error) {
	table := map[string]any{}
	seen := map[string]entry{}
	for _, e := range gatherLists(settings, gatherSections(settings, entries)) {
		s, err := findSetting(settings, e)
		if err != nil {
			return nil, err
		}
		value, err := p.parse(s, e.value)
		if err != nil {
			return nil, inSetting(e.written, err)
		}
		earlier, repeated := seen[s.field]
		switch {
		case !repeated:
			table[s.field] = value
		case agrees(table[s.field], value):
		case s.isSection() || s.isSecret():
			return nil, fmt.Errorf("%s is given twice, in different ways; keep one", s.field)
		default:
			return nil, fmt.Errorf("%s is %s but %s is %s; they are one setting, so keep one",
				earlier.written, describeValue(earlier.value), e.written, describeValue(e.value))
		}
		seen[s.field] = e
	}
	return table, nil
}

// agrees reports whether a later value adds nothing to an earlier one. Both are
// parsed, so 5 agrees with "5", and TRUE with true.
func agrees(earlier, later any) bool {
	section, isSection := earlier.(map[string]any)
	if !isSection {
		return reflect.DeepEqual(earlier, later)
	}
	merged := maps.Clone(section)
	maps.Copy(merged, later.(map[string]any))
	return reflect.DeepEqual(section, merged)
}

func (p Parsers) parse(s setting, value any) (any, error) {
	if s.isSecret() && s.key != s.field {
		return readSecretFile(value)
	}
	if s.isSecret() {
		return parseSecret(value)
	}
	if err := refusePlaceholder(value); err != nil {
		return nil, err
	}
	switch {
	case s.isList():
		return p.parseList(s, value)
	case s.isSection():
		return p.parseSection(s, value)
	}
	return p.parserOf(s)(value)
}

func (p Parsers) parseSection(s setting, value any) (map[string]any, error) {
	switch value := value.(type) {
	case []entry:
		return p.parseTable(s.nested, value)
	case map[string]any:
		if len(value) > 0 {
			return p.parseTable(s.nested, entriesOf(value))
		}
	}
	return nil, fmt.Errorf("expected keys such as %s under it", s.nested[0].key)
}

// gatherSections turns the keys of a flat source, such as tls.cert and tls.key,
// into one entry for each section.
func gatherSections(settings []setting, entries []entry) (gathered []entry) {
	sections := map[string][]entry{}
	for _, e := range entries {
		name, inner, isDotted := strings.Cut(e.key, ".")
		if !isDotted || !slices.ContainsFunc(settings, func(s setting) bool { return s.isSection() && s.isSpelt(name) }) {
			gathered = append(gathered, e)
			continue
		}
		name = strings.ToLower(name)
		e.key = inner
		sections[name] = append(sections[name], e)
	}
	for _, name := range slices.Sorted(maps.Keys(sections)) {
		gathered = append(gathered, entry{key: name, written: name, value: sections[name]})
	}
	return gathered
}

func findSetting(settings []setting, e entry) (setting, error) {
	var known []string
	for _, s := range settings {
		if s.isSpelt(e.key) {
			return s, nil
		}
		known = append(known, s.key)
	}
	nearSecrets := slices.ContainsFunc(settings, setting.isSecret)
	return setting{}, fmt.Errorf("unknown key %s; the keys are %s; did you mean %s?",
		shownKey(e, nearSecrets), strings.Join(known, ", "), nearestName(e.key, flatKeysOf(settings)))
}

func inSetting(name string, err error) error { return fmt.Errorf("%s: %w", name, err) }
