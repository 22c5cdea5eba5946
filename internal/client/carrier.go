package client

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"net"
	"time"

	"github.com/postbag/postbag/internal/wire"
)

var (
	errSocketClosed = errors.New("the broker's socket has closed")
	// With TLS 1.3, a client hears that its certificate is refused only when it first reads.
	errTLSRefused = errors.New("the broker refused the TLS connection")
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
	reader := bufio.NewReader(listeningReader{d.socket, t})
	receive := func(frame wire.Frame) error {
		t.receive(frame)
		return nil
	}
	for t.ctx.Err() == nil {
		err := wire.ReadFrame(reader, receive)
		switch {
		case err == nil:
		case errors.Is(err, io.EOF):
			t.end(errSocketClosed)
		case isTLSAlert(err):
			t.end(fmt.Errorf("%w: %w", errTLSRefused, err))
		default:
			t.end(fmt.Errorf("%w: %v", errSocketClosed, err)) //nolint:errorlint // a malformed frame is no refusal
		}
	}
}

// listeningReader takes any bytes as a sign of life. On a slow line, a frame can take longer than the lease.
type listeningReader struct {
	socket    net.Conn
	transport *transport
}

func (r listeningReader) Read(buf []byte) (int, error) {
	n, err := r.socket.Read(buf)
	t := r.transport
	t.conn.mu.Lock()
	defer t.conn.mu.Unlock()
	if n > 0 {
		t.heard = time.Now()
	}
	return n, err
}

func isTLSAlert(err error) bool {
	failed, isOfSocket := errors.AsType[*net.OpError](err)
	return isOfSocket && failed.Op == "remote error"
}
