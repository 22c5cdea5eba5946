package relocate

import (
	"bufio"
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"math"
	"net"
	"sync"
	"time"

	"github.com/nats-io/nuid"

	"github.com/postbag/postbag/internal/openwire"
)

const (
	// silence is ActiveMQ's default. After it, either end gives the other up.
	silence     = 30 * time.Second
	maxGreeting = 64 << 10
	// connectionPrefix starts the names of the importer's connections, and so of its temporary topics.
	connectionPrefix = "ID:" + ClientID + "-"
)

// Source says how to reach ActiveMQ.
type Source struct {
	Address, User, Password string
	TLS                     *tls.Config
}

// connection leads to ActiveMQ, for one goroutine. It writes behind,
// because ActiveMQ reads nothing while it waits to write a delivery.
type connection struct {
	ctx     context.Context
	stop    context.CancelCauseFunc
	socket  net.Conn
	workers sync.WaitGroup
	// incoming has nil for a frame that was too large to read.
	incoming chan openwire.Structure
	outgoing chan []byte

	session    openwire.SessionID
	lastID     int32
	lastNumber int64
	// awaited is what to do with each response, and consumers with each delivery.
	awaited   map[int32]func(error) error
	consumers map[openwire.ConsumerID]func(*openwire.Message) error
}

func (s Source) dial(ctx context.Context, timeout time.Duration) (*connection, error) {
	dialer := &net.Dialer{Timeout: timeout}
	dial := dialer.DialContext
	if s.TLS != nil {
		dial = (&tls.Dialer{NetDialer: dialer, Config: s.TLS}).DialContext
	}
	socket, err := dial(ctx, "tcp", s.Address)
	if err != nil {
		return nil, err
	}
	c := &connection{
		socket: socket, incoming: make(chan openwire.Structure), outgoing: make(chan []byte, 4*prefetch),
		session: openwire.SessionID{Connection: connectionPrefix + nuid.Next(), Session: 1},
		awaited: map[int32]func(error) error{}, consumers: map[openwire.ConsumerID]func(*openwire.Message) error{},
	}
	c.ctx, c.stop = context.WithCancelCause(ctx)
	context.AfterFunc(c.ctx, func() { socket.Close() })
	agreed, err := c.greet(timeout)
	if err == nil {
		c.workers.Go(func() { c.fail(c.read(agreed)) })
		c.workers.Go(func() { c.fail(c.write(agreed)) })
		err = c.call(&openwire.ConnectionInfo{Connection: c.id(), ClientID: ClientID, User: s.User, Password: s.Password})
	}
	if err == nil {
		err = c.call(&openwire.SessionInfo{Session: c.session})
	}
	if err != nil {
		c.drop()
		return nil, err
	}
	return c, nil
}

func (c *connection) id() openwire.ConnectionID {
	return openwire.ConnectionID{Name: c.session.Connection}
}

var errLost = errors.New("the connection to ActiveMQ was lost")

func (c *connection) fail(cause error) { c.stop(fmt.Errorf("%w: %w", errLost, cause)) }

// greet returns how long an end may be silent.
func (c *connection) greet(timeout time.Duration) (time.Duration, error) {
	own := openwire.WireFormatInfo{Version: openwire.Version, Silence: silence, MaxFrame: math.MaxInt64}
	greeting, err := openwire.Append(nil, &own, maxGreeting)
	err = cmp.Or(err, c.socket.SetDeadline(time.Now().Add(timeout)))
	if err == nil {
		_, err = c.socket.Write(greeting)
	}
	if err != nil {
		return 0, err
	}
	size, err := openwire.ReadSize(c.socket, maxGreeting)
	if err != nil {
		return 0, fmt.Errorf("no OpenWire greeting came: %w", err)
	}
	first, err := openwire.ReadFrame(c.socket, size)
	if err == nil {
		own, err = own.Agree(first)
	}
	if err == nil && own.Version < openwire.Version {
		err = fmt.Errorf("it speaks OpenWire %d, and the import needs %d: ActiveMQ 5.15 or later", own.Version, openwire.Version)
	}
	return own.Silence, cmp.Or(err, c.socket.SetDeadline(time.Time{}))
}

// timeoutReader fails after a silence, unless that is 0.
type timeoutReader struct {
	net.Conn
	silence time.Duration
}

func (r timeoutReader) Read(buf []byte) (int, error) {
	if r.silence > 0 {
		if err := r.SetReadDeadline(time.Now().Add(2 * r.silence)); err != nil {
			return 0, err
		}
	}
	return r.Conn.Read(buf)
}

func (c *connection) read(silence time.Duration) error {
	for r := bufio.NewReaderSize(timeoutReader{c.socket, silence}, 64<<10); ; {
		var frame openwire.Structure
		size, err := openwire.ReadSize(r, math.MaxInt32)
		if err == nil && size > openwire.MaxFrame {
			_, err = io.CopyN(io.Discard, r, int64(size))
		} else if err == nil {
			frame, err = openwire.ReadFrame(r, size)
		}
		if err != nil {
			return err
		}
		select {
		case c.incoming <- frame:
		case <-c.ctx.Done():
			return c.ctx.Err()
		}
	}
}

func (c *connection) write(silence time.Duration) error {
	keepAlive, err := openwire.Append(nil, &openwire.KeepAlive{}, maxGreeting)
	for w, beat := bufio.NewWriterSize(c.socket, 64<<10), time.Tick(silence/4); err == nil; {
		frame := keepAlive
		select {
		case frame = <-c.outgoing:
		case <-beat:
		case <-c.ctx.Done():
			return c.ctx.Err()
		}
		_, err = w.Write(frame)
		if err == nil && len(c.outgoing) == 0 {
			err = w.Flush()
		}
	}
	return err
}

// send asks for a response if there is something to do with it. A failure shows in next.
func (c *connection) send(command openwire.Command, then func(error) error) {
	c.lastID++
	*command.Head() = (openwire.Header{ID: c.lastID, WantsResponse: then != nil})
	if then != nil {
		c.awaited[c.lastID] = then
	}
	frame, err := openwire.Append(nil, command, openwire.MaxFrame)
	if err != nil {
		c.stop(err)
		return
	}
	select {
	case c.outgoing <- frame:
	case <-c.ctx.Done():
	}
}

// call handles whatever comes before its response.
func (c *connection) call(command openwire.Command) error {
	c.send(command, func(err error) error { return err })
	return c.settle()
}

// settle waits for every response.
func (c *connection) settle() (err error) {
	for len(c.awaited) > 0 && err == nil {
		err = c.next(nil)
	}
	return err
}

var (
	errQuiet     = errors.New("nothing has come for a while")
	errOversized = fmt.Errorf("it takes more than %d MiB", openwire.MaxFrame>>20)
)

// next handles one frame.
func (c *connection) next(quiet <-chan time.Time) error {
	if c.ctx.Err() != nil {
		return context.Cause(c.ctx)
	}
	var frame openwire.Structure
	select {
	case frame = <-c.incoming:
	case <-quiet:
		return errQuiet
	case <-c.ctx.Done():
		return context.Cause(c.ctx)
	}
	switch f := frame.(type) {
	case nil: // only a delivery is so large, and one consumer is open at a time
		for _, deliver := range c.consumers {
			return deliver(oversized)
		}
	case *openwire.MessageDispatch:
		if deliver := c.consumers[f.Consumer]; deliver != nil {
			return deliver(f.Message)
		}
	case *openwire.Response:
		if then := c.awaited[f.To]; then != nil {
			delete(c.awaited, f.To)
			if f.Failure != nil {
				return then(fmt.Errorf("ActiveMQ answers: %w", f.Failure))
			}
			return then(nil)
		}
	case *openwire.ConnectionError: // an acknowledgement may have failed, so no commit can be trusted
		c.fail(&f.Failure)
		return context.Cause(c.ctx)
	}
	return nil
}

// oversized stands for a message that was not read.
var oversized = new(openwire.Message)

// consume opens a consumer for as long as a function runs. What it has not acknowledged goes back, uncounted.
func (c *connection) consume(info openwire.ConsumerInfo, deliver func(*openwire.Message) error, while func() error) error {
	const noneSeen = -1
	id := info.Consumer
	c.consumers[id] = deliver
	err := c.call(&info)
	if err == nil {
		err = while()
	}
	delete(c.consumers, id)
	return cmp.Or(err, c.call(&openwire.RemoveInfo{Object: &id, LastSeen: noneSeen}))
}

func (c *connection) newConsumer() openwire.ConsumerID {
	c.lastNumber++
	return openwire.ConsumerID{SessionID: c.session, Consumer: c.lastNumber}
}

// acknowledge uses a transaction, whose commit is the one answer that ActiveMQ gives only after a flush.
func (c *connection) acknowledge(by openwire.ConsumerInfo, ids []openwire.MessageID, then func(error) error) {
	c.lastNumber++
	tx := openwire.TransactionID{Number: c.lastNumber, Connection: c.id()}
	c.send(&openwire.TransactionInfo{Connection: tx.Connection, Transaction: tx, Step: openwire.Begin}, nil)
	for _, id := range ids {
		c.send(&openwire.MessageAck{Destination: by.Destination, Transaction: tx, Consumer: by.Consumer, Type: openwire.Individual, First: id, Last: id, Count: 1}, nil)
	}
	c.send(&openwire.TransactionInfo{Connection: tx.Connection, Transaction: tx, Step: openwire.Commit}, then)
}

func (c *connection) close() {
	_ = c.call(&openwire.RemoveInfo{Object: new(c.id())}) // closing the socket does as much
	c.drop()
}

func (c *connection) drop() {
	c.stop(net.ErrClosed)
	c.workers.Wait()
}
