// Package configfile reads a configuration file and the environment into a [schema.File].
//
// Viper lays the environment over the file, and decodes the result by the struct's
// tags. It would ignore or guess at a mistake, so each source is checked first:
// for unknown keys, a key in two spellings, and values that do not parse.
package configfile

import (
	"errors"
	"fmt"
	"path/filepath"
	"strings"

	"github.com/go-viper/mapstructure/v2"
	"github.com/spf13/viper"

	"github.com/postbag/postbag/internal/schema"
	"github.com/postbag/postbag/internal/textfile"
)

// Load reads the file at path, or none if path is empty, and then the POSTBAG_*
// variables. An error names the source, the key and the cause.
func Load(path string, parsers Parsers) (schema.File, error) {
	entries, err := readFile(path)
	if err != nil {
		return schema.File{}, FileError(path, err)
	}
	fromFile, err := parsers.parseTable(fileSettings, entries)
	if err != nil {
		return schema.File{}, FileError(path, err)
	}
	fromEnvironment, err := parsers.parseEnvironment(entries)
	if err != nil {
		return schema.File{}, fmt.Errorf("configuration from the environment: %w", err)
	}

	merged := viper.New()
	err = errors.Join(merged.MergeConfigMap(fromFile), merged.MergeConfigMap(fromEnvironment))
	if err != nil {
		return schema.File{}, err
	}
	var file schema.File
	err = merged.UnmarshalExact(&file, func(c *mapstructure.DecoderConfig) { c.TagName = keyTag })
	return file, err
}

// FileError puts the file's name in front of an error.
func FileError(path string, err error) error {
	return fmt.Errorf("configuration file %s: %w", path, err)
}

func readFile(path string) ([]entry, error) {
	if path == "" {
		return nil, nil
	}
	text, err := textfile.Read(path)
	if err != nil {
		return nil, err
	}
	format := strings.ToLower(strings.TrimPrefix(filepath.Ext(path), "."))
	decode, known := decoders[format]
	if !known {
		return nil, errors.New("unknown format: the name must end in .yaml, .yml, .toml, .json or .properties")
	}
	table, err := decode(text)
	if err != nil {
		return nil, fmt.Errorf("read as %s: %w", format, err)
	}
	return entriesOf(table), nil
}
