package bridge

import (
	"fmt"
	"slices"
	"time"

	"github.com/postbag/postbag/adapter/internal/core"
	"github.com/postbag/postbag/adapter/internal/network"
	"github.com/postbag/postbag/adapter/internal/peers"
	"github.com/postbag/postbag/adapter/internal/queue"
	"github.com/postbag/postbag/internal/message"
)

// localPreference is how long a message waits for a busy consumer here before it may go to an idle one elsewhere.
const localPreference = time.Second

// remoteConsumer is a bridge as a queue's consumer: a neighbour's demand, or an outbox's route.
type remoteConsumer struct {
	bridge *bridge
	// id, terms, selector and demand are zero for an outbox's route.
	id         uint64
	terms      network.Terms
	selector   *core.Selector
	demand     *queueDemand
	sent, upTo uint64
	// only is the one destination of an outbox's route, if it has one.
	only message.Destination
	// idle says that it has credit, and the queue nothing for it.
	idle bool
	// pausedUntil is when it is next given a message, after one was refused.
	pausedUntil int64
	// sawGroups says that its reader has judged a message by who else wanted it.
	sawGroups bool
	removed   bool
	advisedAs int64

	queue  *core.Queue
	reader *queue.Reader
}

func (c *remoteConsumer) key() demandKey {
	return demandKey{c.terms.Origin, c.terms.Selector, c.terms.Standing}
}

func (c *remoteConsumer) attach(q *core.Queue, name string, match func(*queue.Item) bool) {
	var groups queue.Reader
	if c.queue == q {
		c.reader.PassGroups(&groups)
	}
	c.detach()
	c.queue = q
	c.reader = q.Messages.NewReader(c.selector.Filter(name, match))
	groups.PassGroups(c.reader)
	c.sawGroups = false
}

func (c *remoteConsumer) detach() {
	if c.queue != nil {
		c.queue.Messages.CloseReader(c.reader)
		c.queue = nil
	}
}

// mayForward reports whether a queue, which need not exist, is part of the network.
func (n *Network) mayForward(name string) bool {
	q := n.core.Catalog.Named(name)
	return name != "" && !n.core.Catalog.IsDMQ(name) && !message.IsTemporary(name) && (q == nil || !q.Traits().Transfers) &&
		n.options.Filter.Allows(message.Destination{Name: name})
}

func (br *bridge) receiveDemand(s *core.Step, asked *network.Demand, filter *core.Selector) error {
	n, c := br.network, br.consumers[asked.ID]
	if c == nil {
		t := asked.Terms
		if t == nil || asked.ID == 0 || t.Hops > uint64(n.options.MaxHops) || !n.options.Filter.Allows(message.Destination{Name: t.Queue}) {
			return nil
		}
		if len(br.consumers) >= maxRequests {
			return fmt.Errorf("the neighbour has more than %d demands", maxRequests)
		}
		c = &remoteConsumer{bridge: br, id: asked.ID, terms: *t, selector: filter, demand: n.demandFor(t.Queue)}
		br.consumers[c.id] = c
		c.demand.add(s, c)
	}
	if asked.Withdrawn {
		c.remove(s, !c.isOnRoute())
		return nil
	}
	c.upTo = asked.UpTo
	c.demand.changed(s)
	return nil
}

func (d *queueDemand) add(s *core.Step, c *remoteConsumer) {
	c.advisedAs = d.network.core.AdviseOfRemote(s, c.terms.Origin, message.Destination{Name: d.name})
	d.consumers = append(d.consumers, c)
	d.attachedTo = nil
	standing := c.terms.Standing
	if standing.Priority != 0 {
		d.withPriority++
	}
	if standing.Exclusive {
		d.exclusives = append(d.exclusives, c)
		d.network.core.NoteRemote(standing)
	}
}

// isOnRoute reports whether the way to its consumers still leads over its bridge.
func (c *remoteConsumer) isOnRoute() bool {
	return c.bridge.network.topology().RouteTo(c.terms.Origin, message.Destination{Name: c.terms.Queue}).Via == c.bridge.peer
}

// remove keeps its groups for it for a while, if only the route to its consumers is lost.
func (c *remoteConsumer) remove(s *core.Step, routeLost bool) {
	d := c.demand
	if routeLost {
		d.lost[c.key()] = lostConsumer{c, s.After(core.FailoverTime)}
	}
	c.removed = true
	d.network.core.AdviseOfRemoteEnd(c.advisedAs)
	if c.terms.Standing.Priority != 0 {
		d.withPriority--
	}
	c.detach()
	delete(c.bridge.consumers, c.id)
	d.consumers = slices.DeleteFunc(d.consumers, func(other *remoteConsumer) bool { return other == c })
	d.attachedTo = nil
	d.changed(s)
}

// Forward implements core.Network.
func (n *Network) Forward(s *core.Step, q *core.Queue, open bool) (wake int64) {
	n.announceToWildcards(q)
	if len(n.up) == 0 {
		return core.Never
	}
	n.dirty = true // a bridge may have been waiting for this queue's bodies
	name := q.Def.Name
	if (len(q.Consumers()) == 0 && n.demands[name] == nil) || !n.mayForward(name) {
		return core.Never
	}
	d := n.demandFor(name)
	d.markDirty()
	d.attachConsumers(q)
	if !open || len(d.consumers) == 0 {
		return core.Never
	}
	d.rotation++
	wake = d.dispatchByPriority(s, d.served(q))
	return min(wake, q.RecallWanted(s, localPreference, func(it *queue.Item) bool {
		return !staysTogether(q, it) && slices.ContainsFunc(d.consumers, func(c *remoteConsumer) bool { return c.idle && c.reader.MayMatch(it) })
	}))
}

// dispatch deals messages round by round, starting with another consumer for each rotation. It returns when to look again.
func dispatch(s *core.Step, consumers []*remoteConsumer, rotation int) (wake int64) {
	wake = core.Never
	first := rotation % max(len(consumers), 1)
	candidates := slices.Concat(consumers[first:], consumers[:first])
	for len(candidates) > 0 {
		candidates = slices.DeleteFunc(candidates, func(c *remoteConsumer) bool {
			taken, again := c.offer(s)
			wake = min(wake, again)
			return !taken
		})
	}
	return wake
}

// offer forwards the consumer's next message, or says when one will be due.
func (c *remoteConsumer) offer(s *core.Step) (taken bool, again int64) {
	q, br := c.queue, c.bridge
	c.idle = false
	if c.sent >= c.upTo {
		return false, core.Never
	}
	if c.pausedUntil > s.Uptime {
		return false, c.pausedUntil
	}
	it := q.Messages.Next(c.reader)
	switch {
	case it == nil:
		c.idle = !q.IsScanning() && !q.Messages.IsHeldUp()
		return false, core.Never
	case !br.isOpen():
		br.waiting[q.ID] = q
		return false, core.Never
	case it.Body == nil:
		q.FetchBodies(s, q.Messages.ReadAhead(c.reader, it))
		return false, core.Never
	}
	if due := c.forwardableAt(s, it); due > s.Uptime {
		return false, due
	}
	br.transmitter.Number(s, br.link, peers.InDoubt{Queue: q, Item: it, Demand: c.id}, c.reader)
	if c.keepsGroupOf(it) {
		q.KeepGroup(it)
	}
	c.sent++
	return true, core.Never
}

// forwardableAt returns when the consumers here have had their chance at a message.
func (c *remoteConsumer) forwardableAt(s *core.Step, it *queue.Item) (due int64) {
	q := c.queue
	if it.Arrived <= s.Wall && !c.reader.IsAssigned(it) && slices.ContainsFunc(q.Consumers(), func(local *core.Attachment) bool { return c.yieldsTo(local, it) }) {
		due = s.UptimeAt(it.Arrived) + int64(localPreference)
	}
	// Its last consumer may be about to come back with the acknowledgement.
	if it.Past().MaybeDelivered {
		due = max(due, q.LostConsumerDue())
	}
	return due
}
