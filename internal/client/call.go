package client

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/postbag/postbag/internal/fault"
	"github.com/postbag/postbag/internal/wire"
)

// call is a request that awaits its reply. It keeps its ID on a new transport,
// which is how the broker knows a retry.
type call struct {
	id      uint64
	command wire.Command
	// transient says that only the broker's memory records the outcome.
	transient bool
	// onlyNow says that there is no point in asking again on another transport.
	onlyNow bool
	// needs is what the messages of a commit ask of the broker.
	needs Feature
	// session and consumer, if set, give the call up when they are closed.
	session  *Session
	consumer *Consumer
	// then, if set, runs under the lock when the call ends.
	then func()

	// sentAt is zero until the request is first written.
	sentAt time.Time
	// replies is set when a Requestor's message is first written. It ends when the reply may have been lost.
	replies context.Context
	// confirms is the number of lazy acknowledgements written before it.
	confirms uint64

	// waiting says that the broker has it wait for room.
	waiting bool

	ended  bool
	done   signal
	result []byte
	err    error
}

func (k *call) endsWithTransport() bool {
	switch k.command.(type) {
	case *wire.Hello, *wire.Bye, *wire.OpenConsumer, *wire.Probe, *wire.Release, *wire.Claim:
		return true
	}
	return k.onlyNow
}

// inDoubt reports whether the call may have changed something that lasts.
func (k *call) inDoubt() bool {
	switch command := k.command.(type) {
	case *wire.Cancel:
		return command.Number == 0 && !k.sentAt.IsZero()
	case *wire.ChangeMessages:
		return !command.DryRun && !k.sentAt.IsZero()
	case *wire.Ping, *wire.CheckSend, *wire.Browse, *wire.ListQueues, *wire.Temporary, *wire.Backup, *wire.FindAbsent, *wire.ListSchedules, *wire.ListBranches,
		*wire.ListConnections, *wire.ListConsumers, *wire.CountDead:
		return false
	}
	return !k.sentAt.IsZero() && !k.endsWithTransport()
}

func (c *Conn) register(k *call) *call {
	c.lastCall++
	k.id = c.lastCall
	c.calls.Load(k.id, k)
	return k
}

// start sends a request now, or as soon as there is a transport.
func (c *Conn) start(k *call) *call {
	c.register(k)
	switch {
	case c.ctx.Err() != nil:
		c.abandon(k, context.Cause(c.ctx))
	case c.transport == nil && k.endsWithTransport():
		c.end(k, nil, errTransportLost)
	case c.transport == nil:
		c.limitWait(k)
	case k.endsWithTransport() || c.transport.ctx.Err() == nil:
		c.transmit(c.transport, k)
	}
	return k
}

func (c *Conn) transmit(t *transport, k *call) {
	if c.refuseIfTooNew(k) {
		return
	}
	if k.needs == requests && k.replies == nil {
		k.replies = c.temporariesContext()
	}
	floor, _, _ := c.calls.Min()
	k.sentAt = time.Now()
	k.waiting = false
	if t == c.transport {
		k.confirms = c.acks.written()
	}
	request := &wire.Request{ID: k.id, Floor: floor, Command: k.command}
	if c.calls.Len() == 1 {
		t.writeNow(request)
	} else {
		t.write(request)
	}
}

// tell sends a request that has no reply, if there is a transport.
func (c *Conn) tell(command wire.Command) {
	if c.transport != nil {
		c.transport.write(&wire.Request{Command: command})
	}
}

func (c *Conn) answer(reply *wire.Reply) {
	k, ok := c.calls.Get(reply.ID)
	if !ok {
		return
	}
	c.acks.confirm(k.confirms)
	reply.Result = wire.Keep(reply.Result)
	if reply.Err != nil {
		c.end(k, nil, errorOf(reply))
	} else {
		c.end(k, reply.Result, nil)
	}
}

func (c *Conn) end(k *call, result []byte, err error) {
	if k.ended {
		return
	}
	c.calls.Delete(k.id)
	k.ended = true
	k.result = result
	k.err = err
	k.done.raise()
	if k.then != nil {
		k.then()
	}
}

// abandon ends a call with what can be said of it.
func (c *Conn) abandon(k *call, cause error) {
	switch {
	case k.ended:
	case k.inDoubt():
		if k.waiting {
			c.tell(&wire.Withdraw{ID: k.id})
		}
		// The cause must not also say that nothing happened.
		if kind := new(fault.Error); errors.As(cause, &kind) {
			cause = errors.New(cause.Error())
		}
		c.end(k, nil, fault.New(fault.OutcomeUnknown, "no answer came from the broker: %w", cause))
	default:
		c.end(k, nil, c.unavailable(cause))
	}
}

// outlast waits for a call, with the lock released, and reports whether it
// ended before ctx did.
func (c *Conn) outlast(ctx context.Context, k *call) bool {
	for !k.ended && ctx.Err() == nil {
		c.sleep(ctx, &k.done)
	}
	return k.ended
}

// await is outlast, and abandons the call when ctx ends.
func (c *Conn) await(ctx context.Context, k *call) error {
	if c.outlast(ctx, k) {
		return k.err
	}
	if k.waiting && c.transport != nil {
		return c.withdraw(k, ctx.Err())
	}
	c.abandon(k, ctx.Err())
	return k.err
}

// withdraw ends a wait for room. The broker's answer then says for certain whether the commit took effect.
func (c *Conn) withdraw(k *call, cause error) error {
	const timeout = 500 * time.Millisecond
	ctx, cancel := context.WithTimeout(context.Background(), timeout)
	defer cancel()
	c.tell(&wire.Withdraw{ID: k.id})
	switch {
	case !c.outlast(ctx, k):
		c.abandon(k, cause)
	case errors.Is(k.err, fault.Full):
		return fmt.Errorf("%w, while it waited for room: %w", cause, k.err)
	}
	return k.err
}

// ask starts a call, unless ctx has ended, and awaits it.
func (c *Conn) ask(ctx context.Context, command wire.Command) ([]byte, error) {
	if err := ctx.Err(); err != nil {
		return nil, c.unavailable(err)
	}
	k := c.start(&call{command: command})
	err := c.await(ctx, k)
	return k.result, err
}

// ping ends once all that was asked on this transport is stored, or the transport ends.
func (c *Conn) ping() *call {
	k := &call{command: &wire.Ping{}, onlyNow: true}
	k.then = func() { c.welcomed(k) }
	return c.start(k)
}

// flush waits until all that was asked is stored. It waits for a broker that
// is away only if acknowledgements would be lost.
func (c *Conn) flush(ctx context.Context) {
	_ = c.await(ctx, c.ping())
	if len(c.acks.unconfirmed) == 0 {
		return
	}
	if _, err := c.ask(ctx, &wire.Ping{}); err != nil {
		c.report("acknowledgements were not confirmed, so their messages may be delivered again", err)
	}
}
