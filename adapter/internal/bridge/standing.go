package bridge

import (
	"cmp"
	"slices"

	"github.com/postbag/postbag/adapter/internal/core"
	"github.com/postbag/postbag/adapter/internal/ordered"
	"github.com/postbag/postbag/adapter/internal/queue"
)

// Each broker announces the exclusive consumer that comes first there, even while that has no credit. So all find the same one.

// IsExclusiveElsewhere implements core.Network.
func (n *Network) IsExclusiveElsewhere(q *core.Queue) bool {
	d := n.demands[q.Def.Name]
	return d != nil && d.exclusiveFor(q) != nil
}

// HasRemoteConsumers implements core.Network.
func (n *Network) HasRemoteConsumers(q *core.Queue) bool {
	d := n.demands[q.Def.Name]
	return d != nil && len(d.consumers) > 0 && n.mayForward(d.name)
}

// exclusiveFor returns the exclusive consumer that comes first in the network, if it is at another broker.
// One whose route is lost keeps its place for a while, as it keeps its groups.
func (d *queueDemand) exclusiveFor(q *core.Queue) *remoteConsumer {
	d.exclusives = slices.DeleteFunc(d.exclusives, func(c *remoteConsumer) bool { return c.removed && d.lost[c.key()].consumer != c })
	if len(d.exclusives) == 0 || !d.network.mayForward(d.name) {
		return nil
	}
	first := slices.MinFunc(d.exclusives, func(x, y *remoteConsumer) int { return x.key().compare(y.key()) })
	if local := q.Exclusive(); local != nil && d.keyOf(local).compare(first.key()) < 0 {
		return nil
	}
	return first
}

func (x demandKey) compare(y demandKey) int {
	order := cmp.Or(x.standing.Compare(y.standing), cmp.Compare(x.origin, y.origin), cmp.Compare(x.selector, y.selector))
	if order != 0 || x.standing.KeepsGroups == y.standing.KeepsGroups {
		return order
	}
	if x.standing.KeepsGroups {
		return 1
	}
	return -1
}

// keyOf lets the consumers here that are not exclusive share a demand.
func (d *queueDemand) keyOf(local *core.Attachment) demandKey {
	standing := local.Standing()
	if !standing.Exclusive {
		standing.Since = 0
	}
	return demandKey{d.network.self(), local.Selector().Text(), standing}
}

// served returns the remote consumers that may be given a queue's messages.
func (d *queueDemand) served(q *core.Queue) (served []*remoteConsumer) {
	first := d.exclusiveFor(q)
	if first == nil && q.Exclusive() == nil {
		return d.consumers
	}
	for _, c := range d.consumers {
		if first != nil && c.key() == first.key() {
			served = append(served, c)
		} else {
			c.idle = false
			c.reader.CloseGroups()
		}
	}
	return served
}

// ForwardAbove implements core.Network.
func (n *Network) ForwardAbove(s *core.Step, q *core.Queue, priority int8) {
	d := n.demands[q.Def.Name]
	if d == nil || (d.withPriority == 0 && priority >= 0) || !n.mayForward(d.name) {
		return
	}
	d.attachConsumers(q)
	d.dispatchByPriority(s, slices.DeleteFunc(slices.Clone(d.served(q)), func(c *remoteConsumer) bool { return c.terms.Standing.Priority <= priority }))
}

// dispatchByPriority gives a lower priority what the higher ones leave. It returns when to look again.
func (d *queueDemand) dispatchByPriority(s *core.Step, consumers []*remoteConsumer) (wake int64) {
	if d.withPriority == 0 {
		return dispatch(s, consumers, d.rotation)
	}
	byPriority := map[int8][]*remoteConsumer{}
	for _, c := range consumers {
		byPriority[c.terms.Standing.Priority] = append(byPriority[c.terms.Standing.Priority], c)
	}
	wake = core.Never
	for _, equals := range slices.Backward(ordered.Values(byPriority)) {
		wake = min(wake, dispatch(s, equals, d.rotation))
	}
	return wake
}

// yieldsTo reports whether a consumer here has the first chance at a message.
func (c *remoteConsumer) yieldsTo(local *core.Attachment, it *queue.Item) bool {
	standing := c.terms.Standing
	return !standing.Exclusive && local.Standing().Priority >= standing.Priority && local.MayMatch(it)
}
