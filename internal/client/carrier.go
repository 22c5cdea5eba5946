package client

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"net"

	"github.com/nats-io/nats.go"

	"github.com/postbag/postbag/internal/fault"
	"github.com/postbag/postbag/internal/wire"
)

var (
	errSocketClosed = errors.New("the broker's socket has closed")
	errNotServing   = fault.New(fault.Unavailable, "the server answers, but no Postbag broker is serving behind it: it may be a standby, or recovering")
)

// carrier takes a transport's frames to the broker, and brings the broker's.
type carrier interface {
	// encode returns a stream's next frame for send. It is valid until the next call.
	encode(*wire.Stream) []byte
	// send never waits for the broker.
	send(frame []byte) error
	// receive passes frames to the transport until that ends.
	receive(*transport)
}

// direct is a socket with the broker at its other end.
type direct struct {
	socket net.Conn
	frame  []byte
}

func (d *direct) encode(s *wire.Stream) []byte {
	d.frame = wire.AppendWithLength(d.frame[:0], s.AppendFrame)
	return d.frame
}

func (d *direct) send(frame []byte) error {
	_, err := d.socket.Write(frame)
	return err
}

func (d *direct) receive(t *transport) {
	reader := bufio.NewReader(d.socket)
	receive := func(frame wire.Frame) error {
		t.receive(frame)
		return nil
	}
	for t.ctx.Err() == nil {
		err := wire.ReadFrame(reader, receive)
		if errors.Is(err, io.EOF) {
			t.end(errSocketClosed)
		} else if err != nil {
			t.end(fmt.Errorf("%w: %v", errSocketClosed, err)) //nolint:errorlint // a malformed frame is no refusal
		}
	}
}

// subjects is a NATS connection, with the broker somewhere behind it.
type subjects struct {
	conn   *nats.Conn
	outbox string
	// reply is set for the first frame, so that the server says at once when nobody is listening.
	reply string
	frame []byte
}

func (t *transport) subscribe(dialer nats.CustomDialer) (carrier, error) {
	conn, err := t.connectNATS(dialer)
	if err != nil {
		return nil, err
	}
	address := wire.NewAddress(t.conn.options.User)
	s := &subjects{conn: conn, outbox: wire.ToBroker + address, reply: wire.ToClient + address}
	_, err = conn.Subscribe(s.reply, func(m *nats.Msg) {
		frame, err := wire.DecodeFrame(m.Data)
		switch {
		case m.Header.Get("Status") == "503":
			t.end(errNotServing)
		case err != nil:
			t.end(err)
		default:
			t.receive(frame)
		}
	})
	if err != nil {
		t.end(err)
		conn.Close()
		return nil, err
	}
	return s, nil
}

func (s *subjects) encode(stream *wire.Stream) []byte {
	s.frame = stream.AppendFrame(s.frame[:0])
	return s.frame
}

func (s *subjects) send(frame []byte) error {
	m := &nats.Msg{Subject: s.outbox, Reply: s.reply, Data: frame}
	s.reply = ""
	return s.conn.PublishMsg(m)
}

// receive leaves the work to the subscription.
func (s *subjects) receive(t *transport) {
	<-t.ctx.Done()
	s.conn.Close()
}
