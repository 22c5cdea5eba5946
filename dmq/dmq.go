// Package dmq inspects and repairs a broker's dead message queue, where expired
// and undeliverable messages end up.
//
// Its calls take effect at once, outside any transaction of the session, and
// work while the queue is stopped.
package dmq

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"slices"
	"time"

	"github.com/postbag/postbag/internal/client"
	"github.com/postbag/postbag/internal/fault"
	"github.com/postbag/postbag/internal/hook"
	"github.com/postbag/postbag/internal/message"
	"github.com/postbag/postbag/internal/wire"
	"github.com/postbag/postbag/jms"
)

var jmsHook = hook.Open(jms.Session{})

// Cause says why a message died.
type Cause string

const (
	// Expired says that its time to live ended.
	Expired Cause = "expired"
	// MaxDeliveries says that its last allowed delivery failed.
	MaxDeliveries Cause = "max_deliveries"
	// Rejected says that a handler returned the error of mdb.Reject.
	Rejected Cause = "rejected"
	// SubscriptionChanged says that it was waiting in a subscription whose topic or selector was changed.
	SubscriptionChanged Cause = "subscription_changed"
	// ByOperator says that an operator moved it here, as postbag message dead does.
	ByOperator Cause = "operator"
)

// The causes that belong to transfer between servers.
const (
	// TransferExpired says that its communication lifetime ended.
	TransferExpired Cause = "transfer_expired"
	// TransferFailed says that the receiver could never accept it, or had skipped it.
	TransferFailed Cause = "transfer_failed"
	// OrderBroken says that it was held behind a message that failed.
	OrderBroken Cause = "order_broken"
	// InDoubt says that it was transmitted and has no verdict, so the peer may have it too.
	InDoubt Cause = "in_doubt"
)

// Entry is a dead message, and the record of its death.
type Entry struct {
	// ID is the entry's own, because a topic's message can die once per subscription.
	ID string

	// Message is whole, with the ID that it was sent under.
	Message *jms.Message

	// Origin is its own queue or topic. For a topic, Subscription is where it died,
	// or "" if that subscription had no name.
	Origin       jms.Destination
	Subscription string

	Cause Cause

	// Detail is the handler's last error, cut to 4 KiB, or "".
	Detail string

	// Deliveries is how often it was delivered.
	Deliveries int

	// Time is when it died.
	Time time.Time
}

// Filter chooses entries. A zero field matches all.
type Filter struct {
	Origin jms.Destination
	Cause  Cause

	// Selector applies to the message: see [jms.WithSelector].
	Selector string
}

// Client works on the dead message queue of a session's broker. It is safe for
// concurrent use.
type Client struct{ session *client.Session }

// New returns a client that works until the session is closed.
func New(session *jms.Session) *Client { return &Client{jmsHook.Session(session)} }

// List yields the entries that match, oldest first, without holding them all in
// memory. They may be re-registered or deleted meanwhile, and later ones are left
// out. An error is the last item.
func (c *Client) List(ctx context.Context, filter Filter) iter.Seq2[*Entry, error] {
	return func(yield func(*Entry, error) bool) {
		browse, err := filter.request()
		if err == nil {
			var m client.Stored
			for m, err = range c.session.Browse(ctx, browse) {
				if err == nil && !yield(entryOf(m), nil) {
					return
				}
			}
		}
		if err != nil {
			yield(nil, fmt.Errorf("list dead messages: %w", err))
		}
	}
}

func (f Filter) request() (wire.Browse, error) {
	dead := &wire.DeadFilter{Cause: message.Cause(f.Cause)}
	switch origin := f.Origin.(type) {
	case nil:
	case jms.Queue:
		dead.Origin = message.Destination{Name: string(origin)}
	case jms.Topic:
		dead.Origin = message.Destination{Topic: true, Name: string(origin)}
	default:
		return wire.Browse{}, fault.New(fault.InvalidDestination, "the origin is %T, not a Queue or a Topic", origin)
	}
	if f.Cause != "" && !slices.Contains(message.Causes, dead.Cause) {
		return wire.Browse{}, fault.New(fault.InvalidArgument, "the cause %.64q is not one of %q", f.Cause, message.Causes)
	}
	return wire.Browse{Dead: dead, Selector: f.Selector}, client.CheckSelector(f.Selector)
}

func entryOf(m client.Stored) *Entry {
	e := &Entry{ID: m.Ref.EntryID(), Message: jmsHook.Message(m), Time: time.Unix(0, m.Ref.Arrived)}
	e.Origin = e.Message.Destination()
	// There is no record for a message that was in the queue before it became the DMQ.
	if death := m.Death; death != nil {
		e.Cause = Cause(death.Cause)
		e.Detail = death.Detail
		e.Deliveries = int(death.Deliveries)
		if death.Durable || death.Shared {
			e.Subscription = death.Subscription
		}
	}
	return e
}

// Get returns one entry, or [jms.ErrNoMessage] when there is none with that ID.
func (c *Client) Get(ctx context.Context, id string) (*Entry, error) {
	_, err := wire.ParseEntryID(id)
	if err == nil {
		var m client.Stored
		err = fault.New(fault.NoMessage, "the entry has just left the dead message queue")
		for m, err = range c.session.Browse(ctx, wire.Browse{Dead: &wire.DeadFilter{Entry: id}}) {
			if err == nil {
				return entryOf(m), nil
			}
		}
	}
	return nil, fmt.Errorf("get dead message %.64q: %w", id, err)
}

// Reregister returns a dead message to the queue or subscription that it came
// from, and removes the entry in the same step. The message has a new ID, a new
// timestamp and a fresh count, and its time to live starts again; its OriginalID
// is the old ID. If the queue is gone or full, the entry stays.
func (c *Client) Reregister(ctx context.Context, id string) (jms.Receipt, error) {
	request := &wire.Reregister{Entry: id, MessageID: message.NewID(), Timestamp: time.Now().UnixNano()}
	receipt := jms.Receipt{MessageID: request.MessageID, Timestamp: time.Unix(0, request.Timestamp)}
	err := c.change(ctx, "re-register", id, request)
	if err != nil && !errors.Is(err, jms.ErrOutcomeUnknown) {
		receipt = jms.Receipt{}
	}
	return receipt, err
}

// Delete removes an entry for good.
func (c *Client) Delete(ctx context.Context, id string) error {
	return c.change(ctx, "delete", id, &wire.DeleteDead{Entry: id})
}

func (c *Client) change(ctx context.Context, verb, id string, command wire.Command) error {
	_, err := wire.ParseEntryID(id)
	if err == nil {
		_, err = c.session.Ask(ctx, command)
	}
	if err != nil {
		return fmt.Errorf("%s dead message %.64q: %w", verb, id, err)
	}
	return nil
}
