package core

import (
	"cmp"
	"iter"
	"maps"
	"slices"

	"github.com/postbag/postbag/adapter/internal/ordered"
	"github.com/postbag/postbag/internal/message"
	"github.com/postbag/postbag/internal/wire"
)

// maxHeldListed is how many of the messages that a consumer holds are named.
const maxHeldListed = 10

// hiddenTemporary stands for a temporary destination's name, with which anybody could send to it.
const hiddenTemporary = "(temporary)"

func (c *Consumer) cursor() wire.ListCursor {
	return wire.ListCursor{Connection: c.conn.since, Consumer: c.id}
}

func compareCursors(x, y wire.ListCursor) int {
	return cmp.Or(cmp.Compare(x.Connection, y.Connection), cmp.Compare(x.Consumer, y.Consumer))
}

func (c *Conn) listConsumers(s *Step, _ Request, list *wire.ListConsumers) (_ []byte, err error) {
	consumers := c.core.clients.consumersFrom(list.After.Connection)
	var only *Queue
	if list.Source != (wire.Source{}) {
		only, err = c.find(list.Source, c.authorizeSight)
		if err != nil {
			return nil, err
		}
		consumers = slices.Values(only.allConsumers())
	}
	var page wire.ListPage[wire.ConsumerInfo]
	for consumer := range consumers {
		if compareCursors(consumer.cursor(), list.After) <= 0 {
			continue
		}
		if c.maySeeConsumer(consumer, only) {
			page.Items = append(page.Items, c.describeConsumer(s, consumer, only))
		}
		if len(page.Items) == maxListed || c.core.env.OverBudget() {
			page.Next = consumer.cursor()
			break
		}
	}
	return wire.Result(page), nil
}

func (t *clients) consumersFrom(since int64) iter.Seq[*Consumer] {
	return func(yield func(*Consumer) bool) {
		t.open.Ascend(since, func(_ int64, conn *Conn) bool {
			return !slices.ContainsFunc(ordered.Values(conn.consumers), func(c *Consumer) bool { return !yield(c) })
		})
	}
}

// allConsumers includes the closed ones that still hold messages, and those whose pattern awaits the first.
func (q *Queue) allConsumers() []*Consumer {
	found := map[*Consumer]bool{}
	for _, a := range q.consumers.open {
		found[a.consumer] = true
	}
	for d := range q.consumers.deliveries.All {
		found[d.to.consumer] = true
	}
	for consumer := range q.core.wildcards.unattached(q) {
		found[consumer] = true
	}
	return slices.SortedFunc(maps.Keys(found), func(x, y *Consumer) int { return compareCursors(x.cursor(), y.cursor()) })
}

func (c *Conn) maySeeConsumer(consumer *Consumer, only *Queue) bool {
	if only != nil {
		return c.maySeeConsumerOf(consumer.conn, only)
	}
	return c.maySeeConnection(consumer.conn) || !slices.ContainsFunc(consumer.sources, func(d message.Destination) bool {
		return d.Topic || d.IsPattern() || c.AuthorizeAdminOf(d.Name) != nil
	})
}

// describeConsumer keeps to what it holds of one queue, unless that is nil.
func (c *Conn) describeConsumer(s *Step, consumer *Consumer, only *Queue) wire.ConsumerInfo {
	info := wire.ConsumerInfo{
		Connection: consumer.conn.identity(), Subscription: consumer.subscriptionName, Selector: consumer.selector.Text(),
		Exclusive: consumer.standing.Exclusive, Priority: int(consumer.standing.Priority), Closed: consumer.closed,
		Receiving: wire.Receiving{Acknowledged: consumer.acknowledgements.total, AcknowledgeRate: consumer.acknowledgements.perSecond(s)},
	}
	for _, d := range consumer.sources {
		d.Name = c.shownName(d.Name)
		info.Sources = append(info.Sources, d)
	}
	isPartial := only != nil && consumer.several
	consumer.deliveries.Scan(func(_ uint64, d *delivery) bool {
		q := d.to.queue
		if isPartial && q != only {
			return true
		}
		info.InFlight++
		info.LongestHold = max(info.LongestHold, d.heldFor(s))
		if len(info.Oldest) < maxHeldListed {
			info.Oldest = append(info.Oldest, wire.HeldMessage{ID: d.messageID, Source: wire.Source{Queue: c.shownName(q.Def.Name), ID: q.ID}, HeldFor: d.heldFor(s)})
		}
		return isPartial || len(info.Oldest) < maxHeldListed
	})
	if !isPartial {
		info.InFlight = consumer.deliveries.Len()
	}
	return info
}

func (c *Conn) shownName(destination string) string {
	if message.IsTemporary(destination) && !c.rights.Admin {
		return hiddenTemporary
	}
	return destination
}
