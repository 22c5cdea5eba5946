package stomp

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"strings"
	"testing"
	"testing/iotest"
	"unicode/utf8"
)

// counting records the most that a frame has asked for.
type counting struct{ held int }

func (*counting) MaxFrame(limit int) int { return limit }

func (c *counting) Hold(bytes int) error {
	c.held = max(c.held, bytes)
	return nil
}

func parserOf(in io.Reader, v version) *parser {
	return &parser{in: bufio.NewReader(in), limits: new(counting), version: v}
}

func (f frame) describe() string {
	if f.err != nil {
		return f.err.Error()
	}
	return fmt.Sprintf("%s %q %q", f.command, map[string]string(f.headers), f.body)
}

func TestEachVersionsLinesAndEscapes(t *testing.T) {
	for _, c := range []struct {
		version     version
		input, want string
	}{
		{v12, "\n\r\n\nSEND\r\na:1\r\n\r\nx\x00", `SEND map["a":"1"] "x"`},
		{v12, "SEND\na:first\na:second\nb: x:y \n\n\x00", `SEND map["a":"first" "b":" x:y "] ""`},
		{v12, "SEND\n" + `a\cb:\r\n\c\\n` + "\n\n\x00", `SEND map["a:b":"\r\n:\\n"] ""`},
		{v12, "SEND\ncontent-length:3\n\na\x00b\x00", `SEND map["content-length":"3"] "a\x00b"`},
		{v12, "SEND\n" + `a:\t` + "\n\n\x00", `an escape that STOMP 1.2 does not define`},
		{v12, "SEND\n" + `a:x\` + "\n\n\x00", `an escape`},
		{v11, "SEND\n" + `a:\r` + "\n\n\x00", `an escape that STOMP 1.1 does not define`},
		{v11, "SEND\na:1\r\n\n\x00", `SEND map["a":"1\r"] ""`},
		{v11, "SEND\r\na:1\r\n\r\n\x00", `SEND map["a":"1"] ""`},
		{v10, "SEND\n" + `a: c:\new ` + "\r\n\n\x00", `SEND map["a":"c:\\new"] ""`},
		{0, "STOMP\naccept-version:1.2\n" + `passcode: a\c` + "\r\n\n\x00", `STOMP map["accept-version":"1.2" "passcode":" a\\c"] ""`},
		{0, "CONNECT\nlogin: old\n\n\x00", `CONNECT map["login":"old"] ""`},
		{v12, "send\n\n\x00", `"send" is not a STOMP command`},
		{v12, strings.Repeat("x", 100), `is not a line with a STOMP command`},
		{v12, "SEND\nno colon\n\n\x00", `is not NAME:VALUE`},
		{v12, "SEND\na:\xff\n\n\x00", `not valid UTF-8`},
		{v12, "SEND\na:1\n\x00", `the blank line after the headers is missing`},
		{v12, "SEND\ncontent-length:1\n\nab\x00", `no NUL follows`},
		{v12, "SEND\ncontent-length:-1\n\n\x00", `not a number of bytes`},
		{v12, "SEND\ncontent-length:99999999999\n\n", `the limit is 31457280 bytes`},
		{v12, "SEND\n" + strings.Repeat("a:\n", maxHeaders+1), `more than 10000 headers`},
		{v12, "SEND\na:" + strings.Repeat("x", maxHead), `headers are larger than the limit`},
		{v12, "SEND\n\nunfinished", `the input ends within a SEND frame`},
	} {
		for _, in := range []io.Reader{strings.NewReader(c.input), iotest.OneByteReader(strings.NewReader(c.input))} {
			if got := parserOf(in, c.version).next().describe(); !strings.Contains(got, c.want) {
				t.Errorf("%.60q in version %d gives %.200s, want %s", c.input, c.version, got, c.want)
			}
		}
	}
}

func TestNothingIsAllocatedForWhatAFrameClaims(t *testing.T) {
	p := parserOf(strings.NewReader("SEND\ncontent-length:30000000\n\nfew"), v12)
	if f, held := p.next(), p.limits.(*counting).held; f.err == nil || held > 100 {
		t.Errorf("it took %d bytes, and gave %v", held, f.err)
	}
}

func FuzzParser(f *testing.F) {
	f.Add("CONNECT\naccept-version:1.2\n\n\x00\nSEND\r\ndestination:/queue/a\r\nk\\c:v\\n\r\ncontent-length:2\r\n\r\n\x00x\x00")
	f.Add("STOMP\n\n\x00SUBSCRIBE\ndestination: a\n\n\x00ACK\nid:1\nid:2\n\nbody\x00")
	f.Fuzz(func(t *testing.T, input string) {
		whole, dribbled := parserOf(strings.NewReader(input), 0), parserOf(iotest.OneByteReader(strings.NewReader(input)), 0)
		for {
			got, again := whole.next(), dribbled.next()
			if got.describe() != again.describe() {
				t.Fatalf("%s, but byte by byte %s", got.describe(), again.describe())
			}
			if held := whole.limits.(*counting).held; held > 2*len(input) {
				t.Fatalf("%d bytes of input took %d", len(input), held)
			}
			if got.err != nil {
				return
			}
		}
	})
}

// FuzzHeader shows that a header's text never becomes another header or frame.
func FuzzHeader(f *testing.F) {
	f.Add("a:b\nc", "x\n\n\x00SEND\ny:z\r")
	f.Add(`a\`, `\c\`)
	f.Fuzz(func(t *testing.T, name, value string) {
		for _, v := range []version{v10, v11, v12} {
			h := newHead("SEND", v)
			h.add("n"+name, value)
			p := parserOf(bytes.NewReader(append(h.data, "\n\x00"...)), v)
			got := p.next()
			if got.err != nil || len(got.headers) != 1 || len(got.body) > 0 || !errors.Is(p.next().err, io.EOF) {
				t.Fatalf("version %v wrote %q, which reads as %s", v, h.data, got.describe())
			}
			isCarried := v != v10 && utf8.ValidString(name) && utf8.ValidString(value) && !strings.Contains(name+value, "\x00")
			if isCarried && got.headers["n"+name] != value {
				t.Fatalf("version %v wrote %q, which reads as %s", v, h.data, got.describe())
			}
		}
	})
}
