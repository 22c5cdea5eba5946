package migrate

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/postbag/postbag/adapter"
)

var (
	activeMQSamples = []string{"activemq.xml", "shop.properties", "jndi.properties", "ejb-jar.xml"}
	hitachiSamples  = []string{"rm.properties", "queues.txt"}
	sampleSets      = map[string][]string{"ActiveMQ": activeMQSamples, "Hitachi": hitachiSamples, "PostgreSQL": {"postgres.xml"}}
)

type input struct{ name, text string }

func samples(t testing.TB, names ...string) (inputs []input) {
	t.Helper()
	for _, name := range names {
		text, err := os.ReadFile(filepath.Join("testdata", name))
		if err != nil {
			t.Fatal(err)
		}
		inputs = append(inputs, input{name, string(text)})
	}
	return inputs
}

// broker is an activemq.xml on one line.
func broker(attributes, content string) input {
	return input{"activemq.xml", "<broker " + attributes + ">" + content + "</broker>"}
}

func tryImport(t *testing.T, encoding Encoding, inputs ...input) (Result, error) {
	t.Helper()
	t.Chdir(t.TempDir())
	var paths []string
	for _, in := range inputs {
		if err := os.WriteFile(in.name, []byte(in.text), 0o600); err != nil {
			t.Fatal(err)
		}
		paths = append(paths, in.name)
	}
	return Import(paths, encoding)
}

// mustImport also checks that a broker would accept the result.
func mustImport(t *testing.T, inputs ...input) Result {
	t.Helper()
	result, err := tryImport(t, Encoding{}, inputs...)
	if err != nil {
		t.Fatal(err)
	}
	load(t, result)
	return result
}

var secretVariable = regexp.MustCompile(`(?m)^ *(?:password|secret|dsn): \$\{(\w+)\}$`)

// tryLoad reads the YAML as a broker does, with every secret set to the name of its variable.
func tryLoad(t *testing.T, result Result) (adapter.Config, error) {
	t.Helper()
	for _, variable := range secretVariable.FindAllStringSubmatch(string(result.YAML), -1) {
		t.Setenv(variable[1], variable[1])
	}
	t.Setenv("HA_DSN", "postgres://127.0.0.1/postbag")
	path := filepath.Join(t.TempDir(), "postbag.yaml")
	if err := os.WriteFile(path, result.YAML, 0o600); err != nil {
		t.Fatal(err)
	}
	return adapter.LoadConfig(path)
}

func load(t *testing.T, result Result) adapter.Config {
	t.Helper()
	config, err := tryLoad(t, result)
	if err != nil {
		t.Fatalf("%v, in:\n%s", err, result.YAML)
	}
	// Start checks the settings before it looks at its context, and opens nothing until after.
	ended, end := context.WithCancel(t.Context())
	end()
	if _, err := adapter.Start(ended, config); !errors.Is(err, context.Canceled) {
		t.Fatalf("%v, in:\n%s", err, result.YAML)
	}
	return config
}

func printed(t *testing.T, result Result) string {
	t.Helper()
	var text strings.Builder
	if err := result.Report.Print(&text); err != nil {
		t.Fatal(err)
	}
	return text.String()
}

var yamlComment = regexp.MustCompile(`(?m)^#.*\n`)

func wantYAML(t *testing.T, result Result, want string) {
	t.Helper()
	got := yamlComment.ReplaceAllString(string(result.YAML), "")
	if diff := cmp.Diff(strings.TrimSpace(want), strings.TrimSpace(got)); diff != "" {
		t.Errorf("the YAML differs (-want +got):\n%s", diff)
	}
}

// mapping is a case of a table. Spaces in a row count as one.
type mapping struct {
	name   string
	inputs []input
	// Each is a piece of the YAML's settings, with a space for a line's end.
	yaml, notYAML []string
	report        []string
}

func checkMappings(t *testing.T, cases []mapping) {
	squeezed := func(text string) string { return " " + strings.Join(strings.Fields(text), " ") + " " }
	for _, c := range cases {
		t.Run(c.name, func(t *testing.T) {
			result := mustImport(t, c.inputs...)
			settings, report := squeezed(yamlComment.ReplaceAllString(string(result.YAML), "")), printed(t, result)
			for _, want := range c.yaml {
				if !strings.Contains(settings, squeezed(want)) {
					t.Errorf("no %q in:\n%s", want, result.YAML)
				}
			}
			for _, unwanted := range c.notYAML {
				if strings.Contains(settings, unwanted) {
					t.Errorf("%q is in:\n%s", unwanted, result.YAML)
				}
			}
			for _, want := range c.report {
				if !strings.Contains(squeezed(report), want) {
					t.Errorf("no %q in:\n%s", want, report)
				}
			}
		})
	}
}
