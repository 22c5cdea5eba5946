package core

import (
	"cmp"
	"slices"

	"github.com/postbag/postbag/adapter/internal/network"
	"github.com/postbag/postbag/adapter/internal/queue"
	"github.com/postbag/postbag/internal/message"
)

// directory is the core's routing.Directory.
type directory struct{ core *Core }

func (d directory) HoldsMarker(name string) bool {
	q := d.core.Catalog.Named(name)
	return q != nil && q.Def.HoldsMarker
}

func (d directory) RemoteVirtualQueues(topic string) []string {
	return d.core.network.RemoteVirtualQueues(topic)
}

// IsSpread reports whether a forward or a virtual topic may take a destination's messages elsewhere.
func (d *Sending) IsSpread(to message.Destination) bool {
	return d.core.Catalog.routes.IsSpread(to, directory{d.core})
}

// appendCopies adds every queue that a message is spread to, once. The queues share its envelope, which Queue.Envelope readdresses.
func (d *Sending) appendCopies(targets []Target, m *Message, sender *Conn) ([]Target, error) {
	catalog, first, topics := d.core.Catalog, len(targets), 0
	m.spread = true
	ends := catalog.routes.Spread(m.Envelope, directory{d.core})
	for _, to := range ends {
		if to.Topic {
			continue
		}
		q := catalog.NamedOrPlannedForNetwork(to.Name)
		if err := q.checkNotStopped(); err != nil {
			return nil, err
		}
		targets = append(targets, Target{Queue: q, Message: m})
	}
	for _, to := range ends {
		if to.Topic {
			topics++
			targets = d.appendSubscribers(targets, m.copyFor(to), sender)
		}
	}
	if topics < 2 {
		return targets, nil
	}
	seen := map[*Queue]bool{} // a pattern may match several of the topics
	kept := slices.DeleteFunc(targets[first:], func(t Target) bool {
		repeated := seen[t.Queue] && t.Queue.Def.Subscription != nil
		seen[t.Queue] = true
		return repeated
	})
	return targets[:first+len(kept)], nil
}

func (m *Message) copyFor(topic message.Destination) *Message {
	if m.Envelope.Destination == topic {
		return m
	}
	e := *m.Envelope
	readdress(&e, topic)
	copied := NewMessage(&e)
	copied.Transferred, copied.Expires = m.Transferred, m.Expires
	return copied
}

func readdress(e *message.Envelope, to message.Destination) {
	e.SentTo = cmp.Or(e.SentTo, e.Destination)
	e.Destination = to
}

// isCopy reports whether a body that is in memory may name another destination than the queue's own.
func (q *Queue) isCopy(it *queue.Item) bool {
	return q.Def.Name != "" && !q.traits.DMQ && !message.IsAddressedTo(*it.Body, q.Def.Name)
}

// updateVirtual has a virtual topic fill its queue, here and from the rest of the network, or no longer.
func (q *Queue) updateVirtual() {
	name, routes := q.Def.Name, q.core.Catalog.routes
	filled := !q.deleted && !q.Def.ForNetwork && message.VirtualTopicOf(name) != "" && !routes.IsDMQ(name)
	if filled == q.filledByTopic {
		return
	}
	q.filledByTopic = filled
	change := 1
	if filled {
		routes.AddVirtualQueue(name)
	} else {
		routes.RemoveVirtualQueue(name)
		change = -1
	}
	if !q.Def.Settings.IsTransfer() { // no other broker's messages could reach that
		q.core.network.Announce(network.Interest{Destination: q.Def.destination(), Durable: true}, change)
	}
}
