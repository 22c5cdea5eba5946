package javadoor

import (
	"cmp"
	"context"
	"errors"
	"io"
	"net"
	"sync"
	"time"

	"github.com/postbag/postbag/adapter/internal/broker"
	"github.com/postbag/postbag/internal/openwire"
	"github.com/postbag/postbag/internal/wire"
)

const (
	// No command is taken while so many requests, or bytes of them, await the broker.
	maxAwaited      = 4096
	maxAwaitedBytes = 16 << 20
	// No command is taken, and no credit given, while so much waits for a client that does not read.
	maxBacklog = 4 << 20
	// firstLocalID is above every ID that stands for a client's command.
	firstLocalID = 1 << 62
)

// conn is one client. But for its inbox, only the goroutine that serves it touches it.
type conn struct {
	door   *Door
	socket *socket
	inbox  inbox
	// ended is why the connection must end, once that is so.
	ended error

	// link is nil until a login, and welcomed says that the broker has answered that.
	link     *broker.Conn
	welcomed bool
	loggedIn chan struct{}
	login    openwire.ConnectionInfo
	run      string
	replays  replays

	// requests go to the broker together, and so share a flush.
	requests     []broker.Request
	awaited      map[uint64]awaited
	awaitedBytes int
	lastID       uint64

	consumers map[openwire.ConsumerID]*consumer
	numbered  map[uint64]*consumer
	// stirred holds the consumers whose credit may have changed.
	stirred      map[*consumer]bool
	lastConsumer uint64
	// sequence numbers the deliveries. It starts at the time, and so goes on rising after a failover.
	sequence int64
	// refused holds the messages that the client has taken for duplicates.
	refused      keys
	transactions map[int64]*transaction
	gaps         gaps
	closing      closing
	// windowed holds the producers that wait for a ProducerAck.
	windowed map[openwire.ProducerID]bool
}

type awaited struct {
	then  func(result []byte, err error)
	bytes int
}

// inbox is work for a connection from other goroutines.
type inbox struct {
	wake chan struct{}
	mu   sync.Mutex
	work []func()
}

func (i *inbox) add(work func()) {
	i.mu.Lock()
	defer i.mu.Unlock()
	i.work = append(i.work, work)
}

func (i *inbox) post(work func()) {
	i.add(work)
	signal(i.wake)
}

func (i *inbox) empty() {
	i.mu.Lock()
	all := i.work
	i.work = nil
	i.mu.Unlock()
	for _, work := range all {
		work()
	}
}

// Send implements broker.Peer.
func (c *conn) Send(events []wire.Event) { c.inbox.add(func() { c.hear(events) }) }

// Flush implements broker.Peer.
func (c *conn) Flush() { signal(c.inbox.wake) }

// Drop implements broker.Peer.
func (c *conn) Drop(cause error) { c.inbox.post(func() { c.dropped(cause) }) }

// serve returns why a connection ended, or nil if that was as it should be.
func (d *Door) serve(raw net.Conn) error {
	defer raw.Close()
	ctx, stop := context.WithCancel(context.Background())
	defer stop()
	unwatch := context.AfterFunc(d.ctx, func() { raw.Close() })
	s, err := d.greet(raw)
	unwatch()
	if err != nil {
		return err
	}
	c := &conn{
		door: d, socket: s, inbox: inbox{wake: make(chan struct{}, 1)}, loggedIn: make(chan struct{}, 1),
		awaited: map[uint64]awaited{}, lastID: firstLocalID, sequence: time.Now().UnixNano(),
		consumers: map[openwire.ConsumerID]*consumer{}, numbered: map[uint64]*consumer{}, stirred: map[*consumer]bool{},
		transactions: map[int64]*transaction{}, windowed: map[openwire.ProducerID]bool{},
	}
	var readErr error
	var reader, writer sync.WaitGroup
	reader.Go(func() { readErr = s.read(ctx, c.loggedIn) })
	writer.Go(func() {
		if err := s.write(ctx); err != nil {
			c.inbox.post(func() { c.end(err) })
		}
	})
	c.say(&openwire.BrokerInfo{Broker: openwire.BrokerID{Name: "ID:" + d.Broker.Name()}, Name: d.Broker.Name()})
	c.work()
	c.leave()

	stop()
	cutOff := time.AfterFunc(lastWords, func() { raw.Close() })
	writer.Wait()
	s.Close()
	cutOff.Stop()
	for f := range s.incoming {
		d.largeFrames.Release(f.weight)
	}
	reader.Wait()
	if errors.Is(c.ended, errReaderEnded) {
		return readErr
	}
	return c.ended
}

var errReaderEnded = errors.New("nothing more can be read")

func (c *conn) end(cause error) { c.ended = cmp.Or(c.ended, cause) }

// work takes turns until the connection ends.
func (c *conn) work() {
	for c.ended == nil {
		signal(c.socket.wake)
		var incoming <-chan frame
		if c.takesCommands() {
			incoming = c.socket.incoming
		}
		select {
		case f, open := <-incoming:
			for c.take(f, open); c.ended == nil && len(incoming) > 0 && c.takesCommands(); {
				c.take(<-incoming, true)
			}
		case <-c.inbox.wake:
		case <-c.socket.drained:
		case <-c.door.ctx.Done():
			c.end(io.EOF)
		}
		c.inbox.empty()
		c.grantCredit()
		c.submit()
	}
}

func (c *conn) takesCommands() bool {
	return len(c.awaited) < maxAwaited && c.awaitedBytes < maxAwaitedBytes && c.socket.backlog() < 4*maxBacklog
}

func (c *conn) take(f frame, open bool) {
	if !open {
		c.end(errReaderEnded)
		return
	}
	c.obey(f.command)
	c.door.largeFrames.Release(f.weight)
}

// leave gives back whatever the client has not closed.
func (c *conn) leave() {
	if c.link != nil {
		c.link.Lost()
	}
	for number := range c.transactions {
		c.endTransaction(number)
	}
	for _, k := range c.consumers {
		k.forgetPull()
	}
	c.door.temporaries.leave(c)
}

// say sends what cannot be too large for the client.
func (c *conn) say(command openwire.Command) {
	if err := c.socket.send(command); err != nil {
		c.end(err)
	}
}

// tell makes a request that has no answer.
func (c *conn) tell(command wire.Command) {
	c.requests = append(c.requests, broker.NewRequest(wire.Request{Command: command}))
}

// ask makes a request that is never repeated.
func (c *conn) ask(command wire.Command, then func(result []byte, err error)) {
	c.lastID++
	c.request(wire.Request{ID: c.lastID, Floor: c.lastID, Command: command}, awaited{then: then})
}

func (c *conn) request(r wire.Request, a awaited) {
	if earlier, repeated := c.awaited[r.ID]; repeated { // a replay can hold a command twice
		first := earlier.then
		earlier.then = func(result []byte, err error) {
			first(result, err)
			a.then(result, err)
		}
		c.awaited[r.ID] = earlier
		return
	}
	c.requests = append(c.requests, broker.NewRequest(r))
	c.awaited[r.ID] = a
	c.awaitedBytes = c.awaitedBytes + a.bytes
}

func (c *conn) submit() {
	if len(c.requests) > 0 && c.link != nil {
		c.link.Handle(c.requests)
	}
	c.requests = nil
}

func (c *conn) hear(events []wire.Event) {
	for _, event := range events {
		switch e := event.(type) {
		case *wire.Reply:
			a, ok := c.awaited[e.ID]
			delete(c.awaited, e.ID)
			c.awaitedBytes -= a.bytes
			if ok && e.Err != nil {
				a.then(nil, e.Err)
			} else if ok {
				a.then(e.Result, nil)
			}
		case *wire.Warning:
			c.respond(openwire.Header{}, &e.Err)
		case *wire.Delivery:
			if k := c.numbered[e.Consumer]; k != nil {
				k.deliver(e)
			}
		}
	}
}
