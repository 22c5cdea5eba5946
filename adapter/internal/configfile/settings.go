package configfile

import (
	"reflect"
	"slices"
	"strings"

	"github.com/postbag/postbag/internal/schema"
)

const keyTag = "yaml"

var fileSettings = settingsOf(reflect.TypeFor[schema.File]())

// A setting is a key that a source may use, as the tags of its field describe it.
type setting struct {
	key, alias string
	// field is the key under which the value is decoded. It differs from key for a secret's file.
	field string
	// parser is a name in Parsers, or "" to go by valueType.
	parser    string
	valueType reflect.Type
	// nested holds the settings of a section, or of each item of a list.
	nested []setting
	// item and empty are the tags of a list.
	item, empty string
}

func settingsOf(structType reflect.Type) []setting {
	var settings, secretFiles []setting
	for field := range structType.Fields() {
		key, _, _ := strings.Cut(field.Tag.Get(keyTag), ",")
		s := setting{
			key: key, field: key, alias: field.Tag.Get("alias"), parser: field.Tag.Get("as"),
			item: field.Tag.Get("item"), empty: field.Tag.Get("empty"), valueType: field.Type,
		}
		switch {
		case s.isSecret():
			secretFiles = append(secretFiles, setting{key: key + "_file", field: key, parser: s.parser})
		case s.isList():
			s.nested = settingsOf(field.Type.Elem())
		case field.Type.Kind() == reflect.Pointer:
			s.valueType = field.Type.Elem()
		case field.Type.Kind() == reflect.Struct && s.parser == "":
			s.nested = settingsOf(field.Type)
		}
		settings = append(settings, s)
	}
	return append(settings, secretFiles...)
}

func (s setting) isSecret() bool  { return s.parser == "secret" }
func (s setting) isList() bool    { return s.item != "" }
func (s setting) isSection() bool { return s.nested != nil && !s.isList() }

func (s setting) spellings() []string {
	if s.alias == "" {
		return []string{s.key}
	}
	return []string{s.key, s.alias}
}

func (s setting) isSpelt(key string) bool {
	return slices.ContainsFunc(s.spellings(), func(name string) bool { return strings.EqualFold(name, key) })
}

// flatKeysOf returns what a source without nesting may set.
func flatKeysOf(settings []setting) (keys []string) {
	for _, s := range settings {
		keys = append(keys, s.spellings()...)
		if !s.isSection() {
			continue
		}
		for _, inner := range s.nested {
			keys = append(keys, s.key+"."+inner.key)
		}
	}
	return keys
}

// listKeysOf returns the dotted keys of the lists whose items have settings of their own.
func listKeysOf(settings []setting) (keys []string) {
	for _, s := range settings {
		if s.isList() {
			keys = append(keys, s.key)
			continue
		}
		for _, inner := range listKeysOf(s.nested) {
			keys = append(keys, s.key+"."+inner)
		}
	}
	return keys
}
