package openwire

import (
	"errors"
	"io"

	"github.com/postbag/postbag/adapter/internal/frontend"
	"github.com/postbag/postbag/internal/openwire"
)

// agreeOnFormat exchanges greetings with the client.
func agreeOnFormat(socket io.ReadWriter) (agreed openwire.WireFormatInfo, err error) {
	own := openwire.WireFormatInfo{Version: openwire.Version, Silence: frontend.DefaultSilence, MaxFrame: openwire.MaxFrame}
	size, err := offer(socket, own)
	if err != nil {
		return agreed, frontend.BeforeGreeting(err)
	}
	greeting, err := openwire.ReadFrame(socket, size)
	if err != nil {
		return agreed, err
	}
	return own.Agree(greeting)
}

// offer sends the broker's greeting, and returns the size of the client's.
func offer(socket io.ReadWriter, own openwire.WireFormatInfo) (size int, err error) {
	greeting, err := openwire.Append(nil, &own, frontend.MaxLoginFrame)
	if err != nil {
		return 0, err
	}
	if _, err := socket.Write(greeting); err != nil {
		return 0, err
	}
	return openwire.ReadSize(socket, frontend.MaxLoginFrame)
}

// Read decodes the next frame.
func (c *conn) Read(r *frontend.Reader) (command openwire.Command, isLogin bool, err error) {
	size, err := openwire.ReadSize(r, r.MaxFrame(openwire.MaxFrame))
	if err != nil {
		return nil, false, err
	}
	if err := r.Reserve(size); err != nil {
		return nil, false, err
	}
	structure, err := c.out.format.ReadFrame(r, size)
	if err != nil {
		return nil, false, err
	}
	command, ok := structure.(openwire.Command)
	if !ok {
		return nil, false, errors.New("a frame holds no command")
	}
	_, isLogin = command.(*openwire.ConnectionInfo)
	return command, isLogin, nil
}

// frameWriter encodes commands into a connection's outbox. Any goroutine may use it.
type frameWriter struct {
	outbox *frontend.Outbox
	format openwire.Format
	// maxFrame is the largest that the client can read.
	maxFrame int
}

// send queues a frame, unless the client could not read it.
func (w frameWriter) send(command openwire.Command) error {
	return w.outbox.AppendShared(func(buf []byte) ([][]byte, []byte, error) { return w.format.AppendShared(buf, command, w.maxFrame) })
}

// sendUrgent is for a small frame that does not depend on those before it.
func (w frameWriter) sendUrgent(command openwire.Command) {
	w.outbox.AppendUrgent(func(buf []byte) []byte {
		buf, _ = w.format.Append(buf, command, w.maxFrame) // it cannot be too large
		return buf
	})
}
