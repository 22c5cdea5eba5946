package admin

import (
	"cmp"
	"context"
	"math"
	"time"

	"golang.org/x/time/rate"

	"github.com/postbag/postbag/internal/fault"
	"github.com/postbag/postbag/internal/wire"
)

// Action is what an operator does to a message.
type Action string

const (
	// Delete removes it for good.
	Delete Action = "delete"
	// Move puts it at the end of the queue Change.To, as a send would. It keeps its ID, its own expiry,
	// what is left of its delay, and its count of deliveries, of which none is charged there. A dead message is re-registered.
	Move Action = "move"
	// DeadLetter puts it in the dead message queue, with the cause dmq.ByOperator.
	DeadLetter Action = "dead"
	// Release makes it ready now, if it is delayed, waits for a retry or is in flight.
	Release Action = "release"
	// Reregister makes a new message of a dead one, for where it came from or for the queue Change.To.
	Reregister Action = "reregister"
)

// Change says what to do to the messages that a query chooses.
type Change struct {
	Action Action
	To     string
	// Force closes the connection of a client that does not give a message back, and marks
	// what it held as possibly processed. Without it, such a message is refused.
	Force bool
	// DryRun changes nothing. It counts a message in flight as changed, and does not ask whether the target has room.
	DryRun bool
	// AtMost, unless it is 0, bounds the messages that are changed or refused. Give it the count of a dry run, since
	// messages can enter a state afterwards. If more match, they stay, and the error matches jms.ErrLimitExceeded.
	AtMost int
	// PerSecond, unless it is 0, bounds the rate.
	PerSecond float64
	// Each, if set, is told of every message in order. The broker must then read them all, which a plain Delete or a dry run need not.
	Each func(Outcome)
	// Progress, if set, is called after each batch.
	Progress func(Tally)
}

// Outcome is what came of one message.
type Outcome struct {
	MessageID string
	// EntryID is set by [Client.ChangeDeadMessages], and NewMessageID by a re-registration.
	EntryID, NewMessageID string
	// State is the one that the message was found in.
	State             State
	PossiblyProcessed bool
	// Err is why the message stays as it is, or nil. It matches jms.ErrNoMessage for an ID that was not found.
	Err error
}

// Tally counts what an action has done.
type Tally struct {
	Changed, Refused int
	// Refusals are the first ten.
	Refusals []Outcome
	// After and Through bound the numbers of the messages that were chosen. Put those of a dry
	// run in the query, and the action leaves alone what has arrived since. Both are 0 if none was.
	After, Through uint64
}

func (t Tally) chosen() int { return t.Changed + t.Refused }

const (
	maxRefusals = 10
	// batchTimeout is how long a batch under way is awaited once the context has ended.
	batchTimeout = 10 * time.Second
)

// ChangeMessages applies an action to the messages that match, oldest first. Each changes in one atomic
// step, or not at all. One in flight is first recalled from its consumer's prefetch. A message that is refused
// is counted, and the others go on; but a target that is full or stopped ends the call, so that the order holds.
//
// The Tally is true with an error too: when ctx ends, the batch under way is awaited for up to ten seconds.
// Only if the error matches jms.ErrOutcomeUnknown may one more batch have taken effect.
func (c *Client) ChangeMessages(ctx context.Context, from Source, q MessageQuery, change Change) (Tally, error) {
	chosen, err := q.selection(from)
	if err != nil {
		return Tally{}, err
	}
	return c.changeSelection(ctx, chosen, q, change)
}

// ChangeDeadMessages is [Client.ChangeMessages] for the dead message queue. A message whose origin is full or gone is refused, and the others go on.
func (c *Client) ChangeDeadMessages(ctx context.Context, q DeadQuery, change Change) (Tally, error) {
	chosen, err := q.selection()
	if err != nil {
		return Tally{}, err
	}
	return c.changeSelection(ctx, chosen, q.MessageQuery, change)
}

// changing is one call of ChangeMessages.
type changing struct {
	Change
	tally   Tally
	missing search
	isDead  bool
}

func (c *Client) changeSelection(ctx context.Context, chosen wire.Selection, q MessageQuery, change Change) (Tally, error) {
	run := &changing{Change: change, missing: newSearch(q.IDs), isDead: chosen.Dead != nil}
	request := wire.ChangeMessages{
		Selection: chosen, After: q.After, Through: q.Through, Action: wire.Action(change.Action),
		To: change.To, Force: change.Force, DryRun: change.DryRun, Itemize: change.Each != nil || run.missing != nil,
	}
	pace := rate.NewLimiter(rate.Inf, 1)
	if change.PerSecond > 0 && !change.DryRun {
		const batchesPerSecond = 10
		request.Limit = int(min(math.Ceil(change.PerSecond/batchesPerSecond), wire.MaxPage))
		pace = rate.NewLimiter(rate.Limit(change.PerSecond), request.Limit)
		pace.AllowN(time.Now(), request.Limit)
	}
	for {
		if change.AtMost > 0 {
			request.Limit = min(cmp.Or(request.Limit, change.AtMost), change.AtMost-run.tally.chosen())
		}
		batch, err := c.changeBatch(ctx, request)
		if err != nil {
			return run.tally, err
		}
		run.add(batch)
		if batch.Halt != nil {
			return run.tally, batch.Halt
		}
		if batch.After == batch.Through || run.missing.isOver() {
			run.reportMissing(q.IDs)
			return run.tally, nil
		}
		request.After, request.Through = batch.After, batch.Through
		if change.AtMost > 0 && run.tally.chosen() >= change.AtMost {
			return run.tally, c.checkNoneLeft(ctx, request, change.AtMost)
		}
		select {
		case <-time.After(pace.ReserveN(time.Now(), batch.Changed).Delay()):
		case <-ctx.Done():
		}
	}
}

// checkNoneLeft is a dry run of the rest of a change, up to the first message that matches.
func (c *Client) checkNoneLeft(ctx context.Context, rest wire.ChangeMessages, counted int) error {
	rest.DryRun, rest.Itemize, rest.Limit = true, false, 1
	for rest.After < rest.Through {
		batch, err := c.changeBatch(ctx, rest)
		switch {
		case err != nil:
			return err
		case batch.First != 0:
			return fault.New(fault.LimitExceeded, "more messages match than the %d that were counted, and the newest were left: run it again", counted)
		}
		rest.After, rest.Through = batch.After, batch.Through
	}
	return nil
}

func (c *Client) changeBatch(ctx context.Context, request wire.ChangeMessages) (wire.Changes, error) {
	if ctx.Err() != nil {
		return wire.Changes{}, context.Cause(ctx)
	}
	if request.DryRun {
		return query[wire.Changes](ctx, c, &request)
	}
	graceful, cancel := context.WithCancel(context.WithoutCancel(ctx))
	defer cancel()
	defer context.AfterFunc(ctx, func() { time.AfterFunc(batchTimeout, cancel) })()
	return query[wire.Changes](graceful, c, &request)
}

func (run *changing) add(batch wire.Changes) {
	run.tally.Changed += batch.Changed
	if batch.First != 0 && run.tally.Through == 0 {
		run.tally.After = batch.First - 1
	}
	run.tally.Through = max(run.tally.Through, batch.Last)
	for _, o := range batch.Outcomes {
		outcome := Outcome{MessageID: o.ID, NewMessageID: o.NewID, State: State(o.State), PossiblyProcessed: o.PossiblyProcessed}
		if run.isDead {
			outcome.EntryID = o.Ref.EntryID()
		}
		if o.Refusal != nil {
			outcome.Err = o.Refusal
		}
		delete(run.missing, o.ID)
		run.report(outcome)
	}
	if run.Progress != nil {
		run.Progress(run.tally)
	}
}

func (run *changing) report(outcome Outcome) {
	if outcome.Err != nil {
		run.tally.Refused++
	}
	if outcome.Err != nil && len(run.tally.Refusals) < maxRefusals {
		run.tally.Refusals = append(run.tally.Refusals, outcome)
	}
	if run.Each != nil {
		run.Each(outcome)
	}
}

func (run *changing) reportMissing(ids []string) {
	for _, id := range ids {
		if run.missing[id] {
			delete(run.missing, id)
			run.report(Outcome{MessageID: id, Err: fault.New(fault.NoMessage, "it is not there: it may have been acknowledged, have expired or have moved")})
		}
	}
}
