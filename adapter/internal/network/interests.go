package network

import (
	"cmp"
	"iter"
	"slices"
	"time"

	"github.com/postbag/postbag/adapter/internal/names"
	"github.com/postbag/postbag/adapter/internal/ordered"
	"github.com/postbag/postbag/internal/message"
	"github.com/postbag/postbag/internal/selector"
)

// Grace is how long copies and replies are kept for a non-durable interest to
// which there is no route. It outlasts a failover.
const Grace = 30 * time.Second

// remoteInterests is the other brokers' interests that this one serves.
type remoteInterests struct {
	// byDestination holds the exact ones, and byKind the others.
	byDestination map[message.Destination]map[*remoteInterest]bool
	byKind        [queueWithMessages + 1]names.Index[*remoteInterest]
	changes       []Change
	// unsaved holds the brokers whose durable interests have changed.
	unsaved map[string]*broker
}

// remoteInterest is an interest to which there has been a route. A durable one lasts until
// its broker withdraws it, however long that broker is away.
type remoteInterest struct {
	Interest
	broker *broker
	// selector is nil if this version cannot read it. The subscription applies it anyway.
	selector *selector.Selector
	// lostAt is since when there has been no route, or 0.
	lostAt int64
}

func (m *Map) reconsider(b *broker, now int64) {
	for i := range b.interests {
		m.consider(b, i, now)
	}
	for i := range b.served {
		if !b.interests[i] {
			m.consider(b, i, now)
		}
	}
}

func (m *Map) isInReach(b *broker, i Interest) bool {
	hops := m.RouteTo(b.name, i.routedAs()).Hops
	return hops > 0 && hops <= m.maxHops
}

func (m *Map) consider(b *broker, i Interest, now int64) {
	switch w := b.served[i]; {
	case b.interests[i] && m.isInReach(b, i):
		m.grant(b, i).lostAt = 0
	case w == nil:
	case !b.interests[i] && (!i.Durable || m.Reaches(b.name)): // an absent broker's advert may be older than the remoteInterest
		m.drop(w)
	default:
		w.lostAt = cmp.Or(w.lostAt, now)
	}
}

func (m *Map) grant(b *broker, i Interest) *remoteInterest {
	if w := b.served[i]; w != nil {
		return w
	}
	w := &remoteInterest{Interest: i, broker: b}
	w.selector, _ = selector.Compile(i.Selector)
	b.served[i] = w
	m.enter(w)
	if i.Durable {
		m.unsaved[b.name] = b
	}
	return w
}

func (m *Map) enter(w *remoteInterest) {
	m.noteChange(w, true)
	if w.kind() == exactInterest {
		if m.byDestination[w.Destination] == nil {
			m.byDestination[w.Destination] = map[*remoteInterest]bool{}
		}
		m.byDestination[w.Destination][w] = true
		return
	}
	index, name := m.indexOf(w.Interest)
	index.Add(name, w)
}

func (m *Map) drop(w *remoteInterest) {
	m.noteChange(w, false)
	delete(w.broker.served, w.Interest)
	index, name := m.indexOf(w.Interest)
	index.Remove(name, w)
	delete(m.byDestination[w.Destination], w)
	if len(m.byDestination[w.Destination]) == 0 {
		delete(m.byDestination, w.Destination)
	}
	if w.Durable {
		m.unsaved[w.broker.name] = w.broker
	}
}

// Expire ends the non-durable interests whose Grace is over.
func (m *Map) Expire(now int64) {
	for _, b := range m.brokers {
		for _, w := range b.served {
			if !w.Durable && w.lostAt != 0 && now-w.lostAt > int64(Grace) {
				m.drop(w)
			}
		}
	}
}

// Forget ends a broker's interests to which there is no route, and reports whether it
// had any. They return if the route does.
func (m *Map) Forget(name string) (had bool) {
	if b := m.brokers[name]; b != nil {
		for i, w := range b.served {
			if !m.isInReach(b, i) {
				m.drop(w)
				had = true
			}
		}
	}
	return had
}

// Restore gives a broker the durable interests that an earlier instance saved.
func (m *Map) Restore(name string, interests []Interest) {
	for _, i := range interests {
		if name != m.self.name && i.passes(m.self.filter) {
			m.grant(m.broker(name), i)
		}
	}
}

// Unsaved yields, once, all the durable interests of each broker for which they have changed.
func (m *Map) Unsaved() iter.Seq2[string, []Interest] {
	return func(yield func(string, []Interest) bool) {
		for _, b := range ordered.Values(m.unsaved) {
			var durable []Interest
			for _, i := range inOrder(b.served) {
				if i.Durable {
					durable = append(durable, i)
				}
			}
			delete(m.unsaved, b.name)
			if !yield(b.name, durable) {
				return
			}
		}
	}
}

// Subscriptions returns how many of a broker's subscriptions are served.
func (m *Map) Subscriptions(name string) (count int) {
	if b := m.brokers[name]; b != nil {
		for i := range b.served {
			if !message.IsTemporary(i.Destination.Name) && (i.Destination.Topic || i.Durable) {
				count++
			}
		}
	}
	return count
}

// Recipient is a broker that gets one copy, however many subscribe there.
type Recipient struct {
	Broker  string
	Durable bool
}

// Recipients returns the brokers that want a topic's message, in order of name.
func (m *Map) Recipients(e *message.Envelope) (recipients []Recipient) {
	for w := range m.subscriptionsTo(e.Destination) {
		at := slices.IndexFunc(recipients, func(r Recipient) bool { return r.Broker == w.broker.name })
		switch {
		case at >= 0 && (recipients[at].Durable || !w.Durable):
		case w.selector != nil && !w.selector.Empty() && !w.selector.Matches(&message.Selectable{Envelope: e, DeliveryCount: 1}):
		case at >= 0:
			recipients[at].Durable = true
		default:
			recipients = append(recipients, Recipient{w.broker.name, w.Durable})
		}
	}
	slices.SortFunc(recipients, func(x, y Recipient) int { return cmp.Compare(x.Broker, y.Broker) })
	return recipients
}

func (m *Map) subscriptionsTo(topic message.Destination) iter.Seq[*remoteInterest] {
	return func(yield func(*remoteInterest) bool) {
		for w := range m.byDestination[topic] {
			if !yield(w) {
				return
			}
		}
		if !topic.Topic || message.IsTemporary(topic.Name) {
			return
		}
		for w := range m.byKind[topicPattern].Matching(topic.Name) {
			if m.mayCarry(w.broker, topic) && !yield(w) {
				return
			}
		}
	}
}

// HasSubscribers reports whether any of a topic's messages may be copied to another broker.
func (m *Map) HasSubscribers(topic message.Destination) bool {
	for range m.subscriptionsTo(topic) {
		return true
	}
	return false
}

// mayCarry reports whether the filters let a topic's copies go to a broker. While that is away, only those of the two ends are known.
func (m *Map) mayCarry(to *broker, topic message.Destination) bool {
	if m.Reaches(to.name) {
		return m.isInReach(to, Interest{Destination: topic})
	}
	return m.self.filter.Allows(topic) && to.filter.Allows(topic)
}

// Home returns the broker that has a temporary destination, or "". If its owner
// has moved, that is the one in reach.
func (m *Map) Home(temporary message.Destination) (name string) {
	var inReach bool
	for w := range m.byDestination[temporary] {
		switch reached := w.lostAt == 0; {
		case name == "", reached && !inReach, reached == inReach && w.broker.name < name:
			name, inReach = w.broker.name, reached
		}
	}
	return name
}
