package admin

import (
	"cmp"
	"context"
	"iter"
	"time"

	"github.com/postbag/postbag/internal/client"
	"github.com/postbag/postbag/internal/message"
	"github.com/postbag/postbag/internal/wire"
	"github.com/postbag/postbag/jms"
)

// Source is a queue by its name or, if that is "", a queue or a subscription by its [Queue] ID.
type Source struct {
	Queue string `json:"queue,omitempty"`
	ID    uint64 `json:"id,omitempty"`
}

func (s Source) check() error {
	if s.Queue == "" && s.ID != 0 {
		return nil
	}
	return message.CheckName(s.Queue)
}

// State is where a message is in its life.
type State string

const (
	// Ready says that it waits for a consumer.
	Ready State = "ready"
	// Delayed says that its delivery time has not come.
	Delayed State = "delayed"
	// Retrying says that a delivery has failed. It waits out a delay, or waits for room where its handler sends.
	Retrying State = "retrying"
	// InFlight says that a client is handling it or has prefetched it, or that an open transaction cancels it.
	InFlight State = "in_flight"
	// Prepared is one that a prepared XA transaction has received. See [Client.Transactions].
	Prepared State = "prepared"
	// InDoubt says that it was transmitted to another broker, whose verdict has not come.
	InDoubt State = "in_doubt"
	// PendingDead says that it is on its way to the dead message queue, which may have no room.
	PendingDead State = "pending_dead"
)

// StoredMessage is a message that is in a queue.
type StoredMessage struct {
	Message *jms.Message
	// Number rises in the order of arrival at the queue, from 1.
	Number  uint64
	Arrived time.Time
	// EntryID names a dead message to package dmq. It is "" in a listing of [Client.Messages].
	EntryID string
	// Size is that of the whole body and the properties, in bytes. Cut says that Message has less than the whole body.
	Size int
	Cut  bool

	State State
	// Due is when a Delayed or Retrying message becomes ready. It is zero while one waits for room.
	Due time.Time
	// Detail is the error of its last delivery from this queue, or "".
	Detail string
	// PossiblyProcessed says that a connection ended while it had the message.
	PossiblyProcessed bool
	// Holder and HeldFor are set for a message in flight. Holder is nil if the user may not see that connection.
	Holder  *Identity
	HeldFor time.Duration
}

// MessageQuery chooses messages. A zero field matches all.
type MessageQuery struct {
	// Selector applies to the message: see [jms.WithSelector].
	Selector string
	State    State
	// IDs are up to 1,000 message IDs. The search ends once each has been found.
	IDs []string
	// After and Through bound the numbers: above After, and up to Through.
	After, Through uint64

	// The rest applies only to a listing.

	// NewestFirst reverses its order, and Limit bounds its length.
	NewestFirst bool
	Limit       int
	// NoBodies leaves each body empty, which is faster. MaxBody has the broker cut those of more bytes,
	// a text between characters; a longer map or stream is left empty.
	NoBodies bool
	MaxBody  int
}

func (q MessageQuery) selection(from Source) (wire.Selection, error) {
	chosen := wire.Selection{Source: wire.Source(from), Selector: q.Selector, State: wire.State(q.State), IDs: q.IDs}
	return chosen, from.check()
}

// Messages yields the messages of a queue or a subscription in order of arrival, without taking
// them. Unlike a [jms.QueueBrowser], it includes those in every state. Messages that
// arrive meanwhile are left out. A queue that would create itself looks empty until it
// does. The name is taken literally, even if it reads as a pattern. An error is the last item.
func (c *Client) Messages(ctx context.Context, from Source, q MessageQuery) iter.Seq2[StoredMessage, error] {
	chosen, err := q.selection(from)
	if err != nil {
		return failedListing(err)
	}
	return c.browse(ctx, chosen, q)
}

func failedListing(err error) iter.Seq2[StoredMessage, error] {
	return func(yield func(StoredMessage, error) bool) { yield(StoredMessage{}, err) }
}

func (c *Client) browse(ctx context.Context, chosen wire.Selection, q MessageQuery) iter.Seq2[StoredMessage, error] {
	request := wire.Browse{
		Queue: chosen.Queue, QueueID: chosen.ID, Dead: chosen.Dead, Selector: chosen.Selector, State: chosen.State, IDs: chosen.IDs,
		All: chosen.Dead == nil, After: wire.Cursor{Seq: q.After, Last: q.Through},
		Backward: q.NewestFirst, Limit: q.Limit, NoBodies: q.NoBodies, MaxBody: q.MaxBody,
	}
	return func(yield func(StoredMessage, error) bool) {
		listed, missing := 0, newSearch(q.IDs)
		for stored, err := range c.session.Browse(ctx, request) {
			if err != nil {
				yield(StoredMessage{}, err)
				return
			}
			listed++
			delete(missing, stored.ID)
			if !yield(storedMessageOf(stored, chosen.Dead != nil), nil) || listed == q.Limit || missing.isOver() {
				return
			}
		}
	}
}

// search holds the message IDs that are yet to be found. It is nil if none was named.
type search map[string]bool

func newSearch(ids []string) search {
	if len(ids) == 0 {
		return nil
	}
	missing := search{}
	for _, id := range ids {
		missing[id] = true
	}
	return missing
}

func (s search) isOver() bool { return s != nil && len(s) == 0 }

func storedMessageOf(stored client.Stored, isDead bool) StoredMessage {
	status := cmp.Or(stored.Status, new(wire.MessageStatus))
	m := StoredMessage{
		Message: jmsHook.Message(stored), Number: stored.Ref.Seq, Arrived: time.Unix(0, stored.Ref.Arrived),
		Size: status.Size, Cut: status.Cut, State: State(status.State), Detail: status.Detail,
		PossiblyProcessed: status.PossiblyProcessed, Holder: (*Identity)(status.Holder), HeldFor: status.HeldFor,
	}
	if status.Due != 0 {
		m.Due = time.Unix(0, status.Due)
	}
	if isDead {
		m.EntryID = stored.Ref.EntryID()
	}
	return m
}
