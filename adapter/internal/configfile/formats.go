package configfile

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/pelletier/go-toml/v2"
	"go.yaml.in/yaml/v3"

	"github.com/postbag/postbag/internal/strictjson"
)

// decoders parse each format into tables, lists and scalars. Viper's own read the YAML
// name 007 as the number 7, drop a repeated JSON key, and do not include .properties.
var decoders = map[string]func(text []byte) (map[string]any, error){
	"yaml":       decodeYAML,
	"yml":        decodeYAML,
	"toml":       decodeTOML,
	"json":       decodeJSON,
	"properties": decodeProperties,
}

// topTable returns the settings at the top of a document.
func topTable(document any) (map[string]any, error) {
	table, ok := document.(map[string]any)
	if !ok && document != nil {
		return nil, fmt.Errorf("expected keys with values, found %s", describeValue(document))
	}
	return table, nil
}

func decodeYAML(text []byte) (map[string]any, error) {
	var settings any
	decoder := yaml.NewDecoder(bytes.NewReader(text))
	for {
		var node yaml.Node
		if err := decoder.Decode(&node); errors.Is(err, io.EOF) {
			return topTable(settings)
		} else if err != nil && strings.Contains(err.Error(), "unknown anchor") { // it would repeat a password
			return nil, errors.New("a value starts with *, and is no anchor's name: put it in quotes")
		} else if err != nil {
			return nil, err
		}
		if err := keepYAMLText(&node); err != nil {
			return nil, err
		}
		var document any
		if err := node.Decode(&document); err != nil {
			return nil, err
		}
		if document == nil {
			continue
		}
		if settings != nil {
			return nil, fmt.Errorf("line %d: a second document begins; remove the ---", node.Line)
		}
		settings = document
	}
}

// keepYAMLText marks scalars as strings, so that the setting decides what 010
// or 1.10 means, rather than YAML's guess from its looks.
func keepYAMLText(node *yaml.Node) error {
	if node.Style&yaml.TaggedStyle != 0 && node.Tag != "!!str" {
		return fmt.Errorf("line %d: a tag is not supported; put text that starts with ! in quotes", node.Line)
	}
	if node.Kind == yaml.ScalarNode && node.Tag != "!!null" && node.Tag != "!!merge" {
		node.Tag = "!!str"
	}
	for _, child := range node.Content {
		if err := keepYAMLText(child); err != nil {
			return err
		}
	}
	return nil
}

func decodeTOML(text []byte) (map[string]any, error) {
	var table map[string]any
	err := toml.Unmarshal(text, &table)
	if decodeErr, ok := errors.AsType[*toml.DecodeError](err); ok {
		line, _ := decodeErr.Position()
		return nil, fmt.Errorf("line %d: %w", line, err)
	}
	return table, err
}

func decodeJSON(text []byte) (map[string]any, error) {
	document, err := strictjson.Decode(text)
	if syntaxErr, ok := errors.AsType[*json.SyntaxError](err); ok {
		return nil, fmt.Errorf("line %d: %w", 1+bytes.Count(text[:syntaxErr.Offset], []byte("\n")), err)
	}
	if err != nil {
		return nil, err
	}
	return topTable(document)
}
