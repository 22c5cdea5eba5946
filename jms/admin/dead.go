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

// DeadQuery chooses dead messages. A zero field matches all.
type DeadQuery struct {
	MessageQuery
	// EntryID keeps to one entry, whatever After and Through are. If there is none, the error matches jms.ErrNoMessage.
	EntryID string
	// Origin is where the message was sent.
	Origin jms.Destination
	Cause  dmq.Cause
	// ErrorKey is the Key of a [DeadError].
	ErrorKey uint64
}

func (q DeadQuery) selection() (wire.Selection, error) {
	filter := &wire.DeadFilter{Entry: q.EntryID, Cause: message.Cause(q.Cause), Error: q.ErrorKey}
	switch origin := q.Origin.(type) {
	case nil:
	case jms.Queue:
		filter.Origin = message.Destination{Name: string(origin)}
	case jms.Topic:
		filter.Origin = message.Destination{Topic: true, Name: string(origin)}
	default:
		return wire.Selection{}, fault.New(fault.InvalidDestination, "the origin is %T, not a Queue or a Topic", origin)
	}
	// To the broker a misspelt cause matches nothing, and the queue would look empty.
	if q.Cause != "" && !slices.Contains(message.Causes, filter.Cause) {
		return wire.Selection{}, fault.New(fault.InvalidArgument, "the cause %.64q is not one of %q", q.Cause, message.Causes)
	}
	return wire.Selection{Dead: filter, Selector: q.Selector, State: wire.State(q.State), IDs: q.IDs}, nil
}

// DeadMessages is [Client.Messages] for the dead message queue. [dmq.Client.Get] gives an entry's cause and detail.
func (c *Client) DeadMessages(ctx context.Context, q DeadQuery) iter.Seq2[StoredMessage, error] {
	chosen, err := q.selection()
	if err != nil {
		return failedListing(err)
	}
	return c.browse(ctx, chosen, q.MessageQuery)
}

// DeadGroup is the dead messages of one origin and one cause.
type DeadGroup struct {
	Origin jms.Destination
	// Cause is "" for messages that were in the queue before it became the dead message queue.
	Cause dmq.Cause
	Count int
	// Oldest and Newest are times of death.
	Oldest, Newest time.Time
	// Errors are the commonest, in that order. The rest of Count have others.
	Errors []DeadError
}

// DeadError is the messages of a group whose last error was the same.
type DeadError struct {
	Key uint64 `json:"key"`
	// Text is whole, as the entries have it. It is "" for those that have none.
	Text  string `json:"text"`
	Count int    `json:"count"`
}

// DeadGroups counts the dead messages that match and that the user may see, and returns the largest group first. It gives up
// to errorsPerGroup of each group's errors, which is at most 100, and 5,000 in all. Without a selector or
// IDs, it reads only those messages that the broker has not read since it started.
func (c *Client) DeadGroups(ctx context.Context, q DeadQuery, errorsPerGroup int) ([]DeadGroup, error) {
	chosen, err := q.selection()
	if err != nil {
		return nil, err
	}
	counted, err := query[[]wire.DeadGroup](ctx, c, &wire.CountDead{Selection: chosen, After: q.After, Through: q.Through, Errors: errorsPerGroup})
	groups := make([]DeadGroup, len(counted))
	for i, g := range counted {
		groups[i] = DeadGroup{
			Origin: jmsHook.Destination(g.Origin), Cause: dmq.Cause(g.Cause), Count: g.Count, Oldest: time.Unix(0, g.Oldest), Newest: time.Unix(0, g.Newest),
		}
		for _, e := range g.Errors {
			groups[i].Errors = append(groups[i].Errors, DeadError(e))
		}
	}
	return groups, err
}
