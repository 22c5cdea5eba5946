package client

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"sync"
	"time"

	"github.com/postbag/postbag/internal/fault"
	"github.com/postbag/postbag/internal/message"
	"github.com/postbag/postbag/internal/wire"
)

var errTransportLost = fault.New(fault.Unavailable, "the connection to the broker was interrupted")

// program tells an operator which process this is.
var program = sync.OnceValue(func() string {
	path, _ := os.Executable()
	host, _ := os.Hostname()
	return fmt.Sprintf("%s, pid %d on %s", filepath.Base(path), os.Getpid(), host)
})

// serve greets the broker, and returns why the transport ended.
func (c *Conn) serve(t *transport) error {
	c.mu.Lock()
	hello := c.register(&call{command: &wire.Hello{
		Connection: c.id, ClientID: c.options.ClientID, Resume: c.known, Envelope: message.EnvelopeVersion, Program: program(),
	}})
	hello.then = func() {
		switch {
		case hello.err == nil:
			c.attach(t, hello)
			return
		case errors.Is(hello.err, fault.OutcomeUnknown):
			// Under the old name, the last broker would take later calls in doubt for new ones.
			c.id = rand.Text()
			c.known = false
			c.giveUp(hello.err, (*call).inDoubt)
		}
		t.end(hello.err)
	}
	c.transmit(t, hello)
	c.mu.Unlock()

	var workers sync.WaitGroup
	workers.Go(t.transmit)
	workers.Go(func() { t.carrier.receive(t) })
	t.watch()
	workers.Wait()

	c.mu.Lock()
	defer c.mu.Unlock()
	c.end(hello, nil, errTransportLost)
	return context.Cause(t.ctx)
}

// attach carries the connection over to a transport that the broker has welcomed.
func (c *Conn) attach(t *transport, hello *call) {
	if c.outage != nil && c.run != "" {
		go c.options.Logger.Info("connected to the broker again", "url", t.server)
	}
	previous := c.run
	c.transport = t
	c.outage = nil
	c.known = true
	welcome := c.welcomed(hello)
	c.temporariesLife.resume(welcome.HasTemporaries)
	if previous == "" {
		close(c.attached)
	} else if c.run != previous {
		c.giveUp(errors.New("the broker restarted, and keeps no record of non-persistent messages"),
			func(k *call) bool { return k.inDoubt() && k.transient })
	}
	// Acknowledgements go first, so that their messages are not delivered again.
	for _, ref := range c.acks.unconfirmed {
		c.tell(&wire.LateAck{Ref: ref})
	}
	waiting := c.calls.Values()
	for d := range c.temporaries {
		c.start(&call{command: &wire.Temporary{Destination: d}, onlyNow: true})
	}
	// Subscriptions are back before anything is published to them.
	for consumer := range c.consumers {
		consumer.open()
	}
	for _, k := range waiting {
		c.transmit(t, k)
	}
}

// welcomed notes the broker's run, its revision and its clock.
func (c *Conn) welcomed(k *call) (welcome wire.Welcome) {
	if k.err != nil || json.Unmarshal(k.result, &welcome) != nil {
		return welcome
	}
	c.run = welcome.Run
	c.revision = welcome.Revision
	c.clock = readClock(time.Unix(0, welcome.Now), k.sentAt, time.Now())
	return welcome
}

// detach forgets what belonged to the transport that has ended.
func (c *Conn) detach(cause error) {
	c.transport = nil
	c.outages++
	c.temporariesLife.interrupt()
	clear(c.numbered)
	for consumer := range c.consumers {
		consumer.detach()
	}
	for _, k := range c.calls.Values() {
		if k.endsWithTransport() {
			c.end(k, nil, errTransportLost)
		} else {
			c.limitWait(k)
		}
	}
	if c.sessions > 0 && c.ctx.Err() == nil {
		c.report("the connection to the broker was interrupted; reconnecting", fault.New(fault.Unavailable, "%v", cause))
	}
}

func (c *Conn) giveUp(cause error, on func(*call) bool) {
	for _, k := range c.calls.Values() {
		if on(k) {
			c.abandon(k, cause)
		}
	}
}

func (c *Conn) finish() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.outage = nil
	c.giveUp(context.Cause(c.ctx), func(*call) bool { return true })
	for consumer := range c.consumers {
		consumer.changed.raise()
	}
	close(c.ended)
}
