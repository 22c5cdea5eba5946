package adapter

import (
	"bytes"
	"errors"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/viper"

	"github.com/postbag/postbag/internal/fault"
	"github.com/postbag/postbag/internal/textfile"
)

// LoadConfig reads the file at path, then lets POSTBAG_* environment variables
// override it. The extension gives the format: .yaml, .yml, .toml, .json or
// .properties. An empty path means no file. Whatever neither source sets stays
// zero, which [Start] takes as the default.
//
// An unknown key, an unknown POSTBAG_* variable or a bad value gives an error that
// names the source, the key and the cause. Every error matches jms.ErrInvalidArgument.
func LoadConfig(path string) (Config, error) {
	var c Config
	entries, err := readConfigFile(path)
	if err == nil {
		err = applySettings(&c, brokerSettings, entries)
	}
	if err != nil {
		return Config{}, fault.New(fault.InvalidArgument, "configuration file %s: %w", path, err)
	}
	if err := applyEnvironment(&c, entries); err != nil {
		return Config{}, fault.New(fault.InvalidArgument, "configuration from the environment: %w", err)
	}
	return c, nil
}

func readConfigFile(path string) ([]configEntry, error) {
	if path == "" {
		return nil, nil
	}
	text, err := textfile.Read(path)
	if err != nil {
		return nil, err
	}
	return parseConfigFile(text, strings.ToLower(strings.TrimPrefix(filepath.Ext(path), ".")))
}

func parseConfigFile(text []byte, format string) ([]configEntry, error) {
	// Viper's own complaint about a format does not list the known ones.
	if _, err := configDecoders.Decoder(format); err != nil {
		return nil, err
	}
	file := viper.NewWithOptions(viper.WithDecoderRegistry(configDecoders))
	file.SetConfigType(format)
	if err := file.ReadConfig(bytes.NewReader(text)); err != nil {
		if parseErr, ok := errors.AsType[viper.ConfigParseError](err); ok {
			err = parseErr.Unwrap()
		}
		return nil, fmt.Errorf("read as %s: %w", format, err)
	}
	var entries []configEntry
	for _, key := range slices.Sorted(slices.Values(file.AllKeys())) {
		spellings, _ := file.Get(key).([]configEntry)
		entries = append(entries, spellings...)
	}
	return entries, nil
}

// A configEntry is one key and its value, as a source gave them.
type configEntry struct {
	key     string // to look the setting up by
	written string // to name it by in errors
	value   any
}

// configEntries lists a table in a fixed order, so that a file with several
// mistakes always reports the same one.
func configEntries(table map[string]any) []configEntry {
	entries := make([]configEntry, 0, len(table))
	for _, key := range slices.Sorted(maps.Keys(table)) {
		entries = append(entries, configEntry{key: strings.TrimSpace(key), written: key, value: table[key]})
	}
	return entries
}
