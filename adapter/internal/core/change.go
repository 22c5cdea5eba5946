package core

import (
	"cmp"
	"time"

	"github.com/postbag/postbag/adapter/internal/queue"
	"github.com/postbag/postbag/internal/fault"
	"github.com/postbag/postbag/internal/message"
	"github.com/postbag/postbag/internal/wire"
)

// maxUnreadBatch bounds a batch whose bodies are not needed.
const maxUnreadBatch = 4096

// change is one batch of an operator's action. It reads the bodies, takes the prefetch
// back if it must, and then changes the messages and answers in one step.
type change struct {
	*selection
	request Request
	command *wire.ChangeMessages
	action  action
	chosen  []chosenMessage
	result  wire.Changes
	answer  answerFunc
}

type chosenMessage struct {
	item  *queue.Item
	state wire.State
	// origin is a dead message's.
	origin message.Destination
	// envelope is nil if nothing needs it.
	envelope *message.Envelope
}

func (c *Conn) changeMessages(s *Step, r Request, command *wire.ChangeMessages) error {
	return c.lookUp(s, r, func(s *Step, answer answerFunc) {
		ch := &change{request: r, command: command, answer: answer}
		if err := ch.start(s, c); err != nil {
			answer(s, nil, err)
		}
	})
}

func (ch *change) start(s *Step, c *Conn) (err error) {
	command := ch.command
	q, err := ch.findQueue(c)
	if err != nil {
		return err
	}
	ch.selection = c.newSelection(q, &command.Selection, ch.request.selector)
	ch.action, err = ch.newAction()
	if err != nil {
		return err
	}
	limit := maxUnreadBatch
	if command.Limit > 0 && ch.selector == nil && ch.ids == nil {
		limit = min(limit, command.Limit)
	}
	batch, last := nextBatch(q.between(ch.result.After+1, ch.result.Through), ch.isEligible, ch.needsEnvelope, limit)
	ch.passTo(last)
	var toRead []*queue.Item
	for _, it := range batch {
		if ch.needsEnvelope(it) {
			toRead = append(toRead, it)
		}
	}
	q.withBodies(s, toRead, func(s *Step) { ch.choose(s, batch) })
	return nil
}

// findQueue also sets the range of numbers.
func (ch *change) findQueue(c *Conn) (q *Queue, err error) {
	command, result := ch.command, &ch.result
	if command.Dead != nil {
		q, result.After, result.Through, err = c.core.deadLetters.rangeOf(command.Dead, command.After, command.Through)
		return q, err
	}
	q, err = c.find(command.Source, c.authorizeChangeOf)
	if err != nil {
		return nil, err
	}
	result.After, result.Through = q.rangeOf(command.After, command.Through)
	return q, nil
}

// passTo has the next batch begin after a message, or with nil has there be none.
func (ch *change) passTo(last *queue.Item) {
	ch.result.After = ch.result.Through
	if last != nil {
		ch.result.After = last.Seq
	}
}

// isEligible has a release pass over the messages that are ready, unless they are named.
func (ch *change) isEligible(it *queue.Item) bool {
	return ch.mayMatch(it) && (ch.command.Action != wire.ActionRelease || ch.ids != nil || ch.queue.stateOf(it) != wire.StateReady)
}

// needsEnvelope is true for any message that may be refused, since the outcome names it.
func (ch *change) needsEnvelope(it *queue.Item) bool {
	isPlain := ch.command.DryRun || ch.command.Action == wire.ActionDelete
	return !isPlain || ch.command.Itemize || ch.needsBody(it) || ch.queue.lacksDeadRow(it) || ch.queue.stateOf(it) == wire.StateInDoubt || ch.queue.preparedBy(it) != nil
}

func (ch *change) choose(s *Step, batch []*queue.Item) {
	q, mustRecall := ch.queue, false
	for i, it := range batch {
		if m, isChosen := ch.examine(it); isChosen {
			ch.chosen = append(ch.chosen, m)
			mustRecall = mustRecall || m.state == wire.StateInFlight
		}
		isFull := ch.command.Limit > 0 && len(ch.chosen) == ch.command.Limit
		if i < len(batch)-1 && (isFull || (ch.selector != nil && q.core.env.OverBudget())) {
			ch.passTo(it)
			break
		}
	}
	if mustRecall && !ch.command.DryRun {
		q.consumers.afterRecall(s, ch.apply)
	} else {
		ch.apply(s)
	}
}

func (ch *change) examine(it *queue.Item) (m chosenMessage, isChosen bool) {
	q := ch.queue
	if q.deleted || !ch.isEligible(it) {
		return m, false
	}
	m = chosenMessage{item: it, state: q.stateOf(it)}
	if q.traits.DMQ {
		row, _ := q.deadRowOf(it)
		m.origin = row.group.Value().origin
	}
	if it.Body == nil {
		return m, true
	}
	m.envelope = q.Envelope(it)
	return m, ch.matches(it, m.envelope)
}

func (ch *change) apply(s *Step) {
	c, q := ch.conn, ch.queue
	if c.closed { // the client will ask again on its next transport
		return
	}
	if err := ch.checkAgain(); err != nil {
		ch.answer(s, nil, err)
		return
	}
	for i, m := range ch.chosen {
		if m.item.State() == queue.Gone {
			continue
		}
		if err := ch.applyTo(s, m); err != nil {
			ch.result.Halt = fault.Flatten(err)
			ch.result.After = m.item.Seq - 1
			break
		}
		if ch.action.makesCopies && !ch.command.DryRun && i < len(ch.chosen)-1 && q.core.env.OverBudget() {
			ch.passTo(m.item)
			break
		}
	}
	q.forgetSettledDeaths()
	result := wire.Result(ch.result)
	if ch.result.Changed > 0 && !ch.command.DryRun {
		c.keepResult(s, ch.request, result)
		c.recordApplied(s, ch.request, true)
		ch.auditBatch(s)
	}
	ch.answer(s, result, nil)
}

// checkAgain follows the waiting, in which rights may have been lost.
func (ch *change) checkAgain() error {
	switch {
	case ch.queue.deleted:
		return errNoSource
	case ch.command.To != "" && !ch.conn.rights.MaySend(ch.target()):
		return ch.conn.deny("send to " + ch.target().String())
	case ch.dead != nil:
		return ch.conn.authorizeDead()
	}
	return ch.conn.authorizeChangeOf(ch.queue)
}

// applyTo records the outcome. It returns an error only if the whole action must stop.
func (ch *change) applyTo(s *Step, m chosenMessage) error {
	q, it := ch.queue, m.item
	outcome := wire.Outcome{Ref: q.refOf(it), State: m.state}
	if m.envelope != nil {
		outcome.ID = m.envelope.ID
	} else if d, delivered := q.holders[it].(*delivery); delivered {
		outcome.ID = d.messageID
	}
	refusal := ch.checkMessage(m)
	var carryOut func(*Step)
	if refusal == nil && !ch.command.DryRun {
		carryOut, refusal = ch.action.prepare(s, m, &outcome)
		if refusal != nil && ch.action.haltsWhenRefused {
			return refusal
		}
	}
	ch.result.First = cmp.Or(ch.result.First, it.Seq)
	ch.result.Last = it.Seq
	if refusal != nil {
		outcome.Refusal = fault.Flatten(refusal)
		ch.result.Outcomes = append(ch.result.Outcomes, outcome)
		ch.auditMessage(s, m, outcome, refusal)
		return nil
	}
	if carryOut != nil {
		ch.takeFromHolder(s, it)
		outcome.PossiblyProcessed = it.Past().MaybeDelivered
		carryOut(s)
		ch.auditMessage(s, m, outcome, nil)
	}
	ch.result.Changed++
	if ch.command.Itemize {
		ch.result.Outcomes = append(ch.result.Outcomes, outcome)
	}
	return nil
}

// checkMessage reports why no action, or not this one, can be applied to a message.
func (ch *change) checkMessage(m chosenMessage) error {
	c, q, it := ch.conn, ch.queue, m.item
	if q.traits.DMQ {
		if err := c.authorizeRepair(m.origin, ch.command.Action != wire.ActionReregister || ch.command.To != ""); err != nil {
			return err
		}
	}
	holder, since := q.holdOf(it)
	switch state := q.stateOf(it); {
	case state == wire.StatePrepared:
		return q.preparedBy(it).errHolds()
	case state == wire.StateInDoubt && q.traits.Transfers:
		return fault.New(fault.InUse, "it is in doubt, so the peer may have it: wait for its verdict, or run postbag transfer abandon")
	case state == wire.StateInDoubt:
		return fault.New(fault.InUse, "it is in doubt, so another broker may have it: wait for its verdict, or run postbag network forget")
	case state == wire.StatePendingDead && (ch.command.Action == wire.ActionRelease || ch.command.Action == wire.ActionDeadLetter):
		return fault.New(fault.IllegalState, "it is on its way to the dead message queue")
	case state == wire.StatePendingDead && ch.command.Action == wire.ActionMove && it.Past().Transit != nil && it.Past().Transit.Cause == message.InDoubt:
		return fault.New(fault.IllegalState, "the peer may have it, and only the dead message queue can record that: make room there")
	case holder != nil && !ch.command.Force && !ch.command.DryRun:
		return fault.New(fault.InUse, "%s has held it for %v, and has not given it back: --force closes that connection, and the message may then have been processed",
			c.describeHolder(holder, q), time.Duration(q.core.step.Uptime-since).Round(time.Second))
	case holder != nil && ch.command.Force && ch.dead != nil && c.authorizeChangeOf(q) != nil:
		return c.deny("close a consumer of the dead message queue")
	}
	return nil
}

func (ch *change) takeFromHolder(s *Step, it *queue.Item) {
	if holder := ch.queue.holderOf(it); holder != nil {
		ch.conn.closeHolder(s, holder)
	}
}

// closeHolder ends another connection, as part of an operator's action on its messages.
func (c *Conn) closeHolder(s *Step, holder *Conn) {
	c.audit(s, "connection close", append([]any{"connection", holder.publicID()}, holder.auditWords()...), nil, nil)
	holder.closeForOperator(s)
}
