package network

import (
	"cmp"
	"slices"

	"github.com/postbag/postbag/adapter/internal/names"
	"github.com/postbag/postbag/internal/message"
)

// A demand names its queue, so a pattern's consumer must first learn which queues there are. Its broker
// announces the pattern, and the others answer with the names of their queues that fit it and have messages.

// interestKind is what an Interest says.
type interestKind uint8

const (
	// exactInterest is a subscription to one topic, or a temporary destination.
	exactInterest interestKind = iota
	topicPattern
	// virtualQueue is a queue that a virtual topic fills. It is durable.
	virtualQueue
	// queuePattern has a consumer, and queueWithMessages answers it.
	queuePattern
	queueWithMessages
)

func (i Interest) kind() interestKind {
	switch d := i.Destination; {
	case d.Topic && d.IsPattern():
		return topicPattern
	case d.Topic || message.IsTemporary(d.Name):
		return exactInterest
	case i.Durable:
		return virtualQueue
	case d.IsPattern():
		return queuePattern
	}
	return queueWithMessages
}

// routedAs is zero for a pattern, since filters apply to each of the destinations that fit it.
func (i Interest) routedAs() message.Destination {
	if kind := i.kind(); kind == topicPattern || kind == queuePattern {
		return message.Destination{}
	}
	return i.Destination
}

func (i Interest) passes(f Filter) bool {
	return i.routedAs() == message.Destination{} || f.Allows(i.Destination)
}

// indexOf returns where an interest that is not exact is found, and under which name.
func (m *Map) indexOf(i Interest) (*names.Index[*remoteInterest], string) {
	name := i.Destination.Name
	if i.kind() == virtualQueue {
		name = message.VirtualTopicOf(name)
	}
	return &m.byKind[i.kind()], name
}

func (m *Map) queueNames(kind interestKind, matching string) (found []string) {
	for w := range m.byKind[kind].Matching(matching) {
		found = append(found, w.Destination.Name)
	}
	slices.Sort(found)
	return slices.Compact(found)
}

// VirtualQueues returns the queues that a virtual topic has at other brokers.
func (m *Map) VirtualQueues(topic string) []string { return m.queueNames(virtualQueue, topic) }

// QueuesWithMessages returns those of other brokers that fit a name or a pattern.
func (m *Map) QueuesWithMessages(pattern string) []string {
	return m.queueNames(queueWithMessages, pattern)
}

// HasPatternFor reports whether a queue fits the pattern of another broker's consumer.
func (m *Map) HasPatternFor(queue string) bool { return m.byKind[queuePattern].HasMatch(queue) }

// Change says that another broker's subscription, pattern or queue with messages is now served, or no longer.
type Change struct {
	Broker string
	Interest
	Served bool
}

func (m *Map) noteChange(w *remoteInterest, served bool) {
	if w.kind() != virtualQueue && !message.IsTemporary(w.Destination.Name) {
		m.changes = append(m.changes, Change{w.broker.name, w.Interest, served})
	}
}

// TakeChanges returns each once. Those of one interest keep their order.
func (m *Map) TakeChanges() []Change {
	changes := m.changes
	m.changes = nil
	slices.SortStableFunc(changes, func(x, y Change) int { return cmp.Or(cmp.Compare(x.Broker, y.Broker), x.compare(y.Interest)) })
	return changes
}
