package core

import (
	"cmp"
	"slices"

	"github.com/postbag/postbag/internal/wire"
)

// commitPlan is what a commit will do, if there is room.
type commitPlan struct {
	acks    []*delivery
	cancels []*cancel
	targets []Target
	// unschedules come between the targets.
	unschedules []unschedule
	keyed       keyedSends
	// dropped counts the replies whose destination has ended. firstID is that of the last send which repeats an earlier one.
	dropped int
	firstID string
	// durable says that the outcome must be known after a restart.
	durable bool
}

// tryCommit checks everything before it changes anything.
func (c *Conn) tryCommit(s *Step, r Request, commit *wire.Commit, isNew bool) (result []byte, err error) {
	var plan commitPlan
	sender := c
	if r.branch == nil {
		plan.acks, err = c.acknowledged(commit.Acks)
	} else {
		plan.acks, err = r.branch.acknowledged()
		sender = cmp.Or(r.branch.open.sender, c)
	}
	if err != nil {
		return nil, err
	}
	plan.cancels, err = c.heldCancels(commit.Cancels)
	if err != nil {
		return nil, err
	}
	if err := sender.planSends(s, &plan, r.messages, commit); err != nil {
		return nil, err
	}
	// It is not noted as applied, so that a retry is told the same.
	if plan.firstID != "" && len(r.messages) == 1 && len(plan.acks)+len(plan.cancels) == 0 && r.branch == nil {
		return wire.Result(wire.Duplicate{MessageID: plan.firstID}), nil
	}
	if plan.dropped > 0 && s.Uptime < c.core.temporaries.ownersDue {
		return nil, errOwnerAwaited
	}
	if err := cmp.Or(c.core.checkRoomForKeys(&plan.keyed), c.core.Sending.admit(plan.targets, plan.acks)); err != nil {
		return nil, err
	}
	if isNew {
		if err := c.core.parking.checkNobodyWaits(r, commit, plan.targets, plan.acks); err != nil {
			return nil, err
		}
	}
	if err := c.core.conclude(s, r, &plan); err != nil {
		return nil, err
	}
	sender.sent.add(s, len(r.messages))
	c.applied(s, r, plan.durable)
	return nil, nil
}

// conclude carries out a plan that has been admitted, or prepares it.
func (c *Core) conclude(s *Step, r Request, plan *commitPlan) error {
	switch {
	case r.prepares:
		return r.branch.prepare(s, plan)
	case r.branch != nil:
		r.branch.endCommitted(s)
	}
	c.carryOut(s, plan)
	return nil
}

func (c *Conn) planSends(s *Step, plan *commitPlan, messages []Message, commit *wire.Commit) error {
	plan.targets = make([]Target, 0, len(messages))
	for i := range messages {
		if err := c.planSend(s, plan, &messages[i], commit); err != nil {
			return err
		}
		if i == 0 { // the other messages are likely to have as many copies
			plan.targets = slices.Grow(plan.targets, min(len(plan.targets)*(len(messages)-1), maxTargets))
		}
	}
	return nil
}

func (c *Conn) planSend(s *Step, plan *commitPlan, m *Message, commit *wire.Commit) (err error) {
	byHandler := commit.Replies || len(plan.acks) > 0
	if byHandler && m.Envelope.Death == nil && c.core.temporaries.hasEnded(m.Envelope.Destination) {
		plan.dropped++
		return nil
	}
	if id, isRepeat := c.core.firstWithKey(s, m, &plan.keyed); isRepeat {
		plan.firstID = id
		return nil
	}
	switch {
	case commit.Literal && m.Envelope.Death == nil:
		plan.targets, err = c.core.Sending.appendLiteral(plan.targets, m)
	case isScheduleRequest(m.Envelope):
		err = c.core.scheduler.planRequest(plan, m.Envelope, c)
	default:
		plan.targets, err = c.core.Sending.appendTargets(plan.targets, m, c)
	}
	plan.durable = plan.durable || !m.Envelope.NonPersistent
	return err
}

func (c *Core) carryOut(s *Step, plan *commitPlan) {
	for _, ack := range plan.acks {
		plan.durable = plan.durable || ack.item.Stored
		ack.to.queue.Settle(s, ack.item)
	}
	for _, k := range plan.cancels {
		k.commit(s)
	}
	for range plan.dropped {
		s.count(ReplyDropped, "")
	}
	placed := 0
	for _, u := range plan.unschedules {
		c.Sending.placeAll(s, plan.targets[placed:u.before])
		placed = u.before
		c.scheduler.cancel(s, u.id)
	}
	c.Sending.placeAll(s, plan.targets[placed:])
	c.rememberKeys(s, &plan.keyed)
	plan.durable = plan.durable || len(plan.cancels)+len(plan.unschedules)+len(plan.keyed.messages) > 0 || slices.ContainsFunc(plan.targets, Target.lasts)
}
