package native

import (
	"errors"
	"log/slog"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"

	"github.com/postbag/postbag/adapter/internal/broker"
	"github.com/postbag/postbag/internal/fault"
	"github.com/postbag/postbag/internal/wire"
)

const waitLimit = time.Minute

// fakeConn stands for the broker. Handle waits for released, once that is set.
type fakeConn struct {
	client   broker.Client
	mayWait  atomic.Bool
	released chan struct{}
	handled  atomic.Int64
	lost     atomic.Bool
}

func (c *fakeConn) Handle(requests []broker.Request) {
	if c.released != nil {
		<-c.released
	}
	c.handled.Add(int64(len(requests)))
}

func (c *fakeConn) MayWait() bool { return c.mayWait.Load() }
func (c *fakeConn) Lost()         { c.lost.Store(true) }

type rig struct {
	*testing.T
	engine   *server.Server
	server   *Server
	attached chan *fakeConn
}

func (r *rig) ok(err error) {
	r.Helper()
	if err != nil {
		r.Fatal(err)
	}
}

// newRig starts no heartbeats, so no client is dropped for its silence, however slow the machine is.
func newRig(t *testing.T) *rig {
	r := &rig{T: t, attached: make(chan *fakeConn, 1)}
	var err error
	r.engine, err = server.NewServer(&server.Options{DontListen: true, NoSigs: true, NoLog: true})
	r.ok(err)
	r.engine.Start()
	t.Cleanup(r.engine.Shutdown)
	if !r.engine.ReadyForConnections(waitLimit) {
		t.Fatal("the engine did not start")
	}
	r.server, err = serve(r.connect(), func(client broker.Client, _, _ string) handler {
		conn := &fakeConn{client: client}
		r.attached <- conn
		return conn
	}, slog.New(slog.DiscardHandler))
	r.ok(err)
	t.Cleanup(r.server.Close)
	return r
}

func (r *rig) connect() *nats.Conn {
	conn, err := nats.Connect("", nats.InProcessServer(r.engine))
	r.ok(err)
	r.Cleanup(conn.Close)
	return conn
}

func (r *rig) await(what string, done func() bool) {
	r.Helper()
	for end := time.Now().Add(waitLimit); !done(); time.Sleep(time.Millisecond) {
		if time.Now().After(end) {
			r.Fatal("no end to the wait for " + what)
		}
	}
}

// client acknowledges frames as a released one does, and only when it is told to read.
type client struct {
	*rig
	conn    *fakeConn
	nats    *nats.Conn
	address string
	inbox   *nats.Subscription
	stream  wire.Stream
	packets [][]byte
	reset   error
}

func (r *rig) client() *client {
	c := &client{rig: r, nats: r.connect(), address: wire.NewAddress("")}
	var err error
	c.inbox, err = c.nats.SubscribeSync(wire.ToClient + c.address)
	r.ok(err)
	c.send(0)
	c.conn = <-r.attached
	c.awaitHandled(1)
	return c
}

func (c *client) awaitHandled(count int64) {
	c.Helper()
	c.await("requests to be handled", func() bool {
		c.read()
		return c.conn.handled.Load() == count
	})
}

func (c *client) send(size int) {
	c.stream.Write(wire.Raw(make([]byte, size)))
	c.flush()
}

func (c *client) flush() {
	for c.stream.Ready() {
		c.publishFrame()
	}
}

func (c *client) publishFrame() {
	c.ok(c.nats.Publish(wire.ToBroker+c.address, c.stream.AppendFrame(nil)))
	c.ok(c.nats.Flush())
}

func (c *client) read() {
	for m, err := c.inbox.NextMsg(0); err == nil && c.reset == nil; m, err = c.inbox.NextMsg(0) {
		frame, err := wire.DecodeFrame(m.Data)
		c.ok(err)
		if frame.Reset != nil {
			c.reset = frame.Reset
			return
		}
		c.packets, err = c.stream.Accept(frame, c.packets)
		c.ok(err)
		c.flush()
	}
}

func (c *client) block(mayWait bool) (release func()) {
	c.conn.released = make(chan struct{})
	c.conn.mayWait.Store(mayWait)
	return func() { close(c.conn.released) }
}

func (c *client) deliver(envelope []byte) {
	c.conn.client.Send([]wire.Event{&wire.Delivery{Stored: wire.Stored{Envelope: envelope}}})
	c.conn.client.Flush()
}

func TestASlowRequestHoldsUpNoOtherTransport(t *testing.T) {
	r := newRig(t)
	large, waiting, other := r.client(), r.client(), r.client()
	defer large.block(false)()
	defer waiting.block(true)()
	large.send(1 << 20)
	waiting.send(1)
	other.send(1)
	other.awaitHandled(2)
}

func TestB5_ATransportThatIsNotReadIsHeldToItsWindowAndStaysAlive(t *testing.T) {
	t.Parallel()
	const requests = 100
	c := newRig(t).client()
	c.server.workers.Go(c.server.sendHeartbeats)
	release := c.block(true)
	for range requests {
		c.send(100 << 10)
	}
	c.deliver(make([]byte, 2*wire.MaxWindow))
	for end := time.Now().Add(wire.Lease + wire.Heartbeat); time.Now().Before(end); time.Sleep(wire.Heartbeat / 10) {
		c.read()
		c.publishFrame()
	}
	if sent := requests*100<<10 - c.stream.Backlog(); sent > wire.MaxWindow || c.reset != nil || len(c.packets) != 1 {
		t.Errorf("it could send %d bytes, received %d deliveries, and was reset by %v", sent, len(c.packets), c.reset)
	}
	release()
	c.awaitHandled(1 + requests)
}

func TestAClientPastItsWindowIsResetAndLostOnlyAfterItsLastRequest(t *testing.T) {
	r := newRig(t)
	c := r.client()
	release := c.block(true)
	c.stream.Window = 2 * wire.MaxWindow
	c.send(1)
	c.send(wire.MaxWindow + 1)
	r.await("the reset", func() bool {
		c.read()
		return c.reset != nil
	})
	if !errors.Is(c.reset, fault.LimitExceeded) || c.conn.lost.Load() {
		t.Errorf("it was reset by %v; lost during a request: %t", c.reset, c.conn.lost.Load())
	}
	release()
	r.await("the loss", c.conn.lost.Load)
}

func TestALargeMessageReachesManyInTurnsAndFrozenClientsStallNobody(t *testing.T) {
	r := newRig(t)
	var clients []*client
	for range 3 * pacedBytes / wire.MinWindow {
		clients = append(clients, r.client())
	}
	envelope := make([]byte, wire.MaxWindow+1)
	began := time.Now()
	for _, c := range clients {
		c.deliver(envelope)
	}
	var inFlight int
	for _, transport := range r.server.allTransports() {
		transport.mu.Lock()
		inFlight += transport.stream.InFlight()
		transport.mu.Unlock()
	}
	if rounds := int(time.Since(began)/chargeTimeout) + 1; inFlight > rounds*pacedBytes+len(clients)*freeWindow {
		t.Errorf("%d MiB are in flight after %v", inFlight>>20, time.Since(began))
	}
	readers := clients[len(clients)-3:]
	r.await("the deliveries", func() bool {
		return !slices.ContainsFunc(readers, func(c *client) bool {
			c.read()
			return len(c.packets) == 0
		})
	})
}
