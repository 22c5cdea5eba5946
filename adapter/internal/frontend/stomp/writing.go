package stomp

import (
	"errors"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/postbag/postbag/internal/message"
)

// minSharedBody is the size from which the Outbox refers to a body, and does not copy it.
const minSharedBody = 32 << 10

// head is the command and the headers of a frame for the client.
type head struct {
	data    []byte
	escaper *strings.Replacer
}

// No version can carry a NUL, which would end the frame, and 1.0 has no escapes. It gets those of 1.2 for what would end a header.
var escapers = []*strings.Replacer{
	v10: strings.NewReplacer("\x00", "\uFFFD", "\n", `\n`, "\r", `\r`),
	v11: strings.NewReplacer("\x00", "\uFFFD", "\n", `\n`, `\`, `\\`, ":", `\c`),
	v12: strings.NewReplacer("\x00", "\uFFFD", "\n", `\n`, `\`, `\\`, ":", `\c`, "\r", `\r`),
}

func newHead(command string, v version) *head {
	const usualSize = 256
	h := &head{data: make([]byte, 0, usualSize), escaper: escapers[max(v, v10)]}
	h.data = append(append(h.data, command...), '\n')
	return h
}

func (h *head) add(name, value string) {
	h.data = append(h.data, strings.ReplaceAll(h.escape(name), ":", `\c`)...)
	h.data = append(h.data, ':')
	h.data = append(h.data, h.escape(value)...)
	h.data = append(h.data, '\n')
}

func (h *head) addUnlessEmpty(name, value string) {
	if value != "" {
		h.add(name, value)
	}
}

func (h *head) escape(text string) string {
	return h.escaper.Replace(strings.ToValidUTF8(text, "\uFFFD"))
}

// frameEnd has a line feed, as ActiveMQ's has, for clients that read line by line.
const frameEnd = "\x00\n"

// write queues a frame. The body must not change afterwards.
func (c *conn) write(h *head, body []byte) {
	_ = c.client.Outbox.AppendShared(func(buf []byte) (parts [][]byte, tail []byte, _ error) { // it never fails
		if c.webSocket != nil {
			buf = appendMessageHeader(buf, len(h.data)+1+len(body)+len(frameEnd), utf8.Valid(body))
		}
		buf = append(append(buf, h.data...), '\n')
		if len(body) >= minSharedBody {
			return [][]byte{buf, body}, []byte(frameEnd), nil
		}
		return nil, append(append(buf, body...), frameEnd...), nil
	})
}

// KeepAlive runs on the writing goroutine.
func (c *conn) KeepAlive() {
	c.client.Outbox.AppendUrgent(func(buf []byte) []byte {
		if c.webSocket != nil {
			buf = appendMessageHeader(buf, 1, true)
		}
		return append(buf, '\n')
	})
}

// writeReceipt does nothing for a frame that has asked for none.
func (c *conn) writeReceipt(to *frame) {
	if id, wanted := to.headers["receipt"]; wanted {
		h := newHead("RECEIPT", c.version)
		h.add("receipt-id", id)
		c.write(h, nil)
	}
}

func (c *conn) writeError(to *frame, cause error) {
	text := strings.ReplaceAll(message.CutDetail(cause.Error()), "\x00", "\uFFFD")
	h := newHead("ERROR", c.version)
	h.add("message", text)
	if id, wanted := to.headers["receipt"]; wanted {
		h.add("receipt-id", id)
	}
	if errors.Is(cause, errVersion) {
		h.add("version", strings.Join(versionNames[v10:], ","))
	}
	h.add("content-type", "text/plain")
	h.add("content-length", strconv.Itoa(len(text)))
	c.write(h, []byte(text))
}
