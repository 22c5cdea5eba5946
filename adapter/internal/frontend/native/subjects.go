package native

import (
	"github.com/nats-io/nats.go"

	"github.com/postbag/postbag/internal/fault"
	"github.com/postbag/postbag/internal/wire"
)

// subjects is the carrier of a transport that goes through NATS.
type subjects struct {
	conn          *nats.Conn
	inbox, outbox string
}

func (srv *Server) subjectsOf(address string) subjects {
	return subjects{srv.conn, wire.ToClient + address, wire.ToBroker + address}
}

// send never uses a client's reply subject, which can be forged. It probes by naming
// the transport's own subject for replies: the server then says at once if the client is gone.
func (s subjects) send(appendFrame func([]byte) []byte, probe bool) {
	var reply string
	if probe {
		reply = s.outbox
	}
	frame := frames.Get().(*[]byte)
	defer frames.Put(frame)
	*frame = appendFrame((*frame)[:0])
	_ = s.conn.PublishMsg(&nats.Msg{Subject: s.inbox, Reply: reply, Data: *frame}) // the client notices a gap
}

func (subjects) end() {}

// receive runs on one goroutine for all clients that go through NATS.
func (srv *Server) receive(m *nats.Msg) {
	if m.Subject == tickSubject {
		srv.countSilence()
		return
	}
	address := wire.Address(m.Subject)
	srv.mu.Lock()
	t := srv.transports[address]
	srv.mu.Unlock()
	if m.Header.Get("Status") == "503" { // nobody heard the last frame to this client
		if t != nil {
			t.lose(errSocketClosed)
		}
		return
	}
	frame, err := wire.DecodeFrame(m.Data)
	switch {
	case err != nil || t != nil:
	case frame.Reset != nil:
		return
	case frame.Opens():
		t, err = srv.open(address, "through NATS", srv.subjectsOf(address))
	default:
		err = fault.New(fault.Unavailable, "the broker does not know this link")
	}
	if err == nil {
		t.silentTicks.Store(0)
		err = t.accept(frame, false)
	}
	switch {
	case err == nil:
	case t != nil:
		t.lose(err)
	default:
		reset(srv.subjectsOf(address), err)
	}
}
