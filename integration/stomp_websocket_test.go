package integration

import (
	"bytes"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/gobwas/ws"
	"github.com/gobwas/ws/wsutil"

	"github.com/postbag/postbag/adapter"
)

func (r *rig) dialWebSocket(origin string) (net.Conn, ws.Handshake, error) {
	dialer := ws.Dialer{Protocols: []string{"mqtt", "v12.stomp"}}
	if origin != "" {
		dialer.Header = ws.HandshakeHeaderHTTP{"Origin": {origin}}
	}
	socket, _, agreed, err := dialer.Dial(r.ctx, "ws://"+r.config.StompWebSocket+"/any/path")
	if err == nil {
		r.Cleanup(func() { socket.Close() })
		ok(r, socket.SetDeadline(time.Now().Add(waitLimit)))
	}
	return socket, agreed, err
}

func TestOnlyAnAllowedPageOpensTheWebSocket(t *testing.T) {
	r := stompRig(t, adapter.Config{StompOrigins: []string{"https://shop.example.com/"}})
	for origin, allowed := range map[string]bool{
		"": true, "https://SHOP.example.com": true, "http://" + r.config.StompWebSocket: true,
		"https://other.example.com": false, "http://shop.example.com": false, "null": false, "http://127.0.0.1:1": false,
	} {
		_, _, err := r.dialWebSocket(origin)
		if status, _ := errors.AsType[ws.StatusError](err); (err == nil) != allowed || (!allowed && status != http.StatusForbidden) {
			t.Errorf("the origin %q gives %v", origin, err)
		}
	}
	// Another site's name that has been pointed here.
	request := must(http.NewRequestWithContext(r.ctx, http.MethodGet, "http://"+r.config.StompWebSocket, nil))(t)
	request.Host = "other.example.com:61614"
	request.Header = http.Header{
		"Origin": {"http://" + request.Host}, "Upgrade": {"websocket"}, "Connection": {"Upgrade"},
		"Sec-Websocket-Version": {"13"}, "Sec-Websocket-Key": {strings.Repeat("A", 22) + "=="},
	}
	response, err := http.DefaultClient.Do(request)
	ok(t, err)
	defer response.Body.Close()
	equal(t, "the status", response.StatusCode, http.StatusForbidden)
}

func TestWebSocketMessagesMaySplitAndJoinStompsFrames(t *testing.T) {
	r := stompRig(t, adapter.Config{})
	socket, agreed, err := r.dialWebSocket("")
	ok(t, err)
	equal(t, "the subprotocol", agreed.Protocol, "v12.stomp")
	expect := func(op ws.OpCode, start, end string) {
		t.Helper()
		m := must(wsutil.ReadServerMessage(socket, nil))(t)[0]
		if m.OpCode != op || !bytes.HasPrefix(m.Payload, []byte(start)) || !bytes.HasSuffix(m.Payload, []byte(end)) {
			t.Fatalf("got a message of the kind %d with %.200q", m.OpCode, m.Payload)
		}
	}
	large := strings.Repeat("\xff", 100<<10)
	input := frameText("CONNECT", "", "accept-version:1.2") + frameText("SUBSCRIBE", "", "id:1", stompOrders) +
		frameText("SEND", "text", stompOrders) + frameText("SEND", large, stompOrders, fmt.Sprint("content-length:", len(large)))
	for _, f := range []ws.Frame{
		ws.NewFrame(ws.OpText, false, []byte(input[:5])), ws.NewPingFrame([]byte("within")), ws.NewFrame(ws.OpContinuation, true, []byte(input[5:10])),
	} {
		ok(t, ws.WriteFrame(socket, ws.MaskFrame(f)))
	}
	expect(ws.OpPong, "within", "")
	ok(t, wsutil.WriteClientBinary(socket, []byte(input[10:])))
	expect(ws.OpText, "CONNECTED\n", "\x00\n")
	expect(ws.OpText, "MESSAGE\n", "\n\ntext\x00\n")
	expect(ws.OpBinary, "MESSAGE\n", large+"\x00\n")
	ok(t, ws.WriteFrame(socket, ws.NewTextFrame([]byte("not masked"))))
	expect(ws.OpText, "ERROR\n", "\x00\n")
	expect(ws.OpClose, "", "")
}

func TestBothStompListenersUseTheBrokersTLS(t *testing.T) {
	files := selfSigned(t)
	r := parallelRig(t, inProcess, withStomp(adapter.Config{TLS: files}))
	own, none := clientTLS(t, files, true), clientTLS(t, files, false)
	secure := r.stompOn(must(tls.Dial("tcp", r.config.Stomp, own))(t)).connect()
	secure.call("SEND", "secure", stompOrders)
	secure.subscribe("/queue/orders", "auto").message("secure")
	for name, s := range map[string]*stomper{"without TLS": r.dialStomp(), "without a certificate": r.stompOn(must(tls.Dial("tcp", r.config.Stomp, none))(t))} {
		s.write("CONNECT", "")
		if answer, _ := io.ReadAll(s.in); bytes.Contains(answer, []byte("CONNECTED")) {
			t.Errorf("a client %s is admitted", name)
		}
	}
	for _, c := range []struct {
		scheme   string
		config   *tls.Config
		admitted bool
	}{{"wss", own, true}, {"wss", none, false}, {"ws", nil, false}} {
		socket, _, _, err := ws.Dialer{TLSConfig: c.config}.Dial(r.ctx, c.scheme+"://"+r.config.StompWebSocket)
		equal(t, fmt.Sprintf("%s is admitted (%v)", c.scheme, err), err == nil, c.admitted)
		if err == nil {
			ok(t, wsutil.WriteClientText(socket, []byte(frameText("CONNECT", ""))))
			equal(t, "it is greeted", bytes.HasPrefix(must(wsutil.ReadServerText(socket))(t), []byte("CONNECTED")), true)
			socket.Close()
		}
	}
}
