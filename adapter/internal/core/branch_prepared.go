package core

import (
	"cmp"
	"log/slog"
	"slices"
	"time"

	"github.com/postbag/postbag/adapter/internal/access"
	"github.com/postbag/postbag/adapter/internal/keys"
	"github.com/postbag/postbag/adapter/internal/ordered"
	"github.com/postbag/postbag/adapter/internal/queue"
	"github.com/postbag/postbag/adapter/internal/store"
	"github.com/postbag/postbag/internal/fault"
	"github.com/postbag/postbag/internal/message"
	"github.com/postbag/postbag/internal/wire"
)

// A prepared branch is the Holder of the messages that it has received. Its sends wait in a queue of their own, and are
// routed again at the commit, so that they reach the subscriptions of that time. The room that they need is reserved until then.

// preparedReceive is a message that a prepared branch holds. The delivery has ended, and is nil after a restart.
type preparedReceive struct {
	queue    *Queue
	item     *queue.Item
	delivery *delivery
}

// reservation is what a prepared branch will add to a queue.
type reservation struct {
	Queue    uint64 `json:"queue"`
	Messages int    `json:"messages"`
	Bytes    int64  `json:"bytes"`
}

// preparedUse is what all prepared branches hold in a queue, and will add to it.
type preparedUse struct {
	receives, sends int
	sendBytes       int64
}

// isNeededByBranch reports whether the queue must not be deleted. A topic's sends do not need a subscription.
func (q *Queue) isNeededByBranch() bool {
	return q.prepared.receives > 0 || (q.prepared.sends > 0 && q.Def.Name != "" && !q.transient)
}

// Expired implements Holder. The message expires if it returns.
func (*branch) Expired(*Step, *queue.Item) {}

// Settled implements Holder.
func (*branch) Settled(*Step, *queue.Item) {}

// preparedBy returns the branch that holds a message, or nil.
func (q *Queue) preparedBy(it *queue.Item) *branch {
	b, _ := q.holders[it].(*branch)
	return b
}

func (b *branch) errHolds() error {
	return fault.New(fault.InUse, "the prepared transaction %s has received it: wait for its manager, or run postbag transaction commit or rollback", b.xid)
}

// preparedSends is the Kind of the one queue that holds the sends of prepared branches.
type preparedSends struct{ q *Queue }

func (preparedSends) Traits() Traits                   { return Traits{StoresAll: true, Internal: true} }
func (preparedSends) Load() error                      { return nil }
func (preparedSends) Recover(*Step, *queue.Item, bool) {}
func (preparedSends) Process(*Step) int64              { return Never }
func (preparedSends) Expire(*Step, *queue.Item)        {}
func (preparedSends) Close(*Step)                      {}

func (preparedSends) CompleteDeath(*queue.Item, *message.Envelope, *message.Death) bool { return true }

func (k preparedSends) Index(s *Step, it *queue.Item, _ *store.Row) {
	it.Expires = 0
	k.q.Messages.Add(it, "", s.Wall)
	k.q.Messages.Block(it)
}

// reservedBytes is the disk space that the commits of the prepared branches will take.
func (t *branches) reservedBytes() int64 {
	if t.sends == nil {
		return 0
	}
	return t.sends.Weight()
}

// checkRoomToPrepare adds to the admission of a commit. Each send is stored now, and again at the commit.
func (b *branch) checkRoomToPrepare(plan *commitPlan) error {
	t := b.table
	if t.listed.Len() >= maxPrepared {
		return fault.New(fault.LimitExceeded, "the broker has its maximum of %d prepared transactions: see postbag transaction list", maxPrepared)
	}
	settlesStored := slices.ContainsFunc(plan.acks, func(d *delivery) bool { return d.item.Stored })
	bytes := b.open.bytes + int64(len(b.open.messages))*itemOverhead
	if !t.core.options.Persistent {
		return t.core.Sending.checkMemory(wire.Memory, bytes, len(plan.acks) > 0)
	}
	return t.core.Sending.checkDisk(2*bytes, settlesStored)
}

// prepare takes the place of carrying out a plan that has been admitted.
func (b *branch) prepare(s *Step, plan *commitPlan) error {
	if err := b.checkRoomToPrepare(plan); err != nil {
		return err
	}
	open := b.open
	b.close()
	b.State, b.Since = wire.BranchPrepared, s.Wall
	for _, d := range plan.acks {
		q := d.to.queue
		d.end(s)
		d.to.prepared++
		q.holders[d.item] = b
		b.hold(preparedReceive{q, d.item, d})
		b.From = noteDestination(b.From, q.Def.destination())
		if q.lasts(d.item) {
			b.Held = append(b.Held, [2]uint64{q.ID, d.item.Seq})
		}
	}
	b.Receives = len(plan.acks)
	sender := cmp.Or(open.sender, open.finisher)
	b.ClientID, b.Connection = sender.clientID, sender.connection.id
	b.keepSends(s, open.messages)
	b.Reserved = b.table.reservationsFor(s, plan.targets)
	b.reserve(s, 1)
	b.table.list(b)
	b.save(s)
	plan.durable = true
	return nil
}

func (t *branches) list(b *branch) {
	t.listed.Set(b.xid, b)
	if b.State == wire.BranchPrepared {
		t.prepared.PushBack(&b.place)
	}
}

func noteDestination(list []message.Destination, d message.Destination) []message.Destination {
	const maxNoted = 8
	if len(list) == maxNoted || slices.Contains(list, d) {
		return list
	}
	return append(list, d)
}

func (b *branch) hold(r preparedReceive) {
	b.receives = append(b.receives, r)
	r.queue.prepared.receives++
}

func (b *branch) keepSends(s *Step, messages []Message) {
	t := b.table
	if len(messages) == 0 {
		return
	}
	if t.sends == nil {
		t.core.Catalog.Create(s, Definition{PreparedSends: true})
	}
	b.FirstSend, b.Sends = t.sends.lastSeq+1, len(messages)
	b.Keys = map[int]keys.Key{}
	for i := range messages {
		m := &messages[i]
		t.sends.enqueue(s, m, t.core.options.Persistent)
		b.To = noteDestination(b.To, m.Envelope.Destination)
		if m.key != (keys.Key{}) {
			b.Keys[i] = m.key
		}
	}
}

// reservationsFor covers the queues that could refuse a send, or be deleted. It creates those that are only planned.
func (t *branches) reservationsFor(s *Step, targets []Target) []reservation {
	byQueue := map[uint64]reservation{}
	for _, target := range targets {
		q := target.Queue
		isLimited := q.Policy.MaxMessages > 0 || q.Policy.MaxBytes > 0
		if target.Missed || (q.Def.Name == "" && (!isLimited || q.isPlanned() || q.neverRefuses())) {
			continue
		}
		id := t.core.Catalog.CreateIfPlanned(s, q).ID
		byQueue[id] = reservation{id, byQueue[id].Messages + 1, byQueue[id].Bytes + int64(target.Message.Envelope.Size())}
	}
	return ordered.Values(byQueue)
}

// reserve takes the room with a sign of 1, and gives it back with -1.
func (b *branch) reserve(s *Step, sign int) {
	for _, r := range b.Reserved {
		if q := b.table.core.Catalog.byID[r.Queue]; q != nil {
			q.prepared.sends += sign * r.Messages
			q.prepared.sendBytes += int64(sign) * r.Bytes
			q.MarkDirty(s)
		}
	}
}

func (b *branch) sendItems() []*queue.Item {
	if b.Sends == 0 {
		return nil
	}
	return slices.Collect(b.table.sends.between(b.FirstSend, b.FirstSend+uint64(b.Sends)-1))
}

// release ends all that a prepared branch holds, and passes on each received message that still has a queue.
func (b *branch) release(s *Step, committed bool, decide func(preparedReceive)) {
	for _, it := range b.sendItems() {
		b.table.sends.Settle(s, it)
	}
	for _, r := range b.receives {
		r.queue.prepared.receives--
		if r.delivery != nil {
			r.delivery.to.prepared--
		}
		if !r.queue.deleted {
			decide(r)
		}
	}
	b.reserve(s, -1)
	b.tellMembers(s, committed)
	b.place.Remove()
	b.receives, b.Held, b.Reserved, b.Keys = nil, nil, nil, nil
}

// rollBackPrepared gives each message back to its consumer, which delivers it again itself. If that has closed, the message returns to its queue.
func (b *branch) rollBackPrepared(s *Step, byManager bool) {
	b.release(s, false, func(r preparedReceive) {
		if d := r.delivery; d != nil && !d.to.consumer.closed {
			d.resume(s)
		} else {
			delete(r.queue.holders, r.item)
			r.queue.countLostDelivery(s, r.item, byManager)
		}
	})
}

// commitPrepared answers the request, once the sends have been read. It calls then if the commit has taken effect.
func (c *Conn) commitPrepared(s *Step, r Request, b *branch, then func(*Step)) {
	items := b.sendItems()
	attempt := func(s *Step) {
		if c.core.branches.byXID[b.xid] != b || b.State != wire.BranchPrepared {
			c.Handle(s, r) // another request has ended it meanwhile
			return
		}
		plan, err := b.planCommit(s, items)
		switch due := c.core.temporaries.ownersDue; {
		case c.closed:
		case err != nil:
			s.Log(slog.LevelError, "a prepared transaction cannot commit until its destination is repaired", "xid", b.xid, "reason", err)
			c.Reply(s, r, nil, fault.New(fault.Unavailable, "the transaction stays prepared: %v", err))
		case plan.dropped > 0 && s.Uptime < due:
			c.core.env.NewTimer(func(s *Step) { c.Handle(s, r) }).Reset(time.Duration(due - s.Uptime))
		default:
			b.commit(s, plan)
			then(s)
			c.applied(s, r, true)
			c.Reply(s, r, nil, nil)
		}
	}
	if len(items) == 0 {
		attempt(s)
	} else {
		b.table.sends.withBodies(s, items, attempt)
	}
}

// planCommit passes over a stop, which came after the prepare. It fails only if the configuration no longer has a destination.
func (b *branch) planCommit(s *Step, items []*queue.Item) (*commitPlan, error) {
	c := b.table.core
	c.Sending.commitsPrepared = true
	defer func() { c.Sending.commitsPrepared = false }()
	sender := &Conn{
		core: c, clientID: b.ClientID, connection: cmp.Or(c.clients.byID[b.Connection], new(connection)),
		rights: cmp.Or(c.rightsOfOwner(b.Owner), &access.Rights{User: b.Owner}),
	}
	plan, messages := new(commitPlan), make([]Message, len(items))
	for i, it := range items {
		messages[i] = Message{Envelope: b.table.sends.Envelope(it), Data: new(*it.Body), key: b.Keys[i]}
		planned := len(plan.targets)
		err := sender.planSend(s, plan, &messages[i], &wire.Commit{Replies: true})
		switch {
		case err != nil && isScheduleRequest(messages[i].Envelope):
			plan.targets = plan.targets[:planned]
			s.Log(slog.LevelWarn, "a transaction's request to the scheduler is dropped", "xid", b.xid, "reason", err)
		case err != nil:
			return nil, err
		}
	}
	return plan, nil
}

func (b *branch) commit(s *Step, plan *commitPlan) {
	c := b.table.core
	b.release(s, true, func(r preparedReceive) {
		r.queue.Settle(s, r.item)
		if r.delivery != nil {
			r.delivery.to.consumer.countAcknowledgement(s)
		}
	})
	// The room was reserved, so these only decide which copies are missed, and which are stored.
	if len(plan.targets) > 0 {
		_ = checkQueueLimits(plan.targets, nil)
		_ = c.Sending.checkSpace(plan.targets, nil)
	}
	c.carryOut(s, plan)
}

// claim reports whether a stored message is one that a prepared branch has received, and puts it in flight if so.
func (t *branches) claim(q *Queue, it *queue.Item) bool {
	b := t.recovering[q.key(it)]
	if b != nil {
		q.Take(it, new(queue.Reader), b)
		b.hold(preparedReceive{queue: q, item: it})
	}
	return b != nil
}

// resume ends recovery.
func (t *branches) resume(s *Step) {
	t.recovering = nil
	all := ordered.Values(t.byXID)
	slices.SortStableFunc(all, func(x, y *branch) int { return cmp.Compare(x.Since, y.Since) })
	for _, b := range all {
		if b.State == "" {
			b.markLost(s, errBrokerEnded)
			continue
		}
		t.list(b)
		b.reserve(s, 1)
	}
}
