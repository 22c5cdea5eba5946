package core

import (
	"iter"
	"slices"
	"strings"

	"github.com/postbag/postbag/adapter/internal/names"
	"github.com/postbag/postbag/adapter/internal/network"
	"github.com/postbag/postbag/adapter/internal/queue"
	"github.com/postbag/postbag/internal/message"
)

// wildcards is the consumers of queues' patterns. One is attached to a queue only once that has
// a message, here or at another broker, so a pattern costs nothing for the queues that stay empty.
type wildcards struct {
	core      *Core
	byPattern names.Index[wildcard]
	// version rises when a queue may have further ones.
	version uint64
}

type wildcard struct {
	consumer *Consumer
	pattern  string
}

func (c *Consumer) wildcards(yield func(wildcard) bool) {
	for _, d := range c.sources {
		if !d.Topic && d.IsPattern() && !yield(wildcard{c, d.Name}) {
			return
		}
	}
}

func (w wildcard) interest() network.Interest {
	return network.Interest{Destination: message.Destination{Name: w.pattern}}
}

func (t *wildcards) add(s *Step, c *Consumer) {
	for w := range c.wildcards {
		t.version++
		t.byPattern.Add(w.pattern, w)
		t.core.network.Announce(w.interest(), 1)
		for q := range t.core.Catalog.Matching(w.pattern) {
			if q.Messages.Counts().Depth > 0 {
				w.attachTo(s, q)
			}
		}
		w.attachToRemotes(s)
	}
}

func (w wildcard) attachToRemotes(s *Step) {
	for _, name := range w.consumer.conn.core.network.RemoteQueues(w.pattern) {
		w.attachToRemote(s, name)
	}
}

func (t *wildcards) remove(c *Consumer) {
	for w := range c.wildcards {
		t.byPattern.Remove(w.pattern, w)
		t.core.network.Announce(w.interest(), -1)
	}
}

// attachAll precedes a message's entry into a queue.
func (t *wildcards) attachAll(s *Step, q *Queue) {
	if q.consumers.wildcardsVersion == t.version || !q.MatchesPatterns() {
		return
	}
	q.consumers.wildcardsVersion = t.version
	for w := range t.byPattern.Matching(q.Def.Name) {
		w.attachTo(s, q)
	}
}

// unattached yields the consumers that would get an empty queue's first message by a pattern.
func (t *wildcards) unattached(q *Queue) iter.Seq[*Consumer] {
	return func(yield func(*Consumer) bool) {
		if t.byPattern.IsEmpty() || !q.MatchesPatterns() {
			return
		}
		for w := range t.byPattern.Matching(q.Def.Name) {
			if w.wants(q) && !yield(w.consumer) {
				return
			}
		}
	}
}

// AttachWildcards has the patterns' consumers ask for the messages of another broker's queue.
func (c *Core) AttachWildcards(s *Step, queueName string) {
	for _, w := range slices.Collect(c.wildcards.byPattern.Matching(queueName)) {
		w.attachToRemote(s, queueName)
	}
}

func (w wildcard) attachToRemote(s *Step, name string) {
	catalog := w.consumer.conn.core.Catalog
	q := catalog.NamedOrPlannedForNetwork(name)
	if w.wants(q) && (!q.isPlanned() || catalog.CheckRoom(1) == nil) {
		w.attachTo(s, catalog.CreateIfPlanned(s, q))
	}
}

func (w wildcard) attachTo(s *Step, q *Queue) {
	if w.wants(q) {
		w.consumer.attach(s, q, true)
	}
}

// wants reports whether the consumer should be attached to a queue that fits the pattern, and is not yet.
func (w wildcard) wants(q *Queue) bool {
	c := w.consumer
	_, isAttached := c.attachments.Get(q.ID)
	return !isAttached && q.MatchesPatterns() && c.conn.mayReceive(q.Def.destination()) && !w.hasOwnCopy(q)
}

// hasOwnCopy reports whether the consumer gets a virtual topic's messages already, in the queue that has its pattern for a name.
// A pattern for every application asks for their copies too.
func (w wildcard) hasOwnCopy(q *Queue) bool {
	isForAll := strings.HasPrefix(w.pattern, message.VirtualQueuePrefix+"*.")
	if isForAll || message.VirtualTopicOf(q.Def.Name) == "" || message.VirtualTopicOf(w.pattern) == "" {
		return false
	}
	own := q.core.Catalog.Named(w.pattern)
	if own == nil {
		return false
	}
	_, isAttached := w.consumer.attachments.Get(own.ID)
	return isAttached
}

// MatchesPatterns reports whether any consumer's pattern can stand for the queue.
func (q *Queue) MatchesPatterns() bool {
	d := q.Def.destination()
	return q.Def.Name != "" && !q.transient && !q.traits.Transfers && !d.IsPattern() && !q.core.Catalog.routes.IsOwnQueue(d, q.Def.HoldsMarker)
}

// isMarker finds out a relay's queue by its message, in case the relay has yet to open it here.
func (q *Queue) isMarker(s *Step, it *queue.Item) bool {
	if !q.Def.HoldsMarker && q.Envelope(it).Property(message.OutboxProperty) != nil {
		q.Def.HoldsMarker = true
		q.Redefine(s)
	}
	return q.Def.HoldsMarker
}

func (set *consumerSet) detachWildcards(s *Step) {
	for a := range set.shared.All {
		if a.byPattern {
			a.detach(s)
		}
	}
}
