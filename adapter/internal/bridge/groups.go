package bridge

import (
	"crypto/sha256"
	"encoding/binary"
	"fmt"
	"maps"
	"slices"

	"github.com/postbag/postbag/adapter/internal/core"
	"github.com/postbag/postbag/adapter/internal/queue"
	"github.com/postbag/postbag/internal/message"
)

// lostConsumer is a remote consumer whose route is down. Its message groups stay
// assigned to it until the deadline, so that a brief failover does not move them.
type lostConsumer struct {
	consumer *remoteConsumer
	until    int64
}

// attachConsumers gives each remote consumer a reader. One that has judged groups
// starts afresh when those who compete for them have changed.
func (d *queueDemand) attachConsumers(q *core.Queue) {
	if d.attachedTo == q {
		return
	}
	d.attachedTo = q
	if d.attachedSerial != q.Messages.Serial { // what stays together has changed
		d.attachedSerial = q.Messages.Serial
		for _, c := range d.consumers {
			c.detach()
		}
	}
	var competitors map[demandKey]bool
	if slices.ContainsFunc(d.consumers, func(c *remoteConsumer) bool { return c.sawGroups }) {
		competitors = d.competitorsFor(q)
	}
	changed := !maps.Equal(competitors, d.competitors)
	d.competitors = competitors
	for _, c := range d.consumers {
		if c.queue == q && (!changed || !c.sawGroups) {
			continue
		}
		// No selector starts with a NUL, so no local consumer shares this reader's scan.
		c.attach(q, fmt.Sprintf("\x00%d %s", c.id, c.bridge.peer), func(it *queue.Item) bool {
			e := q.Envelope(it)
			return c.accepts(it, e) && (!staysTogether(q, it) || c.terms.Standing.Exclusive || c.reader.IsAssigned(it) || c.ownsGroup(it, e))
		})
	}
}

// competitorsFor has no origin for the consumers here.
func (d *queueDemand) competitorsFor(q *core.Queue) map[demandKey]bool {
	competitors := map[demandKey]bool{}
	for _, c := range q.Consumers() {
		competitors[demandKey{selector: c.Selector().Text()}] = true
	}
	for _, c := range d.consumersAndLost() {
		competitors[c.key()] = true
	}
	return competitors
}

// consumersAndLost is in no fixed order.
func (d *queueDemand) consumersAndLost() []*remoteConsumer {
	all := slices.Clip(d.consumers)
	for _, lost := range d.lost {
		all = append(all, lost.consumer)
	}
	return all
}

func (c *remoteConsumer) accepts(it *queue.Item, e *message.Envelope) bool {
	return uint64(it.Size) <= c.terms.MaxSize && e.Death == nil && c.selector.Accepts(e, it.Past().Deliveries+1)
}

// staysTogether reports whether a message must be handled where its predecessors were.
func staysTogether(q *core.Queue, it *queue.Item) bool { return q.Messages.Serial || it.Group() != "" }

// ownsGroup gives a group to the consumers here if there are any, and otherwise always to the same broker.
func (c *remoteConsumer) ownsGroup(it *queue.Item, e *message.Envelope) bool {
	c.sawGroups = true
	if slices.ContainsFunc(c.queue.Consumers(), func(local *core.Attachment) bool { return local.Selector().Accepts(e, it.Past().Deliveries+1) }) {
		return false
	}
	return !slices.ContainsFunc(c.demand.consumersAndLost(), func(rival *remoteConsumer) bool { return rival.outranks(c, it) && rival.accepts(it, e) })
}

// outranks reports whether it comes before another for a message's group.
func (c *remoteConsumer) outranks(other *remoteConsumer, it *queue.Item) bool {
	group := it.Group()
	if other.queue.Messages.Serial {
		group = ""
	}
	rank := func(c *remoteConsumer) uint64 {
		sum := sha256.Sum256([]byte(c.terms.Origin + "\n" + group))
		return binary.BigEndian.Uint64(sum[:])
	}
	if priority := other.terms.Standing.Priority; c.terms.Standing.Priority != priority {
		return c.terms.Standing.Priority > priority
	}
	return c.terms.Origin != other.terms.Origin && rank(c) > rank(other)
}

// keepsGroupOf reports whether a message's group is to stay with it, whoever comes later. One that it owns only by the
// others' selectors does not, since it may have passed over earlier messages of that group, which would then wait for ever.
func (c *remoteConsumer) keepsGroupOf(it *queue.Item) bool {
	switch standing := c.terms.Standing; {
	case !standing.KeepsGroups || it.Group() == "" || c.queue.Messages.Serial: // a serial queue moves only as a whole
		return false
	case standing.Exclusive || c.reader.IsAssigned(it):
		return true
	}
	return len(c.queue.Consumers()) == 0 && !slices.ContainsFunc(c.demand.consumersAndLost(), func(rival *remoteConsumer) bool { return rival.outranks(c, it) })
}

// forgetLostConsumers lets others have the groups of those that have not come back.
func (d *queueDemand) forgetLostConsumers(s *core.Step) {
	before := len(d.lost)
	maps.DeleteFunc(d.lost, func(_ demandKey, lost lostConsumer) bool { return s.Uptime >= lost.until })
	if len(d.lost) < before {
		d.attachedTo = nil
		d.changed(s)
	}
}
