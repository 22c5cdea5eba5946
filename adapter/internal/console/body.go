package console

import (
	"bytes"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"mime"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/postbag/postbag/internal/message"
	"github.com/postbag/postbag/jms"
)

const (
	// A page shows one part of a body. A dump takes five characters for a byte.
	textPart, dumpPart = 64 << 10, 16 << 10
	// maxIndented bounds a body's indented form, which deep nesting makes huge.
	maxIndented = 64 << 20
)

// bodyView is one part of a body.
type bodyView struct {
	Text  string
	Pager pager
	// Forms switches between the ways to show it, if there are several.
	Forms []tab
}

// tab is one of some links, of which one is the current page.
type tab struct {
	Text, Link string
	Current    bool
}

// The values of the parameter "as".
const asJSON, asText, asDump = "json", "text", "hex"

var formNames = map[string]string{asJSON: "Indented", asText: "As sent", asDump: "Hex"}

func (p *pageRequest) viewBody(body []byte, isText bool) (view bodyView) {
	var forms []string
	if json.Valid(body) && indentedSize(body) <= maxIndented {
		forms = append(forms, asJSON)
	}
	if isText || readsAsText(body) {
		forms = append(forms, asText)
	}
	if !isText {
		forms = append(forms, asDump)
	}
	form := forms[max(slices.Index(forms, p.value("as")), 0)]
	if len(forms) > 1 {
		for _, f := range forms {
			view.Forms = append(view.Forms, tab{formNames[f], link(p.frame.Here, "as", f, "part", ""), f == form})
		}
	}
	if form == asJSON {
		var indented bytes.Buffer
		_ = json.Indent(&indented, body, "", "  ") // it is valid
		body = indented.Bytes()
	}
	size := textPart
	if form == asDump {
		size = dumpPart
	}
	parts := max((len(body)+size-1)/size, 1)
	part, _ := strconv.Atoi(p.value("part"))
	part = min(max(part, 1), parts)
	from := (part - 1) * size
	if form == asDump {
		view.Text = dump(body[from:min(from+size, len(body))], from)
	} else {
		view.Text = string(body[characterStart(body, from):characterStart(body, from+size)])
	}
	if parts > 1 {
		view.Pager = numberedPager(part, parts, func(n string) string { return link(p.frame.Here, "part", n) })
		view.Pager.Position = fmt.Sprintf("Part %s of %s", formatCount(part), formatCount(parts))
	}
	return view
}

func readsAsText(body []byte) bool {
	return utf8.Valid(body) && !bytes.ContainsFunc(body, func(r rune) bool { return r < ' ' && r != '\n' && r != '\r' && r != '\t' })
}

// indentedSize is at least the size of valid JSON once it is indented.
func indentedSize(text []byte) int64 {
	size := int64(len(text))
	depth := int64(0)
	inString := false
	for i := 0; i < len(text); i++ {
		switch c := text[i]; {
		case c == '"':
			inString = !inString
		case c == '\\':
			i++
		case inString:
		case c == '{' || c == '[':
			depth++
			size += 1 + 2*depth
		case c == '}' || c == ']':
			depth--
			size += 1 + 2*depth
		case c == ',':
			size += 1 + 2*depth
		case c == ':':
			size++
		}
	}
	return size
}

// dump is hex.Dump with offsets that count from the start of the body.
func dump(part []byte, offset int) string {
	const offsetWidth, bytesPerLine = 8, 16
	var lines strings.Builder
	for line := range strings.Lines(hex.Dump(part)) {
		fmt.Fprintf(&lines, "%08x%s", offset, line[offsetWidth:])
		offset += bytesPerLine
	}
	return lines.String()
}

// download sends a body as a file that no browser shows or runs. A map or a stream is written as JSON.
func (p *pageRequest) download(m *jms.Message, name string) error {
	stored := jmsHook.Stored(m)
	body := stored.Body
	switch stored.Kind {
	case message.TextBody:
		name += ".txt"
	case message.MapBody:
		fields, _ := m.Map() // the broker has checked it
		body = []byte(message.NestedText(fields))
		name += ".json"
	case message.StreamBody:
		values, _ := m.Stream() // likewise
		body = []byte(message.NestedText(values))
		name += ".json"
	default:
		name += ".bin"
	}
	h := p.writer.Header()
	h.Set("Content-Type", "application/octet-stream")
	h.Set("Content-Disposition", mime.FormatMediaType("attachment", map[string]string{"filename": name}))
	h.Set("Content-Security-Policy", "default-src 'none'; sandbox")
	http.ServeContent(p.writer, p.request, "", time.Time{}, bytes.NewReader(body))
	return nil
}
