package routing

import (
	"github.com/postbag/postbag/internal/message"
)

// Directory is what Spread needs to know beside the Table.
type Directory interface {
	// HoldsMarker reports whether a relay uses a queue.
	HoldsMarker(queue string) bool
	// RemoteVirtualQueues returns the names of those that a virtual topic has at other brokers.
	RemoteVirtualQueues(topic string) []string
}

// AddVirtualQueue has a queue's virtual topics fill it. It does nothing for an ordinary queue.
func (t *Table[Q]) AddVirtualQueue(name string) {
	if topic := message.VirtualTopicOf(name); topic != "" {
		t.virtual.Add(topic, name)
	}
}

// RemoveVirtualQueue undoes AddVirtualQueue.
func (t *Table[Q]) RemoveVirtualQueue(name string) {
	t.virtual.Remove(message.VirtualTopicOf(name), name)
}

// IsSpread reports whether a destination's messages may end elsewhere than in itself.
func (t *Table[Q]) IsSpread(d message.Destination, directory Directory) bool {
	return d.IsVirtualTopic() || len(t.forwardsOf(d, directory)) > 0
}

func (t *Table[Q]) forwardsOf(d message.Destination, directory Directory) []Forward {
	return t.forwardsByRule(d, !t.forwarding.IsEmpty() && !d.Topic && directory.HoldsMarker(d.Name))
}

// Spread returns each destination that a message ends in, once, by way of forwards and virtual topics.
func (t *Table[Q]) Spread(e *message.Envelope, directory Directory) []message.Destination {
	s := spreading[Q]{table: t, directory: directory, envelope: e, visited: map[message.Destination]bool{}}
	s.visit(e.Destination)
	return s.ends
}

// PossibleEnds is Spread for any message to a destination, whatever the selectors say.
func (t *Table[Q]) PossibleEnds(to message.Destination, directory Directory) []message.Destination {
	s := spreading[Q]{table: t, directory: directory, visited: map[message.Destination]bool{}}
	s.visit(to)
	return s.ends
}

type spreading[Q comparable] struct {
	table     *Table[Q]
	directory Directory
	// envelope is nil for any message.
	envelope *message.Envelope
	visited  map[message.Destination]bool
	ends     []message.Destination
}

func (s *spreading[Q]) visit(d message.Destination) {
	if s.visited[d] {
		return
	}
	s.visited[d] = true
	forwards := s.table.forwardsOf(d, s.directory)
	var taken, kept bool
	for _, f := range forwards {
		if s.envelope != nil && !f.accepts(s.envelope) {
			continue
		}
		taken = taken || s.envelope != nil || f.Selector == nil
		if f.To == d {
			kept = true
		} else {
			s.visit(f.To)
		}
	}
	// A queue never loses a message, so it keeps one that no selector has chosen.
	if kept || len(forwards) == 0 || (!taken && !d.Topic) {
		s.keep(d)
	}
}

func (s *spreading[Q]) keep(d message.Destination) {
	s.ends = append(s.ends, d)
	if !d.IsVirtualTopic() {
		return
	}
	for name := range s.table.virtual.Matching(d.Name) {
		s.visit(message.Destination{Name: name})
	}
	for _, name := range s.directory.RemoteVirtualQueues(d.Name) {
		s.visit(message.Destination{Name: name})
	}
}
