package integration

import (
	"bufio"
	"io"
	"net"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/postbag/postbag/adapter"
)

func withStomp(config adapter.Config) adapter.Config {
	config.Stomp, config.StompWebSocket = freeAddress(), freeAddress()
	return config
}

// stomper writes STOMP's frames as text, and leaves the escapes of those that it reads as they are.
type stomper struct {
	testing.TB
	net.Conn
	in *bufio.Reader
	// early holds the messages that came before a receipt.
	early []stompFrame
}

type stompFrame struct {
	command string
	headers map[string]string
	body    string
}

func (r *rig) dialStomp() *stomper {
	return r.stompOn(must(net.Dial("tcp", r.config.Stomp))(r))
}

func (r *rig) stompOn(socket net.Conn) *stomper {
	r.Cleanup(func() { socket.Close() })
	ok(r, socket.SetDeadline(time.Now().Add(waitLimit)))
	return &stomper{TB: r, Conn: socket, in: bufio.NewReader(socket)}
}

// stomp connects with version 1.2 as root, unless the headers say otherwise.
func (r *rig) stomp(headers ...string) *stomper { return r.dialStomp().connect(headers...) }

func (s *stomper) connect(headers ...string) *stomper {
	s.Helper()
	s.write("CONNECT", "", append(headers, "accept-version:1.2", "login:"+root, "passcode:"+passwordOf(root))...)
	s.expect("CONNECTED")
	return s
}

func frameText(command, body string, headers ...string) string {
	return strings.Join(append([]string{command}, headers...), "\n") + "\n\n" + body + "\x00"
}

func (s *stomper) write(command, body string, headers ...string) {
	s.Helper()
	must(io.WriteString(s, frameText(command, body, headers...)))(s)
}

func (s *stomper) read() (f stompFrame) {
	s.Helper()
	line := func() string { return strings.TrimSuffix(must(s.in.ReadString('\n'))(s), "\n") }
	for f.command == "" {
		f.command = line()
	}
	f.headers = map[string]string{}
	for header := line(); header != ""; header = line() {
		name, value, _ := strings.Cut(header, ":")
		if _, isRepeat := f.headers[name]; isRepeat {
			s.Fatalf("the header %s is repeated", name)
		}
		f.headers[name] = value
	}
	length, _ := strconv.Atoi(f.headers["content-length"])
	counted := make([]byte, length)
	must(io.ReadFull(s.in, counted))(s)
	f.body = string(counted) + strings.TrimSuffix(must(s.in.ReadString(0))(s), "\x00")
	return f
}

func (s *stomper) expect(command string) stompFrame {
	s.Helper()
	f := s.read()
	for ; f.command == "MESSAGE" && command != "MESSAGE"; f = s.read() {
		s.early = append(s.early, f)
	}
	if f.command != command {
		s.Fatalf("got %+v, want %s", f, command)
	}
	return f
}

// call waits for the frame's receipt.
func (s *stomper) call(command, body string, headers ...string) {
	s.Helper()
	s.write(command, body, append(headers, "receipt:r")...)
	s.expect("RECEIPT")
}

func (s *stomper) subscribe(destination, mode string, headers ...string) *stomper {
	s.Helper()
	s.call("SUBSCRIBE", "", append(headers, "id:1", "destination:"+destination, "ack:"+mode)...)
	return s
}

func (s *stomper) message(body string) (f stompFrame) {
	s.Helper()
	if len(s.early) > 0 {
		f, s.early = s.early[0], s.early[1:]
	} else {
		f = s.expect("MESSAGE")
	}
	equal(s, "the body", f.body, body)
	return f
}

// expectNone counts on a message that is ready being sent before a later receipt.
func (s *stomper) expectNone() {
	s.Helper()
	s.call("BEGIN", "", "transaction:probe")
	s.call("ABORT", "", "transaction:probe")
	equal(s, "the messages", s.early, nil)
}

// expectError also checks that it is the last frame.
func (s *stomper) expectError(mention string) stompFrame {
	s.Helper()
	f := s.expect("ERROR")
	if !strings.Contains(f.body, mention) || f.headers["message"] == "" {
		s.Fatalf("got %+v, want %q in it", f, mention)
	}
	s.expectEnd()
	return f
}

func (s *stomper) expectEnd() {
	s.Helper()
	equal(s, "the rest", strings.TrimSpace(string(must(io.ReadAll(s.in))(s))), "")
}

func (f stompFrame) ack() string { return "id:" + f.headers["ack"] }
