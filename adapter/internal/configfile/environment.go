package configfile

import (
	"errors"
	"fmt"
	"maps"
	"os"
	"regexp"
	"runtime"
	"slices"
	"strings"
)

const envPrefix = "POSTBAG_"

// clientVariables are those of the command line's client commands, which often share a shell with the broker.
var clientVariables = []string{
	"POSTBAG_URL", "POSTBAG_USER", "POSTBAG_PASSWORD", "POSTBAG_CLIENT_CERT", "POSTBAG_CLIENT_KEY", "POSTBAG_FROM_PASSWORD",
}

// Kubernetes gives a pod these for each service of its namespace, after the service's name.
var (
	serviceVariable = regexp.MustCompile(`_(SERVICE_(HOST|PORT(_[A-Z0-9_]+)?)|PORT_[0-9]+_(TCP|UDP|SCTP)(_ADDR|_PORT|_PROTO)?)$`)
	serviceURL      = regexp.MustCompile(`^(tcp|udp|sctp)://`)
)

// isFromKubernetes needs the value to tell a service named postbag-http from somebody's POSTBAG_HTTP_PORT=8222.
func isFromKubernetes(name, value string) bool {
	return serviceVariable.MatchString(name) || (strings.HasSuffix(name, "_PORT") && serviceURL.MatchString(value))
}

// parseEnvironment refuses a variable that has the prefix and no known purpose. file holds the entries of the configuration file.
func (p Parsers) parseEnvironment(file []entry) (map[string]any, error) {
	unused := environment()
	var entries []entry
	var settable []string
	for _, key := range flatKeysOf(fileSettings) {
		variable := envVariable(key)
		settable = append(settable, variable)
		text, isSet := unused[variable]
		if !isSet {
			continue
		}
		delete(unused, variable)
		value, err := unquotedValue(text)
		if err != nil {
			return nil, inSetting(variable, err)
		}
		entries = append(entries, entry{key: key, written: variable, value: value})
	}
	for _, variable := range slices.Concat(clientVariables, referencesIn(file), referencesIn(entries)) {
		delete(unused, variable)
	}
	if err := refuseUnknownVariables(unused, settable); err != nil {
		return nil, err
	}
	return p.parseTable(fileSettings, entries)
}

func environment() map[string]string {
	variables := map[string]string{}
	for _, assignment := range os.Environ() {
		name, value, _ := strings.Cut(assignment, "=")
		if runtime.GOOS == "windows" { // its names have no letter case
			name = strings.ToUpper(name)
		}
		variables[name] = value
	}
	return variables
}

func envVariable(key string) string {
	return envPrefix + strings.ToUpper(strings.ReplaceAll(key, ".", "_"))
}

// refuseUnknownVariables never shows a value, which may be a secret.
func refuseUnknownVariables(variables map[string]string, settable []string) error {
	var problems []string
	for _, name := range slices.Sorted(maps.Keys(variables)) {
		isOurs := strings.HasPrefix(name, envPrefix) || slices.Contains(settable, strings.ToUpper(name))
		if isOurs && !isFromKubernetes(name, variables[name]) {
			problems = append(problems, fmt.Sprintf("unknown variable %q: %s", name, adviceOnVariable(name, settable)))
		}
	}
	if problems == nil {
		return nil
	}
	return errors.New(strings.Join(problems, "; "))
}

func adviceOnVariable(name string, settable []string) string {
	name = strings.ToUpper(name)
	if name == envPrefix+"CONFIG" {
		return "name the configuration file with --config"
	}
	for _, list := range listKeys {
		if strings.HasPrefix(name, envVariable(list)+"_") {
			return list + " can be declared only in a configuration file"
		}
	}
	var known []string
	for _, variable := range slices.Concat(settable, clientVariables) {
		known = append(known, strings.TrimPrefix(variable, envPrefix))
	}
	return "did you mean " + envPrefix + nearestName(strings.TrimPrefix(name, envPrefix), known) + "?"
}

// referencesIn returns the NAME of each ${NAME}, at any depth.
func referencesIn(value any) (names []string) {
	switch value := value.(type) {
	case string:
		if reference := variableReference.FindStringSubmatch(value); reference != nil {
			names = append(names, reference[1])
		}
	case []entry:
		for _, e := range value {
			names = append(names, referencesIn(e.value)...)
		}
	case []any:
		for _, item := range value {
			names = append(names, referencesIn(item)...)
		}
	case map[string]any:
		return referencesIn(entriesOf(value))
	case numberedTables:
		return referencesIn(slices.Concat(slices.Collect(maps.Values(value))...))
	}
	return names
}
