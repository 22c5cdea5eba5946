package core

import (
	"cmp"
	"slices"
	"strings"

	"github.com/postbag/postbag/adapter/internal/network"
	"github.com/postbag/postbag/internal/fault"
	"github.com/postbag/postbag/internal/message"
	"github.com/postbag/postbag/internal/wire"
)

const (
	maxConsumers = 100_000
	// maxScanningPatterns bounds a composite's patterns of queues that have a *. Each may look at every queue, all in one step.
	maxScanningPatterns = 16
)

func countScanningPatterns(open *wire.OpenConsumer) (count int) {
	for _, d := range append([]message.Destination{open.Destination}, open.Parts...) {
		if !d.Topic && d.IsPattern() && strings.Contains(d.Name, "*") {
			count++
		}
	}
	return count
}

// sourcesOf returns each destination of a consumer once.
func sourcesOf(open *wire.OpenConsumer) []message.Destination {
	sources := []message.Destination{open.Destination}
	for _, part := range open.Parts {
		if !slices.Contains(sources, part) {
			sources = append(sources, part)
		}
	}
	return sources
}

// openConsumer checks all that it can before it changes anything.
func (c *Conn) openConsumer(s *Step, r Request, open *wire.OpenConsumer) error {
	switch {
	case c.consumers[open.Consumer] != nil:
		return fault.New(fault.IllegalState, "consumer %d is open already", open.Consumer)
	case len(c.consumers) >= maxConsumers:
		return fault.New(fault.LimitExceeded, "a connection has at most %d consumers", maxConsumers)
	case len(open.Parts) >= wire.MaxParts:
		return fault.New(fault.LimitExceeded, "a composite has at most %d destinations", wire.MaxParts)
	case countScanningPatterns(open) > maxScanningPatterns:
		return fault.New(fault.LimitExceeded, "a composite has at most %d patterns of queues with a *: use several consumers", maxScanningPatterns)
	}
	consumer := c.newConsumer(s, open, r.selector)
	queues, topics, err := c.findSources(consumer.sources)
	if err != nil {
		return err
	}
	if open.Subscription.Durable && len(topics) > 0 && len(topics) < len(consumer.sources) {
		return fault.New(fault.InvalidDestination, "a durable subscription is to topics, and this composite has a queue")
	}
	if len(topics) > 0 {
		sub, err := c.subscribe(s, open, topics, r.selector)
		if err != nil {
			return err
		}
		consumer.subscribedWith = sub.find(r.selector)
		consumer.subscribedWith.consumers++
		consumer.subscriptionName = sub.def().shownName()
		consumer.attach(s, sub.queue, false)
	}
	for _, q := range queues {
		q = c.core.Catalog.CreateIfPlanned(s, q)
		q.noteConsumer(s, r.selector)
		consumer.attach(s, q, false)
	}
	c.consumers[consumer.id] = consumer
	c.core.wildcards.add(s, consumer)
	c.core.advisories.consumerChanged(consumer)
	return nil
}

func (c *Conn) newConsumer(s *Step, open *wire.OpenConsumer, wanted *Selector) *Consumer {
	sources := sourcesOf(open)
	return &Consumer{
		conn:             c,
		id:               open.Consumer,
		label:            open.Label,
		sources:          sources,
		selector:         wanted,
		standing:         network.Standing{Priority: open.Priority, Exclusive: open.Exclusive, KeepsGroups: open.KeepsGroups, Since: c.core.nextSince(s)},
		acknowledgements: newMeter(s),
		keepsPrefetch:    open.KeepsPrefetch,
		several:          slices.ContainsFunc(sources, func(d message.Destination) bool { return !d.Topic && (len(sources) > 1 || d.IsPattern()) }),
	}
}

// findSources returns the queues that a consumer names, which may be planned ones, and its topics.
func (c *Conn) findSources(sources []message.Destination) (queues []*Queue, topics []string, err error) {
	added := 0
	for _, d := range sources {
		if err := c.core.temporaries.checkOwner(d, c); err != nil {
			return nil, nil, err
		}
		if d.Topic {
			topics = append(topics, d.Name)
			continue
		}
		q, err := c.findQueue(d)
		if err != nil {
			return nil, nil, err
		}
		if q == nil {
			continue
		}
		if q.isPlanned() {
			added++
		}
		queues = append(queues, q)
	}
	if added > 0 {
		err = c.core.Catalog.CheckRoom(added + min(len(topics), 1))
	}
	return queues, topics, err
}

// findQueue returns nil for a pattern that is not also the name of a queue for this user: a virtual topic's, or a stored one.
func (c *Conn) findQueue(d message.Destination) (*Queue, error) {
	catalog := c.core.Catalog
	q := catalog.Named(d.Name)
	if d.IsPattern() {
		if err := cmp.Or(message.CheckName(d.Name), c.core.network.CheckRoomToAnnounce()); err != nil {
			return nil, err
		}
		if !c.mayReceive(d) || (q == nil && message.VirtualTopicOf(d.Name) == "") || (q != nil && q.traits.Transfers) {
			return nil, nil
		}
	}
	if q == nil {
		return catalog.planned(d.Name), catalog.checkAutoCreate(d.Name)
	}
	if to := q.Def.Settings.Transfer; q.traits.Transfers {
		return nil, fault.New(fault.InvalidDestination, "it is a transfer queue: receive its messages from queue %q of peer %q", to.Queue, to.Peer)
	}
	return q, nil
}

// noteConsumer records what a consumer that names the queue shows about it.
func (q *Queue) noteConsumer(s *Step, wanted *Selector) {
	isRelay := wanted != nil && wanted.field == message.OutboxProperty
	if q.Def.ForNetwork || (isRelay && !q.Def.HoldsMarker) {
		q.Def.ForNetwork = false
		q.Def.HoldsMarker = q.Def.HoldsMarker || isRelay
		q.Redefine(s)
	}
}
