package migrate

import (
	"bytes"
	"fmt"
	"strings"
	"unicode"

	"go.yaml.in/yaml/v3"

	"github.com/postbag/postbag/internal/display"
	"github.com/postbag/postbag/internal/schema"
)

// encodeConfig puts what the user must know on top, where it stays in sight after the report has gone.
func encodeConfig(c schema.File, gaps []gap, report Report) ([]byte, error) {
	var document yaml.Node
	if err := document.Encode(c); err != nil {
		return nil, err
	}
	for _, g := range gaps {
		g.fill(&document)
	}
	var text bytes.Buffer
	text.WriteString("# Written by postbag import config.\n")
	writeComments(&text, "You must act:", report.MustAct)
	writeComments(&text, "Harmless:", report.Notes)
	encoder := yaml.NewEncoder(&text)
	encoder.SetIndent(2)
	if err := encoder.Encode(&document); err != nil {
		return nil, err
	}
	err := encoder.Close()
	return text.Bytes(), err
}

func writeComments(text *bytes.Buffer, title string, items []string) {
	if len(items) > 0 {
		fmt.Fprintf(text, "#\n# %s\n", title)
	}
	for _, item := range items {
		// A comment has no escapes, and YAML forbids some characters even there.
		fmt.Fprintln(text, "# -", strings.Map(keepGraphic, display.Escape(item)))
	}
}

func keepGraphic(r rune) rune {
	if unicode.IsGraphic(r) && r != unicode.ReplacementChar {
		return r
	}
	return '?'
}
