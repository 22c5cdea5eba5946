package simulation

import (
	"errors"
	"slices"
	"strconv"
	"time"

	"github.com/postbag/postbag/adapter/internal/core"
	"github.com/postbag/postbag/internal/message"
	"github.com/postbag/postbag/internal/wire"
)

// client speaks the client protocol to one machine. It reconnects, and repeats its calls under their IDs.
type client struct {
	world   *world
	machine *machine
	name    string
	// known says that the broker has welcomed the connection once.
	known bool
	// socket is nil between two transports.
	socket       *socket
	calls        []*call
	lastCall     uint64
	consumers    []*consumer
	lastConsumer uint64
	dead         bool
}

// call is a request that awaits its reply.
type call struct {
	id      uint64
	command wire.Command
	// lasting says that it is repeated on the next transport. Any other ends with errCut.
	lasting bool
	done    func(result []byte, err error)
}

// socket is one transport, and the core's Client.
type socket struct {
	client   *client
	instance *instance
	conn     *core.Conn
	up, down pipe
	welcomed bool
}

func newClient(m *machine) *client {
	c := &client{world: m.world, machine: m, name: strconv.FormatUint(m.world.random.Uint64(), 36)}
	c.dial(0)
	return c
}

func (c *client) dial(pause time.Duration) {
	c.world.after(pause, func() {
		switch i := c.machine.running; {
		case c.dead:
		case i == nil:
			c.dial(c.world.upTo(30 * time.Millisecond))
		default:
			c.greet(i)
		}
	})
}

func (c *client) greet(i *instance) {
	s := &socket{client: c, instance: i, up: pipe{world: c.world}, down: pipe{world: c.world}}
	s.conn = i.rules.Core.Attach(s, "")
	i.onCrash = append(i.onCrash, s.cut)
	c.socket = s
	hello := &wire.Hello{Connection: c.name, Resume: c.known, Envelope: message.EnvelopeVersion}
	c.transmit(c.register(hello, false, func(_ []byte, err error) {
		if err != nil {
			if !errors.Is(err, errCut) {
				c.world.ledger.Complain("a Hello was refused: %v", err)
			}
			return
		}
		c.known, s.welcomed = true, true
		for _, k := range c.calls {
			c.transmit(k)
		}
		for _, k := range c.consumers {
			k.open()
		}
	}))
}

func (c *client) isConnected() bool { return c.socket != nil && c.socket.welcomed }

func (c *client) register(command wire.Command, lasting bool, done func([]byte, error)) *call {
	c.lastCall++
	k := &call{c.lastCall, command, lasting, done}
	c.calls = append(c.calls, k)
	return k
}

// ask calls done with the outcome, however many transports that takes.
func (c *client) ask(command wire.Command, done func([]byte, error)) {
	k := c.register(command, true, done)
	if c.isConnected() {
		c.transmit(k)
	}
}

// askNow is for a request that means nothing on another transport.
func (c *client) askNow(command wire.Command, done func([]byte, error)) {
	c.transmit(c.register(command, false, done))
}

func (c *client) transmit(k *call) {
	c.socket.write(wire.Request{ID: k.id, Floor: c.calls[0].id, Command: k.command})
}
func (c *client) tell(command wire.Command) { c.socket.write(wire.Request{Command: command}) }

// kill is kill -9. Its calls stay in doubt.
func (c *client) kill() {
	c.dead = true
	c.calls, c.consumers = nil, nil
	c.cut()
}

func (c *client) cut() {
	if c.socket != nil {
		c.socket.cut()
	}
}

func (s *socket) write(r wire.Request) {
	s.up.send(func() {
		s.instance.step(func(step *core.Step) { s.conn.Handle(step, core.NewRequest(r)) })
	})
}

// cut loses what is on its way. The broker may notice only after the client is back.
func (s *socket) cut() {
	if s.up.cut {
		return
	}
	s.up.cut, s.down.cut = true, true
	c, w := s.client, s.client.world
	w.after(w.upTo(40*time.Millisecond), func() { s.instance.step(s.conn.Lost) })
	c.socket = nil
	for _, k := range c.consumers {
		k.detach()
	}
	for _, k := range slices.Clone(c.calls) {
		if !k.lasting {
			c.finish(k.id, nil, errCut)
		}
	}
	c.dial(w.upTo(30 * time.Millisecond))
}

func (c *client) finish(id uint64, result []byte, err error) {
	if at := slices.IndexFunc(c.calls, func(k *call) bool { return k.id == id }); at >= 0 {
		k := c.calls[at]
		c.calls = slices.Delete(c.calls, at, at+1)
		k.done(result, err)
	}
}

func (*socket) Flush()       {}
func (s *socket) Drop(error) { s.down.send(s.cut) }

func (s *socket) Send(events []wire.Event) {
	for _, e := range events {
		if w := s.client.world; w.trace != nil {
			w.tracef("%s tells %s %T %s", s.instance.machine.name, s.client.name, e, wire.Result(e))
		}
		s.down.send(func() { s.client.receive(e) })
	}
}

func (c *client) receive(e wire.Event) {
	if reply, isReply := e.(*wire.Reply); isReply {
		var err error
		if reply.Err != nil {
			err = reply.Err
		}
		c.finish(reply.ID, reply.Result, err)
		return
	}
	for _, k := range c.consumers {
		k.receive(e)
	}
}
