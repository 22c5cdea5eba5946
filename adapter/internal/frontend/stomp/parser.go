package stomp

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"strings"
	"unicode/utf8"

	"github.com/postbag/postbag/internal/message"
)

const (
	// maxHead bounds a frame's command and headers. Escapes may double the properties.
	maxHead    = 2*message.MaxProperties + 64<<10
	maxHeaders = 10_000
	// maxCommand has room for the longest, and some spaces.
	maxCommand = 64
)

// limiter is what a parser needs of a frontend.Reader.
type limiter interface {
	MaxFrame(protocolLimit int) int
	Hold(bytes int) error
}

// parser reads a client's frames. It allocates only for bytes that have arrived.
type parser struct {
	in      *bufio.Reader
	limits  limiter
	version version
	// line is the buffer of the current one, and headBytes counts the frame's lines so far.
	line      []byte
	headBytes int
}

// errMalformed marks the errors that a client is told of.
var errMalformed = errors.New("malformed frame")

func malformed(format string, args ...any) error {
	return fmt.Errorf("%w: "+format, append([]any{errMalformed}, args...)...)
}

// next returns a frame, which has the error if there is one.
func (p *parser) next() (f frame) {
	var hasCR bool
	f.command, hasCR, f.err = p.readCommand()
	if f.err != nil {
		return f
	}
	f.headers = headers{}
	// Only in 1.1 can a value end with a carriage return, unless the client plainly ends every line so.
	f.err = p.readHeaders(f.headers, hasCR || p.version != v11)
	if f.err == nil {
		f.body, f.err = p.readBody(f.headers)
	}
	if errors.Is(f.err, io.EOF) {
		f.err = malformed("the input ends within a %s frame", f.command)
	}
	if f.err == nil && p.version == 0 && f.isConnect() {
		p.agreeOnVersion(f.headers)
	}
	return f
}

func (p *parser) agreeOnVersion(connect headers) {
	p.version = highestOf(connect)
	if p.version == v10 {
		for name, value := range connect {
			connect[name] = strings.TrimSpace(value)
		}
	}
}

var commands = []string{"SEND", "ACK", "NACK", "SUBSCRIBE", "UNSUBSCRIBE", "BEGIN", "COMMIT", "ABORT", "CONNECT", "STOMP", "DISCONNECT"}

// readCommand passes over blank lines, which are heart-beats.
func (p *parser) readCommand() (command string, hasCR bool, err error) {
	line := p.line[:0]
	for {
		b, err := p.in.ReadByte()
		switch {
		case err != nil:
			return "", false, err
		case b == '\n' && len(bytes.TrimSpace(line)) == 0:
			line = line[:0]
		case b == '\n':
			p.line, p.headBytes = line, len(line)
			command, err = commandOf(bytes.TrimSpace(line))
			return command, line[len(line)-1] == '\r', err
		case b == 0 || len(line) == maxCommand:
			return "", false, malformed("%q is not a line with a STOMP command", append(line, b))
		default:
			line = append(line, b)
		}
	}
}

func commandOf(word []byte) (string, error) {
	for _, command := range commands {
		if string(word) == command {
			return command, nil
		}
	}
	return "", malformed("%q is not a STOMP command", word)
}

func (p *parser) readHeaders(into headers, cutsCR bool) error {
	for count := 0; ; count++ {
		line, err := p.readLine()
		if cutsCR || len(line) == 1 {
			line = bytes.TrimSuffix(line, []byte("\r"))
		}
		switch {
		case err != nil || len(line) == 0:
			return err
		case count == maxHeaders:
			return malformed("it has more than %d headers", maxHeaders)
		}
		name, value, err := p.splitHeader(line)
		if err != nil {
			return err
		}
		if _, isRepeat := into[name]; !isRepeat {
			into[name] = value
		}
	}
}

// readLine does not wait for a line's end once it has met a frame's.
func (p *parser) readLine() ([]byte, error) {
	const keptLine = 4 << 10
	if cap(p.line) > keptLine {
		p.line = nil
	}
	p.line = p.line[:0]
	limit := p.limits.MaxFrame(maxHead)
	for {
		part, ended, err := p.readUpTo('\n')
		p.headBytes += len(part) + 1
		switch {
		case err != nil:
			return nil, err
		case bytes.IndexByte(part, 0) >= 0:
			return nil, malformed("a header has a NUL byte, or the blank line after the headers is missing")
		case p.headBytes > limit:
			return nil, malformed("its headers are larger than the limit of %d KiB", limit>>10)
		}
		if err := p.limits.Hold(p.headBytes); err != nil {
			return nil, err
		}
		p.line = append(p.line, part...)
		if ended {
			return p.line, nil
		}
	}
}

// readUpTo takes what has arrived, at least one byte, and stops at a delimiter, which it drops. The result is valid until the next read.
func (p *parser) readUpTo(delimiter byte) (part []byte, ended bool, err error) {
	if _, err := p.in.Peek(1); err != nil {
		return nil, false, err
	}
	arrived, _ := p.in.Peek(p.in.Buffered())
	part, rest, ended := bytes.Cut(arrived, []byte{delimiter})
	_, err = p.in.Discard(len(arrived) - len(rest))
	return part, ended, err
}

// splitHeader quotes no part of a line from before the login, which may be a password.
func (p *parser) splitHeader(line []byte) (name, value string, err error) {
	name, value, hasColon := strings.Cut(string(line), ":")
	switch {
	case !utf8.Valid(line):
		return "", "", malformed("a header is not valid UTF-8")
	case (!hasColon || name == "") && p.version == 0:
		return "", "", malformed("a header is not NAME:VALUE")
	case !hasColon || name == "":
		return "", "", malformed("the header %.64q is not NAME:VALUE", line)
	case p.version == 0:
		return name, value, nil
	case p.version == v10:
		return strings.TrimSpace(name), strings.TrimSpace(value), nil
	}
	name, err = p.unescape(name)
	if err != nil {
		return "", "", err
	}
	value, err = p.unescape(value)
	return name, value, err
}

var escapes = map[byte]byte{'n': '\n', 'c': ':', '\\': '\\', 'r': '\r'}

func (p *parser) unescape(text string) (string, error) {
	if !strings.Contains(text, `\`) {
		return text, nil
	}
	plain := make([]byte, 0, len(text))
	for rest := text; ; {
		before, after, found := strings.Cut(rest, `\`)
		plain = append(plain, before...)
		if !found {
			return string(plain), nil
		}
		if after == "" || escapes[after[0]] == 0 || (after[0] == 'r' && p.version == v11) {
			return "", malformed(`%.64q has an escape that STOMP %v does not define: write \\ for a backslash`, text, p.version)
		}
		plain = append(plain, escapes[after[0]])
		rest = after[1:]
	}
}

func (p *parser) readBody(h headers) (body []byte, err error) {
	limit := p.limits.MaxFrame(message.MaxBody)
	_, hasLength := h["content-length"]
	length, err := h.number("content-length", 0)
	switch {
	case err != nil || length < 0:
		return nil, malformed("its content-length is %.64q, which is not a number of bytes", h["content-length"])
	case length > int64(limit):
		return nil, malformed("its content-length is %d, and the limit is %d bytes", length, limit)
	case hasLength:
		return p.readCounted(int(length))
	}
	for {
		part, ended, err := p.readUpTo(0)
		if err != nil {
			return nil, err
		}
		if len(body)+len(part) > limit {
			return nil, malformed("its body is larger than the limit of %d bytes", limit)
		}
		body, err = p.grow(body, len(part), limit)
		if err != nil {
			return nil, err
		}
		body = append(body, part...)
		if ended {
			return body, nil
		}
	}
}

func (p *parser) readCounted(length int) (body []byte, err error) {
	for len(body) < length {
		if _, err := p.in.Peek(1); err != nil {
			return nil, err
		}
		body, err = p.grow(body, min(p.in.Buffered(), length-len(body)), length)
		if err != nil {
			return nil, err
		}
		n, _ := p.in.Read(body[len(body):min(cap(body), length)]) // some is buffered
		body = body[:len(body)+n]
	}
	end, err := p.in.ReadByte()
	if err == nil && end != 0 {
		err = malformed("no NUL follows the %d bytes of its content-length, which counts bytes and not characters", length)
	}
	return body, err
}

// grow makes room for more bytes, and at most doubles the buffer.
func (p *parser) grow(body []byte, more, limit int) ([]byte, error) {
	if len(body)+more <= cap(body) {
		return body, nil
	}
	size := min(max(2*cap(body), len(body)+more), limit)
	if err := p.limits.Hold(p.headBytes + size); err != nil {
		return nil, err
	}
	return append(make([]byte, 0, size), body...), nil
}
