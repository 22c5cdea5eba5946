package console

import (
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/postbag/postbag/internal/fault"
	"github.com/postbag/postbag/internal/message"
	"github.com/postbag/postbag/internal/wire"
	"github.com/postbag/postbag/jms"
	"github.com/postbag/postbag/jms/admin"
)

// A job must change only the messages that its confirmation has counted. A range of numbers
// keeps later messages out. This file has what else is needed.

// maxListedBytes keeps a form with its message IDs within maxForm, even if every byte is escaped.
const maxListedBytes = maxForm / 4

// keepToQueue puts a queue's ID into a change. A later queue of the same name numbers its messages from 1 again.
func (p *pageRequest) keepToQueue(ch *change, id uint64) error {
	confirmed, err := p.number("source")
	if err != nil {
		return err
	}
	if confirmed != 0 && confirmed != id {
		return fault.New(fault.InvalidDestination, "nothing was changed: the queue has been deleted and created again since these messages were chosen")
	}
	ch.choice.Set("source", formatNumber(id))
	return nil
}

// keepToDMQ takes the ID from an entry, since a user that repairs dead messages may not see the queue itself.
func (p *pageRequest) keepToDMQ(ch *change) error {
	broker, err := p.connect()
	if err != nil {
		return err
	}
	first, err := collect(broker.DeadMessages(p.ctx, admin.DeadQuery{MessageQuery: admin.MessageQuery{Limit: 1, NoBodies: true}}))
	if err != nil || len(first) == 0 {
		return err
	}
	entry, err := wire.ParseEntryID(first[0].EntryID)
	if err != nil {
		return err
	}
	return p.keepToQueue(ch, entry.Queue)
}

// mayMatchOthersLater reports whether a message of the range can come to match while it waits in its queue.
func (ch change) mayMatchOthersLater() bool {
	if ch.isDead() || len(ch.query.IDs) > 0 {
		return false
	}
	return ch.query.State != "" || ch.how.Action == admin.Release || strings.Contains(ch.query.Selector, message.DeliveryCountProperty)
}

// listMatches repeats a dry run, and returns the IDs of what it counts. They are nil if a form cannot hold them.
func (ch change) listMatches(ctx context.Context, broker *admin.Client, counted admin.Tally) (tally admin.Tally, ids []string, err error) {
	if counted.Changed == 0 || counted.Changed > wire.MaxIDs {
		return counted, nil, nil
	}
	ch.query.After = counted.After
	ch.query.Through = counted.Through
	size := 0
	how := ch.dryRun()
	how.Each = func(o admin.Outcome) {
		if o.Err == nil {
			ids = append(ids, o.MessageID)
			size += len(o.MessageID)
		}
	}
	tally, err = ch.apply(ctx, broker, how)
	if len(ids) > wire.MaxIDs || size > maxListedBytes {
		ids = nil
	}
	return tally, ids, err
}

// applyToListed changes the listed messages in whatever state they are now. As with a selector, one that has gone is no refusal.
func (ch change) applyToListed(ctx context.Context, broker *admin.Client, how admin.Change) (admin.Tally, error) {
	isGone := func(o admin.Outcome) bool { return errors.Is(o.Err, jms.ErrNoMessage) }
	gone := 0
	how.Each = func(o admin.Outcome) {
		if isGone(o) {
			gone++
		}
	}
	tally, err := broker.ChangeMessages(ctx, ch.from, admin.MessageQuery{IDs: ch.listed, After: ch.query.After, Through: ch.query.Through}, how)
	tally.Refused -= gone
	tally.Refusals = slices.DeleteFunc(slices.Clone(tally.Refusals), isGone)
	return tally, err
}
