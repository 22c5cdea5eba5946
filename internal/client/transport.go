package client

import (
	"context"
	"errors"
	"net"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/postbag/postbag/internal/fault"
	"github.com/postbag/postbag/internal/wire"
)

const (
	dialTimeout = 2 * time.Second
	// loginTimeout leaves a busy broker the time to check a hashed password.
	loginTimeout = 5 * time.Second
	tickEvery    = wire.Heartbeat / 2
)

var (
	errNotServing = fault.New(fault.Unavailable, "the server answers, but no Postbag broker is serving behind it: it may be a standby, or recovering")
	errSilent     = fault.New(fault.Unavailable, "the broker was silent for %v", wire.Lease)
)

// transport is one socket's worth of a connection.
type transport struct {
	conn *Conn
	// ctx ends, with the cause, when the transport does. That closes the socket.
	ctx    context.Context
	end    context.CancelCauseFunc
	nats   *nats.Conn
	server string
	// reached says that there has been a socket.
	reached       bool
	inbox, outbox string
	wake          chan struct{}

	// The connection's lock guards the rest.
	stream  wire.Stream
	packets [][]byte
	heard   time.Time
	// quiet says that nothing was sent during this tick, and beat that a
	// heartbeat is due.
	quiet, beat bool
}

func (c *Conn) newTransport() *transport {
	address := wire.NewAddress(c.options.User)
	t := &transport{conn: c, inbox: wire.ToClient + address, outbox: wire.ToBroker + address, wake: make(chan struct{}, 1)}
	t.ctx, t.end = context.WithCancelCause(c.ctx)
	return t
}

func (c *Conn) dial(server string) (*transport, error) {
	t := c.newTransport()
	if err := t.connect(server); err != nil {
		return nil, err
	}
	t.heard = time.Now()
	if _, err := t.nats.Subscribe(t.inbox, t.receive); err != nil {
		t.end(err)
		t.nats.Close()
		return nil, err
	}
	return t, nil
}

func (t *transport) connect(server string) (err error) {
	o := &t.conn.options
	options := []nats.Option{
		nats.NoReconnect(), nats.SetCustomDialer(t), nats.SkipHostLookup(),
		nats.Timeout(dialTimeout), nats.UserInfo(o.User, o.Password),
		// The transport gathers its own frames, so each is written at once.
		nats.WriteBufferSize(1), nats.FlusherTimeout(0),
		nats.ErrorHandler(func(_ *nats.Conn, _ *nats.Subscription, err error) { t.end(err) }),
		nats.ClosedHandler(func(*nats.Conn) { t.end(errors.New("the broker's socket has closed")) }),
	}
	if o.Password != "" {
		options = append(options, nats.Timeout(loginTimeout))
	}
	if o.TLS != nil {
		options = append(options, nats.Secure(o.TLS))
	}
	t.server = server
	if o.Through != nil {
		t.nats, err = o.Through(options...)
	} else {
		t.nats, err = nats.Connect(server, options...)
	}
	if errors.Is(err, nats.ErrAuthorization) {
		err = fault.New(fault.Security, "the server refused the user or the password, or its port is not for clients")
		t.end(err)
		return err
	}
	if err == nil {
		return nil
	}
	t.end(err)
	if t.reached && o.InProcess != nil { // its server has stopped in mid-greeting
		return ErrRestarting
	}
	return context.Cause(t.ctx)
}

// Dial implements nats.CustomDialer. Owning the socket lets the transport end even
// while a write to a frozen broker is blocked.
func (t *transport) Dial(network, address string) (socket net.Conn, err error) {
	if inProcess := t.conn.options.InProcess; inProcess == nil {
		socket, err = (&net.Dialer{Timeout: dialTimeout}).DialContext(t.ctx, network, address)
	} else {
		socket, err = inProcess(t.conn.options.User, t.conn.options.Password)
		if err != nil {
			t.end(err) // nats.go would replace the cause with its own
		}
	}
	t.reached = err == nil
	if t.reached {
		context.AfterFunc(t.ctx, func() { socket.Close() })
	}
	return socket, err
}

// write queues a request. The caller holds the lock.
func (t *transport) write(r *wire.Request) {
	t.stream.Write(r)
	t.wakeWriter()
}

func (t *transport) wakeWriter() {
	select {
	case t.wake <- struct{}{}:
	default:
	}
}

// transmit sends frames until the transport ends. Requests that gather during one
// write share the next.
func (t *transport) transmit() {
	var frame []byte
	// With a reply subject, the server says at once when nobody is listening.
	reply := t.inbox
	for {
		t.conn.mu.Lock()
		ready := t.stream.Ready() || t.beat
		if ready {
			frame = t.stream.AppendFrame(frame[:0])
			t.quiet = false
			t.beat = false
		}
		more := t.stream.Ready()
		t.conn.mu.Unlock()
		if ready {
			if err := t.nats.PublishMsg(&nats.Msg{Subject: t.outbox, Reply: reply, Data: frame}); err != nil {
				t.end(err)
				return
			}
			reply = ""
		}
		if more {
			continue
		}
		select {
		case <-t.wake:
		case <-t.ctx.Done():
			return
		}
	}
}

// watch keeps up the heartbeat until the transport ends, or the broker's stops.
func (t *transport) watch() {
	ticker := time.NewTicker(tickEvery)
	defer ticker.Stop()
	for {
		select {
		case <-t.ctx.Done():
			return
		case <-ticker.C:
		}
		t.conn.mu.Lock()
		if t.alive(time.Now()) && t.quiet {
			t.beat = true
			t.wakeWriter()
		}
		t.quiet = true
		t.conn.mu.Unlock()
	}
}

// alive ends a transport whose lease has run out, because the broker may then have
// given its messages to others.
func (t *transport) alive(now time.Time) bool {
	if now.Sub(t.heard) > wire.Lease {
		t.end(errSilent)
	}
	return t.ctx.Err() == nil
}

func (t *transport) receive(m *nats.Msg) {
	t.conn.mu.Lock()
	defer t.conn.mu.Unlock()
	if t.ctx.Err() != nil {
		return
	}
	if err := t.read(m); err != nil {
		t.end(err)
	}
}

func (t *transport) read(m *nats.Msg) error {
	if m.Header.Get("Status") == "503" {
		return errNotServing
	}
	frame, err := wire.DecodeFrame(m.Data)
	if err != nil {
		return err
	}
	if frame.Reset != nil {
		return frame.Reset
	}
	t.heard = time.Now()
	t.packets, err = t.stream.Accept(frame, t.packets[:0])
	if err != nil {
		return err
	}
	defer clear(t.packets)
	for _, packet := range t.packets {
		event, err := wire.DecodeEvent(packet)
		if err == nil {
			err = t.conn.handle(event)
		}
		if err != nil {
			return err
		}
	}
	if t.stream.Ready() {
		t.wakeWriter()
	}
	return nil
}
