// Package strictjson reads JSON without letting a repeated key replace the earlier one,
// or U+FFFD replace an escape that is no character.
package strictjson

import (
	"bytes"
	"encoding/json"
	"fmt"
	"regexp"
)

// Decode returns tables, lists and scalars. A number is a json.Number.
func Decode(text []byte) (any, error) {
	// Checking first bounds the nesting and catches whatever follows the value.
	if err := json.Unmarshal(text, new(json.RawMessage)); err != nil {
		return nil, err
	}
	if err := checkSurrogates(text); err != nil {
		return nil, err
	}
	decoder := json.NewDecoder(bytes.NewReader(text))
	decoder.UseNumber()
	return nextValue(decoder)
}

// escape matches what follows a backslash. Its group is a surrogate without its partner.
var escape = regexp.MustCompile(`(?i)^(?:ud[89ab]..\\ud[c-f]..|(ud[89a-f]..)|.)`)

// checkSurrogates takes valid JSON, where a backslash can only start an escape.
func checkSurrogates(text []byte) error {
	for {
		_, rest, found := bytes.Cut(text, []byte(`\`))
		if !found {
			return nil
		}
		match := escape.FindSubmatch(rest)
		if match[1] != nil {
			return fmt.Errorf(`\%s is half of a surrogate pair, and no character`, match[1])
		}
		text = rest[len(match[0]):]
	}
}

func nextValue(decoder *json.Decoder) (any, error) {
	token, err := decoder.Token()
	if err != nil {
		return nil, err
	}
	switch token {
	case json.Delim('['):
		return restOfArray(decoder)
	case json.Delim('{'):
		return restOfObject(decoder)
	}
	return token, nil
}

func restOfArray(decoder *json.Decoder) ([]any, error) {
	var list []any
	for decoder.More() {
		item, err := nextValue(decoder)
		if err != nil {
			return nil, err
		}
		list = append(list, item)
	}
	_, err := decoder.Token()
	return list, err
}

func restOfObject(decoder *json.Decoder) (map[string]any, error) {
	table := map[string]any{}
	for decoder.More() {
		token, err := decoder.Token()
		if err != nil {
			return nil, err
		}
		key, _ := token.(string)
		if _, repeated := table[key]; repeated {
			return nil, fmt.Errorf("the key %.64q is given twice", key)
		}
		table[key], err = nextValue(decoder)
		if err != nil {
			return nil, err
		}
	}
	_, err := decoder.Token()
	return table, err
}
