// Package routing says where an address leads, and which settings apply there. It
// knows nothing of messages, consumers or time.
package routing

import (
	"iter"
	"slices"

	"github.com/postbag/postbag/adapter/internal/names"
	"github.com/postbag/postbag/internal/fault"
	"github.com/postbag/postbag/internal/message"
)

// Options are the broker's settings that concern addresses.
type Options struct {
	// DMQ names the dead message queue, or is "".
	DMQ string
	// AutoCreate lets a send or a consumer create its queue.
	AutoCreate bool
	// MaxDeliveryNum is the limit of a queue without its own, or wire.NoDeliveryLimit.
	MaxDeliveryNum int
	// Rules all apply where they match, a later one over an earlier.
	Rules []Rule
}

// Table knows the queues and subscriptions by their destinations. Q is the caller's handle on one.
type Table[Q comparable] struct {
	options Options
	targets map[message.Destination][]Q
	// queues has the named ones again, and patterns the subscriptions to more than one topic.
	queues, patterns names.Index[Q]
	// virtual has the names of the queues that virtual topics fill, by those topics.
	virtual names.Index[string]
	// rules has the position of each by its pattern, and forwarding that of those with targets.
	rules, forwarding names.Index[int]
}

// NewTable returns an empty table.
func NewTable[Q comparable](o Options) *Table[Q] {
	t := &Table[Q]{targets: map[message.Destination][]Q{}}
	t.SetOptions(o)
	return t
}

// SetOptions replaces the settings. The policies that the table has given out stay as they are.
func (t *Table[Q]) SetOptions(o Options) {
	t.options = o
	t.rules, t.forwarding = names.Index[int]{}, names.Index[int]{}
	for i, rule := range o.Rules {
		_, pattern := message.SplitKind(rule.Match)
		t.rules.Add(pattern, i)
		if len(rule.Forward) > 0 {
			t.forwarding.Add(pattern, i)
		}
	}
}

// Add enters a queue under its name, or a subscription under its topic or pattern.
func (t *Table[Q]) Add(d message.Destination, q Q) {
	if d.Topic && d.IsPattern() {
		t.patterns.Add(d.Name, q)
		return
	}
	t.targets[d] = append(t.targets[d], q)
	if isMatchable(d) {
		t.queues.Add(d.Name, q)
	}
}

func isMatchable(d message.Destination) bool {
	return !d.Topic && !d.IsPattern() && !message.IsTemporary(d.Name)
}

// Remove undoes Add.
func (t *Table[Q]) Remove(d message.Destination, q Q) {
	if d.Topic && d.IsPattern() {
		t.patterns.Remove(d.Name, q)
		return
	}
	if isMatchable(d) {
		t.queues.Remove(d.Name, q)
	}
	t.targets[d] = slices.DeleteFunc(t.targets[d], func(other Q) bool { return other == q })
	if len(t.targets[d]) == 0 {
		delete(t.targets, d)
	}
}

// Targets returns a queue, or the subscriptions that name a topic, in the order that they were added.
// The result is valid until the table changes.
func (t *Table[Q]) Targets(d message.Destination) []Q { return t.targets[d] }

// Queue returns the queue of that name, or the zero Q.
func (t *Table[Q]) Queue(name string) (q Q) {
	if found := t.targets[message.Destination{Name: name}]; len(found) > 0 {
		return found[0]
	}
	return q
}

// PatternSubscriptions returns those whose pattern matches a topic.
func (t *Table[Q]) PatternSubscriptions(topic string) []Q {
	if message.IsTemporary(topic) || !t.patterns.HasMatch(topic) {
		return nil
	}
	return slices.Collect(t.patterns.Matching(topic))
}

// QueuesMatching yields the queues whose names fit a pattern, and are neither temporary nor patterns themselves.
func (t *Table[Q]) QueuesMatching(pattern string) iter.Seq[Q] { return t.queues.Matching(pattern) }

// ErrTemporaryGone is the answer for a temporary destination that has ended.
var ErrTemporaryGone = fault.New(fault.InvalidDestination, "the temporary destination was deleted, or its connection has ended")

// CheckAutoCreate reports why a queue that does not exist may not create itself.
func (t *Table[Q]) CheckAutoCreate(name string) error {
	if message.IsTemporary(name) {
		return ErrTemporaryGone
	}
	if err := message.CheckPermanentName(name); err != nil {
		return err
	}
	if !t.options.AutoCreate {
		return fault.New(fault.InvalidDestination, "the queue does not exist, and auto_create is off: declare it or run postbag queue create")
	}
	return nil
}

// IsDMQ reports whether a queue's name is the dead message queue's.
func (t *Table[Q]) IsDMQ(name string) bool { return name != "" && name == t.options.DMQ }

// CheckAddress reports why no send may name a destination, whether or not it exists.
func (t *Table[Q]) CheckAddress(to message.Destination) error {
	switch {
	case to.IsPattern():
		return fault.New(fault.InvalidDestination, "it is a pattern, which only a consumer can use: send to one of the destinations that it matches")
	case to.IsAdvisory():
		return fault.New(fault.InvalidDestination, "it is an advisory topic, which only the broker publishes to")
	case !to.Topic && t.IsDMQ(to.Name):
		return fault.New(fault.InvalidDestination, "it is the dead message queue, which only the broker writes to")
	}
	return nil
}
