//go:build java

package integration

import (
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
)

// stompLibrary is a real client, behind one of the programs in the directory stomp.
type stompLibrary struct {
	name      string
	command   []string
	webSocket bool
}

// The first two are Debian's, so it is Debian's interpreters that find them.
var stompLibraries = []stompLibrary{
	{"python", []string{"/usr/bin/python3", "stomp/client.py"}, false},
	{"ruby", []string{"/usr/bin/ruby", "stomp/client.rb"}, false},
	{"node", []string{"node", "stomp/client.js"}, true},
}

// installNodeModules returns the variable by which node finds them.
func installNodeModules(t *testing.T) string {
	dir := t.TempDir()
	for _, name := range []string{"package.json", "package-lock.json"} {
		ok(t, os.WriteFile(filepath.Join(dir, name), must(os.ReadFile("../examples/stomp/"+name))(t), 0o600))
	}
	if output, err := exec.Command("npm", "ci", "--prefix", dir, "--ignore-scripts", "--no-audit", "--no-fund").CombinedOutput(); err != nil {
		t.Fatalf("npm: %v\n%s", err, output)
	}
	return "NODE_PATH=" + filepath.Join(dir, "node_modules")
}

// stompSite is one library and one broker, and the names that a case has to itself.
type stompSite struct {
	*testing.T
	library           stompLibrary
	address, nodePath string
	isPostbag         bool
	crash             func()
}

func (s *stompSite) named(kind string) string {
	return "/" + kind + "/" + strings.ReplaceAll(s.Name(), "/", "_")
}

// libraryFrame is a call of the library, or what it has received.
type libraryFrame struct {
	Command string            `json:"command"`
	Headers map[string]string `json:"headers"`
	Body    []byte            `json:"body"`
	// Bytes has a SEND give its content-length, and Message has the headers of the one that an ACK or a NACK is for.
	Bytes   bool              `json:"bytes"`
	Message map[string]string `json:"message,omitempty"`
}

// libraryClient is one connection, in a process of its own.
type libraryClient struct {
	*stompSite
	process  *process
	messages []libraryFrame
	receipts int
}

// pairs takes names and values in turn. A later value replaces an earlier one.
func pairs(namesAndValues ...string) map[string]string {
	all := map[string]string{}
	for pair := range slices.Chunk(namesAndValues, 2) {
		all[pair[0]] = pair[1]
	}
	return all
}

func (s *stompSite) dial(headers ...string) *libraryClient {
	cmd, log := exec.Command(s.library.command[0], s.library.command[1], s.address), new(logBuffer)
	cmd.Env = append(os.Environ(), s.nodePath)
	s.Cleanup(func() {
		if s.Failed() {
			s.Log(log.String())
		}
	})
	c := &libraryClient{stompSite: s, process: startProcess(s, log, cmd)}
	c.tell(libraryFrame{Command: "CONNECT", Headers: pairs(append([]string{"accept-version", "1.2", "login", root, "passcode", passwordOf(root)}, headers...)...)})
	return c
}

func (s *stompSite) connect(headers ...string) *libraryClient {
	s.Helper()
	c := s.dial(headers...)
	c.expect("CONNECTED")
	return c
}

func (c *libraryClient) tell(f libraryFrame) { ok(c, json.NewEncoder(c.process.stdin).Encode(f)) }

// expect puts aside the messages that come first.
func (c *libraryClient) expect(command string) libraryFrame {
	c.Helper()
	for {
		var f libraryFrame
		line := await(c, c.process.lines, command)
		if err := json.Unmarshal([]byte(line), &f); err != nil || (f.Command != command && f.Command != "MESSAGE") {
			c.Fatalf("got %.500s, want %s: %.500s", line, command, f.Body)
		}
		if f.Command == command {
			return f
		}
		c.messages = append(c.messages, f)
	}
}

// call waits for the receipt.
func (c *libraryClient) call(f libraryFrame) {
	c.Helper()
	c.receipts++
	f.Headers["receipt"] = strconv.Itoa(c.receipts)
	c.tell(f)
	equal(c, "the receipt", c.expect("RECEIPT").Headers["receipt-id"], f.Headers["receipt"])
}

// send asks for persistence, which is not ActiveMQ's default.
func (c *libraryClient) send(to, text string, headers ...string) {
	c.Helper()
	c.call(libraryFrame{Command: "SEND", Headers: pairs(append([]string{"destination", to, "persistent", "true"}, headers...)...), Body: []byte(text)})
}

func (c *libraryClient) subscribe(to, mode string, headers ...string) *libraryClient {
	c.Helper()
	c.call(libraryFrame{Command: "SUBSCRIBE", Headers: pairs(append([]string{"destination", to, "id", "s", "ack", mode}, headers...)...)})
	return c
}

func (c *libraryClient) settle(command string, m libraryFrame, headers ...string) {
	c.Helper()
	c.call(libraryFrame{Command: command, Headers: pairs(headers...), Message: m.Headers})
}

// transact asks for no receipt, since not every library can.
func (c *libraryClient) transact(command string) {
	c.tell(libraryFrame{Command: command, Headers: pairs("transaction", "t")})
}

func (c *libraryClient) disconnect() {
	c.Helper()
	c.call(libraryFrame{Command: "DISCONNECT", Headers: pairs()})
}

func (c *libraryClient) next() (m libraryFrame) {
	c.Helper()
	if len(c.messages) == 0 {
		return c.expect("MESSAGE")
	}
	m, c.messages = c.messages[0], c.messages[1:]
	return m
}

// receive returns the last of the messages.
func (c *libraryClient) receive(texts ...string) (last libraryFrame) {
	c.Helper()
	for _, text := range texts {
		last = c.next()
		equal(c, "the message", string(last.Body), text)
	}
	return last
}

// expectLeft checks all that a queue holds, by sending one more behind it.
func (s *stompSite) expectLeft(queue string, texts ...string) {
	s.Helper()
	c := s.connect().subscribe(queue, "auto")
	c.receive(texts...)
	c.send(queue, "the end")
	c.receive("the end")
	c.disconnect()
}
