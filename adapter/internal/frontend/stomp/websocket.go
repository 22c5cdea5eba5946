package stomp

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/gobwas/ws"
	"github.com/gobwas/ws/wsutil"

	"github.com/postbag/postbag/adapter/internal/frontend"
)

var subprotocols = []string{"v12.stomp", "v11.stomp", "v10.stomp", "stomp"}

// Origins says which web pages may open a WebSocket. A browser lets any page try, with the network position of its user.
type Origins struct {
	// Allowed are origins such as https://shop.example.com, or * for all.
	Allowed []string
	// IsOwnHost reports whether a name is the broker's, and not another site's that has been pointed here.
	IsOwnHost func(name string) bool
}

// allows takes "" for the origin of a client that is no browser. Some of those give the address that they have dialled.
func (o Origins) allows(origin, host string) bool {
	isListed := slices.ContainsFunc(o.Allowed, func(allowed string) bool {
		return allowed == "*" || strings.EqualFold(strings.TrimSuffix(allowed, "/"), origin)
	})
	if origin == "" || isListed {
		return true
	}
	parsed, err := url.Parse(origin)
	return err == nil && strings.EqualFold(parsed.Host, host) && (net.ParseIP(parsed.Hostname()) != nil || o.IsOwnHost(parsed.Hostname()))
}

// webSocket is the stream of the bytes of a client's messages, which may split and join STOMP's frames in any way.
type webSocket struct {
	client    *frontend.Conn
	userAgent string
	// messages is nil until the first read, and within says that a message has been begun.
	messages *wsutil.Reader
	within   bool
	// ping is the payload of the latest that has yet to be answered, or nil.
	ping atomic.Pointer[[]byte]
}

func upgrade(client *frontend.Conn, origins Origins) (*webSocket, error) {
	w := &webSocket{client: client}
	var host, origin string
	upgrader := ws.Upgrader{
		Protocol: func(name []byte) bool { return slices.Contains(subprotocols, string(name)) },
		OnHost: func(value []byte) error {
			host = string(value)
			return nil
		},
		OnHeader: func(name, value []byte) error {
			switch strings.ToLower(string(name)) {
			case "origin":
				origin = cmp.Or(string(value), "null")
			case "user-agent":
				w.userAgent = string(value)
			}
			return nil
		},
		OnBeforeUpgrade: func() (ws.HandshakeHeader, error) {
			if origins.allows(origin, host) {
				return nil, nil
			}
			reason := fmt.Sprintf("a page of the origin %.255q may not connect: if it should, add that to stomp_origins", origin)
			return nil, ws.RejectConnectionError(ws.RejectionStatus(http.StatusForbidden), ws.RejectionReason(reason))
		},
	}
	return w, client.Handshake(func(socket io.ReadWriter) (time.Duration, error) {
		_, err := upgrader.Upgrade(struct {
			io.Reader
			io.Writer
		}{io.LimitReader(socket, frontend.MaxLoginFrame), socket})
		return 0, frontend.BeforeGreeting(err)
	})
}

// readFrom returns the stream.
func (w *webSocket) readFrom(socket io.Reader) io.Reader {
	w.messages = &wsutil.Reader{Source: socket, State: ws.StateServerSide, OnIntermediate: w.handleControl}
	return w
}

func (w *webSocket) Read(buf []byte) (n int, err error) {
	for n == 0 && err == nil {
		if !w.within {
			err = w.nextMessage()
			continue
		}
		n, err = w.messages.Read(buf)
		if errors.Is(err, io.EOF) {
			w.within, err = false, nil
		}
	}
	if _, isProtocols := errors.AsType[ws.ProtocolError](err); isProtocols {
		err = malformed("WebSocket: %v", err)
	}
	if errors.Is(err, errWebSocketClosed) {
		err = io.EOF
	}
	return n, err
}

func (w *webSocket) nextMessage() error {
	header, err := w.messages.NextFrame()
	if err != nil {
		return err
	}
	if header.OpCode.IsControl() {
		return w.handleControl(header, w.messages)
	}
	w.within = true
	return nil
}

var errWebSocketClosed = errors.New("the client has closed the WebSocket")

func (w *webSocket) handleControl(header ws.Header, from io.Reader) error {
	payload, err := io.ReadAll(from) // the library has checked that it is short
	switch {
	case err != nil:
		return err
	case header.OpCode == ws.OpClose:
		return errWebSocketClosed
	case header.OpCode == ws.OpPing && w.ping.Swap(&payload) == nil:
		w.client.Post(w.answerPing)
	}
	return nil
}

func (w *webSocket) answerPing() {
	if payload := w.ping.Swap(nil); !w.client.Congested() {
		w.writeControl(ws.NewPongFrame(*payload))
	}
}

func (w *webSocket) close() {
	w.writeControl(ws.NewCloseFrame(ws.NewCloseFrameBody(ws.StatusNormalClosure, "")))
}

func (w *webSocket) writeControl(f ws.Frame) {
	_ = w.client.Outbox.Append(func(buf []byte) ([]byte, error) { // a buffer takes any write
		out := bytes.NewBuffer(buf)
		err := ws.WriteFrame(out, f)
		return out.Bytes(), err
	})
}

// appendMessageHeader begins a message of one frame. A browser closes the socket if a text is not UTF-8.
func appendMessageHeader(buf []byte, length int, isText bool) []byte {
	header := ws.Header{Fin: true, OpCode: ws.OpBinary, Length: int64(length)}
	if isText {
		header.OpCode = ws.OpText
	}
	out := bytes.NewBuffer(buf)
	_ = ws.WriteHeader(out, header) // a buffer takes any write
	return out.Bytes()
}
