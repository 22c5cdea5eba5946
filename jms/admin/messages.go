package admin

import (
	"context"
	"iter"
	"slices"
	"time"

	"github.com/postbag/postbag/dmq"
	"github.com/postbag/postbag/internal/fault"
	"github.com/postbag/postbag/internal/message"
	"github.com/postbag/postbag/internal/wire"
	"github.com/postbag/postbag/jms"
)

// StoredMessage is a message that is in a queue.
type StoredMessage struct {
	Message *jms.Message
	// Number rises in the order of arrival at the queue, from 1.
	Number  uint64
	Arrived time.Time
	// EntryID names a dead message to package dmq. It is "" in a listing of [Client.Messages].
	EntryID string
}

// MessageQuery chooses messages. A zero field matches all.
type MessageQuery struct {
	// Selector applies to the message: see [jms.WithSelector].
	Selector string
	// After and Through bound the numbers: above After, and up to Through.
	After, Through uint64
	// NoBodies leaves each body empty, which is faster.
	NoBodies bool
}

// DeadQuery chooses dead messages. A zero field matches all.
type DeadQuery struct {
	MessageQuery
	// EntryID keeps to one entry, whatever After and Through are. If there is none, the error matches jms.ErrNoMessage.
	EntryID string
	// Origin is where the message was sent.
	Origin jms.Destination
	Cause  dmq.Cause
}

// Messages yields a queue's messages in order of arrival, without taking them. Unlike a
// [jms.QueueBrowser], it includes those that are delayed or in flight. Messages that
// arrive meanwhile are left out, unless Through covers them. A queue that would create
// itself looks empty until it does. The name is taken literally, even if it reads as a pattern.
// An error is the last item.
func (c *Client) Messages(ctx context.Context, queue string, q MessageQuery) iter.Seq2[StoredMessage, error] {
	request := q.request()
	request.Queue = queue
	request.All = true
	return c.browse(ctx, request)
}

// DeadMessages is [Client.Messages] for the dead message queue. With Through, a repair
// can keep to the messages that were counted, and leave alone what has died since.
// [dmq.Client.Get] gives an entry's cause and detail.
func (c *Client) DeadMessages(ctx context.Context, q DeadQuery) iter.Seq2[StoredMessage, error] {
	request := q.request()
	request.Dead = &wire.DeadFilter{Entry: q.EntryID, Cause: message.Cause(q.Cause)}
	switch origin := q.Origin.(type) {
	case nil:
	case jms.Queue:
		request.Dead.Origin = message.Destination{Name: string(origin)}
	case jms.Topic:
		request.Dead.Origin = message.Destination{Topic: true, Name: string(origin)}
	default:
		return failedListing(fault.New(fault.InvalidDestination, "the origin is %T, not a Queue or a Topic", origin))
	}
	// To the broker a misspelt cause matches nothing, and the queue would look empty.
	if q.Cause != "" && !slices.Contains(message.Causes, request.Dead.Cause) {
		return failedListing(fault.New(fault.InvalidArgument, "the cause %.64q is not one of %q", q.Cause, message.Causes))
	}
	return c.browse(ctx, request)
}

func failedListing(err error) iter.Seq2[StoredMessage, error] {
	return func(yield func(StoredMessage, error) bool) { yield(StoredMessage{}, err) }
}

func (q MessageQuery) request() wire.Browse {
	return wire.Browse{Selector: q.Selector, After: wire.Cursor{Seq: q.After, Last: q.Through}, NoBodies: q.NoBodies}
}

func (c *Client) browse(ctx context.Context, request wire.Browse) iter.Seq2[StoredMessage, error] {
	return func(yield func(StoredMessage, error) bool) {
		for stored, err := range c.session.Browse(ctx, request) {
			if err != nil {
				yield(StoredMessage{}, err)
				return
			}
			m := StoredMessage{Message: jmsHook.Message(stored), Number: stored.Ref.Seq, Arrived: time.Unix(0, stored.Ref.Arrived)}
			if request.Dead != nil {
				m.EntryID = stored.Ref.EntryID()
			}
			if !yield(m, nil) {
				return
			}
		}
	}
}
