package migrate

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"strings"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/htmlindex"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

const maxFileSize = 1 << 20

// Encoding is how a file's text was saved. The zero value is UTF-8.
type Encoding struct {
	name  string
	codec encoding.Encoding
}

// ParseEncoding takes a name such as Shift_JIS, in any letter case.
func ParseEncoding(name string) (Encoding, error) {
	codec, err := htmlindex.Get(name)
	if err != nil {
		return Encoding{}, errors.New("expected an encoding such as UTF-8, Shift_JIS, EUC-JP or ISO-8859-1")
	}
	return Encoding{name, codec}, nil
}

var (
	declaredEncoding = regexp.MustCompile(`^\s*<\?xml\s[^>]*?encoding\s*=\s*["']([^"']*)["']`)
	lineEnds         = strings.NewReplacer("\r\n", "\n", "\r", "\n")
)

func readFile(path string, fallback Encoding) (*node, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	saved, err := io.ReadAll(io.LimitReader(file, maxFileSize+1))
	if err != nil {
		return nil, err
	}
	if len(saved) > maxFileSize {
		return nil, fmt.Errorf("%s: the file is larger than the limit of %d MiB", path, maxFileSize>>20)
	}
	text, err := decodeText(path, saved, fallback)
	if err != nil {
		return nil, err
	}
	return parseFile(path, text)
}

// decodeText gives UTF-8 whose lines end in \n.
func decodeText(path string, saved []byte, enc Encoding) (string, error) {
	if enc.codec == nil {
		enc = Encoding{"UTF-8", unicode.UTF8}
	}
	advice := "name the file's encoding, as in --encoding Shift_JIS"
	if declared := declaredEncoding.FindSubmatch(saved); declared != nil {
		var err error
		enc, err = ParseEncoding(string(declared[1]))
		if err != nil {
			return "", errorAt(path, 1, "the XML declaration names %.64q: %v", declared[1], err)
		}
		if strings.HasPrefix(strings.ToLower(enc.name), "utf-16") {
			return "", errorAt(path, 1, "the XML declaration names %s, and the file was not saved in it", enc.name)
		}
		advice = "correct the encoding in the XML declaration, or remove it and give --encoding"
	}
	decoded, _, err := transform.Bytes(unicode.BOMOverride(enc.codec.NewDecoder()), saved)
	if err != nil {
		return "", fmt.Errorf("%s: %w; %s", path, err, advice)
	}
	if i := bytes.IndexAny(decoded, "\ufffd\x00"); i >= 0 {
		line := 1 + strings.Count(lineEnds.Replace(string(decoded[:i])), "\n")
		if decoded[i] == 0 {
			return "", errorAt(path, line, "there is a NUL byte; for UTF-16 without a byte-order mark, give --encoding UTF-16LE")
		}
		return "", errorAt(path, line, "the text is not valid %s; %s", enc.name, advice)
	}
	return lineEnds.Replace(string(decoded)), nil
}

var (
	commentLines   = regexp.MustCompile(`(?m)^[\s\p{Zs}]*[#!].*$`)
	statementStart = regexp.MustCompile(`^(?i)(\S*[/\\])?hrm[a-z]+(\.exe|\.bat)?[\s\p{Zs}]+[^\s=:]`)
	propertyStart  = regexp.MustCompile(`^([^\s=:,;"]+\s*[=:]|RM[A-Z]\w+\s)`)
	queueCommand   = regexp.MustCompile(`(?im)^\s*(\S*[/\\])?hrmmkque[\s\p{Zs}]`)
)

// parseFile tells the format by the content. Any text is a .properties file to
// Java, so that one needs either its extension or its usual look.
func parseFile(path, text string) (*node, error) {
	file := &node{kind: wholeFile, file: path}
	switch content := strings.TrimSpace(commentLines.ReplaceAllString(text, "")); {
	case strings.TrimSpace(text) == "":
		return nil, fmt.Errorf("%s: the file is empty", path)
	case strings.HasPrefix(content, "<"):
		return file, parseXML(file, text)
	case statementStart.MatchString(content) || queueCommand.MatchString(content):
		return file, parseStatements(file, text)
	case content == "" || propertyStart.MatchString(content) || strings.EqualFold(filepath.Ext(path), ".properties"):
		return file, parseProperties(file, text)
	}
	return nil, fmt.Errorf("%s: the file does not start like XML, Java properties or hrmmkque statements", path)
}

func errorAt(path string, line int, format string, args ...any) error {
	return fmt.Errorf("%s:%d: %s", path, line, fmt.Sprintf(format, args...))
}
