package client

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/postbag/postbag/internal/fault"
	"github.com/postbag/postbag/internal/message"
)

// batchRun settles one batch. Each call of the handler settles a message or
// halves a part, so n messages take fewer than 2n calls.
type batchRun struct {
	consumer *Consumer
	session  *Session
	listener *BatchListener
	// parts are yet to be handled, the last first.
	parts [][]*Delivery
	// position is each message's place in the batch, and heldUp that of each group's first message that has gone back.
	position map[*Delivery]int
	heldUp   map[groupKey]int
}

type groupKey struct {
	queue uint64
	name  string
}

func (d *Delivery) group() (key groupKey, isGrouped bool) {
	name := d.Property(message.GroupProperty)
	if name == nil || name == "" {
		return groupKey{}, false
	}
	return groupKey{d.Ref.Queue, fmt.Sprint(name)}, true
}

func (c *Consumer) runBatch(ctx context.Context, t *BatchListener, batch []*Delivery) {
	s := c.session
	r := &batchRun{
		consumer: c, session: s, listener: t, parts: [][]*Delivery{batch},
		position: make(map[*Delivery]int, len(batch)), heldUp: map[groupKey]int{},
	}
	for i, d := range batch {
		r.position[d] = i
	}
	transport, claimed := batch[0].transport, batch[0].maybeDelivered
	marked := s.startListener(ctx, delays{})
	defer s.endListener()
	r.handle(marked, r.takePart())
	for len(r.parts) > 0 && ctx.Err() == nil && !c.closed && transport.alive(time.Now()) {
		if part := r.withoutBlocked(r.takePart()); len(part) > 0 {
			r.handle(marked, part)
		}
	}
	for len(r.parts) > 0 {
		s.giveBack(r.takePart(), Verdict{Uncharged: true})
	}
	if claimed {
		s.storeVerdicts(marked)
	}
}

func (r *batchRun) takePart() []*Delivery {
	last := len(r.parts) - 1
	part := r.parts[last]
	r.parts = r.parts[:last]
	return part
}

// split has the first half handled next, which keeps the order.
func (r *batchRun) split(part []*Delivery) {
	half := len(part) / 2
	r.parts = append(r.parts, part[half:], part[:half])
}

// withoutBlocked gives back, uncharged, the messages that may not be handed over again.
func (r *batchRun) withoutBlocked(part []*Delivery) (rest []*Delivery) {
	now := time.Now()
	for _, d := range part {
		if r.isHeldUp(d) || r.consumer.expired(d, now) {
			r.session.giveBack([]*Delivery{d}, Verdict{Uncharged: true})
		} else {
			rest = append(rest, d)
		}
	}
	return rest
}

func (r *batchRun) isHeldUp(d *Delivery) bool {
	if len(r.heldUp) == 0 {
		return false
	}
	key, _ := d.group()
	first, found := r.heldUp[key]
	return found && first < r.position[d]
}

// outcome is what one call of the handler has said. A verdict is nil for success.
type outcome struct {
	permits  []*Permit
	failures []error
	verdicts []*Verdict
	err      error
	verdict  *Verdict
}

func (r *batchRun) call(ctx context.Context, part []*Delivery) (o outcome) {
	s, logger := r.session, r.session.conn.options.Logger
	o.permits = make([]*Permit, len(part))
	for i := range part {
		o.permits[i] = &Permit{owner: i}
	}
	o.verdicts = make([]*Verdict, len(part))
	s.held = slices.Clone(part)
	s.conn.unlocked(func() {
		asListener(func() { o.failures, o.err = r.listener.Handle(part, o.permits) })
		o.verdict = verdictOn(o.err, logger)
		for i, failure := range o.failures {
			o.verdicts[i] = verdictOn(failure, logger)
		}
	})
	if o.err == nil {
		s.awaitCallbacks(ctx)
	}
	s.held = nil
	s.shortage = nil // each permit has its own
	return o
}

// handle calls the handler once, and settles what that call has decided.
func (r *batchRun) handle(ctx context.Context, part []*Delivery) {
	s := r.session
	o := r.call(ctx, part)
	blames := slices.ContainsFunc(o.verdicts, func(v *Verdict) bool { return v != nil })
	// An uncharged verdict, such as a snooze or an outage, has no culprit to look for.
	isForAll := o.verdict != nil && (len(part) == 1 || o.verdict.Uncharged)
	tooLarge := blames && s.pending.overflowed && len(part) > 1
	if tooLarge || (o.verdict != nil && !blames && !isForAll) {
		s.discard()
		r.split(part)
		return
	}
	var rest []*Delivery
	var owners []int
	for i, d := range part {
		switch {
		case r.isHeldUp(d):
			s.giveBack([]*Delivery{d}, Verdict{Uncharged: true})
		case o.verdicts[i] != nil:
			r.fail(d, *o.verdicts[i], o.permits[i].shortage, o.failures[i])
		case isForAll:
			r.fail(d, *o.verdict, o.permits[i].shortage, o.err)
		default:
			rest = append(rest, d)
			owners = append(owners, i)
		}
	}
	switch {
	case len(rest) == 0:
		s.discard()
	case o.verdict != nil || (s.pending.entangled && len(rest) < len(part)):
		s.discard()
		r.parts = append(r.parts, rest)
	default:
		r.commit(ctx, rest, owners)
	}
}

// fail gives a message back. The later ones of its group will follow it.
func (r *batchRun) fail(d *Delivery, v Verdict, lack *shortage, reason error) {
	s := r.session
	s.running.delays = r.listener.delaysOf(d)
	s.shortage = lack
	s.giveBack([]*Delivery{d}, s.applyShortage(s.running.delays.apply(v)))
	if key, isGrouped := d.group(); isGrouped {
		r.heldUp[key] = r.position[d]
	}
	s.conn.unlocked(func() { r.listener.Failed(d, reason) })
}

// commit stores the work of the deliveries that have succeeded. If the broker refuses
// that, each commits by itself, so only those whose own sends are refused return.
func (r *batchRun) commit(ctx context.Context, done []*Delivery, owners []int) {
	s := r.session
	tx := s.pending
	s.conn.rollBackCancels(tx.keepOnly(owners))
	s.pending = tx
	s.pending.keepsCancels = true
	err := s.tryCommit(ctx, done)
	if err == nil {
		return
	}
	switch {
	case tx.entangled && !isInterruption(err):
		s.conn.rollBackCancels(tx.cancelNumbers())
		r.split(done)
	case isInterruption(err) || len(done) == 1:
		s.conn.rollBackCancels(tx.cancelNumbers())
		for _, d := range done {
			r.refused(d, err)
		}
	default:
		shares := tx.byOwner()
		for i, d := range done {
			r.commitAlone(ctx, d, shares[owners[i]])
		}
	}
}

func (r *batchRun) commitAlone(ctx context.Context, d *Delivery, tx transaction) {
	s := r.session
	s.pending = tx
	if r.isHeldUp(d) {
		s.discard()
		s.giveBack([]*Delivery{d}, Verdict{Uncharged: true})
		return
	}
	if err := s.tryCommit(ctx, []*Delivery{d}); err != nil {
		r.refused(d, err)
	}
}

func (r *batchRun) refused(d *Delivery, err error) {
	if isInterruption(err) {
		r.fail(d, Verdict{Uncharged: true}, nil, err)
		return
	}
	lack, _ := errors.AsType[*shortage](err)
	r.fail(d, Verdict{Detail: err.Error()}, lack, fmt.Errorf("its work was not committed: %w", err))
}

// isInterruption reports whether a commit's error says nothing about its sends.
func isInterruption(err error) bool {
	return errors.Is(err, errTakenBack) || errors.Is(err, fault.Unavailable|fault.OutcomeUnknown|fault.Closed)
}
