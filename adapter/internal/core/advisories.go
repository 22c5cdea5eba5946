package core

import (
	"cmp"
	"iter"
	"slices"
	"strings"

	"github.com/postbag/postbag/adapter/internal/names"
	"github.com/postbag/postbag/adapter/internal/ordered"
	"github.com/postbag/postbag/internal/fault"
	"github.com/postbag/postbag/internal/message"
)

// maxKnownTopics bounds the topics that advisories tell of. Past it, the oldest is forgotten.
const maxKnownTopics = 100_000

// advisories tells subscribers of this broker's destinations, consumers and connections, as far as their rights go.
type advisories struct {
	core        *Core
	subscribers names.Index[*subscription]
	// pending waits for the end of the step, so that it cannot come between a commit's admission and its messages.
	pending []advisory
	// consumers counts the open ones of each destination or pattern.
	consumers map[message.Destination]int32
	// A topic exists from its first publish or subscription since the start. topicOrder is oldest first.
	topics     map[string]bool
	topicOrder []string
}

// advisory is one event. It is about a consumer, or else a destination, or else a connection.
type advisory struct {
	consumer    *Consumer
	destination message.Destination
	conn        *Conn
	// user is the consumer's or the connection's, and the owner of a temporary destination.
	user      string
	removed   bool
	consumers int32
}

func newAdvisories(c *Core) *advisories {
	return &advisories{core: c, consumers: map[message.Destination]int32{}, topics: map[string]bool{}}
}

// checkAdvisoryTopic refuses a subscription that would wait in vain for some of its messages.
func checkAdvisoryTopic(name string, durable bool) error {
	plain := []string{
		message.QueueAdvisories, message.TopicAdvisories, message.TemporaryQueueAdvisories, message.TemporaryTopicAdvisories, message.ConnectionAdvisories,
	}
	switch {
	case !slices.Contains(plain, name) && !message.Overlap(name, message.ConsumerAdvisories+"Queue.>") && !message.Overlap(name, message.ConsumerAdvisories+"Topic.>"),
		!slices.Contains(plain, name) && !strings.HasPrefix(name, message.ConsumerAdvisories):
		return fault.New(fault.InvalidDestination, "Postbag does not publish the advisory %.255q, but only %s, %sQueue.> and %[3]sTopic.>",
			name, strings.Join(plain, ", "), message.ConsumerAdvisories)
	case durable:
		return fault.New(fault.InvalidDestination, "an advisory topic has no durable subscriptions")
	}
	return nil
}

func (t *advisories) note(a advisory) {
	if !t.subscribers.IsEmpty() {
		t.pending = append(t.pending, a)
	}
}

func (t *advisories) queueChanged(q *Queue) {
	if q.Def.Name != "" && !q.transient {
		t.note(advisory{destination: q.Def.destination(), removed: q.deleted})
	}
}

func (t *advisories) topicUsed(topic message.Destination) {
	if t.topics[topic.Name] || topic.IsPattern() || topic.IsAdvisory() || message.IsTemporary(topic.Name) {
		return
	}
	if len(t.topicOrder) == maxKnownTopics {
		delete(t.topics, t.topicOrder[0])
		t.note(advisory{destination: message.Destination{Topic: true, Name: t.topicOrder[0]}, removed: true})
		t.topicOrder = t.topicOrder[1:]
	}
	t.topics[topic.Name] = true
	t.topicOrder = append(t.topicOrder, topic.Name)
	t.note(advisory{destination: topic})
}

func (t *advisories) consumerChanged(c *Consumer) {
	for _, d := range c.sources {
		if c.closed {
			t.consumers[d]--
		} else {
			t.consumers[d]++
		}
		if !d.IsAdvisory() {
			t.note(t.aboutConsumer(c, d))
		}
		if t.consumers[d] == 0 {
			delete(t.consumers, d)
		}
	}
}

func (t *advisories) aboutConsumer(c *Consumer, d message.Destination) advisory {
	return advisory{consumer: c, destination: d, conn: c.conn, user: c.conn.rights.User, removed: c.closed, consumers: t.consumers[d]}
}

func aboutConnection(c *Conn) advisory {
	return advisory{conn: c, user: c.rights.User, removed: c.closed}
}

// publish reports whether there was anything, since queues may then be dirty again.
func (t *advisories) publish(s *Step) bool {
	pending := t.pending
	t.pending = nil
	for _, a := range pending {
		subscribers := slices.Collect(t.subscribers.Matching(a.topic()))
		slices.SortFunc(subscribers, func(x, y *subscription) int { return cmp.Compare(x.queue.ID, y.queue.ID) })
		for _, sub := range slices.Compact(subscribers) {
			t.send(s, sub, a)
		}
	}
	return len(pending) > 0
}

// replay tells a new subscription of what exists already.
func (t *advisories) replay(s *Step, sub *subscription) {
	wants := func(topic string) bool {
		return slices.ContainsFunc(sub.def().topics(), func(d message.Destination) bool { return d.IsAdvisory() && message.Overlap(d.Name, topic) })
	}
	if !wants(message.AdvisoryPrefix + ">") {
		return
	}
	for a := range t.existing(wants) {
		if wants(a.topic()) {
			t.send(s, sub, a)
		}
	}
}

// existing leaves out the topics that nobody wants.
func (t *advisories) existing(wants func(topic string) bool) iter.Seq[advisory] {
	var all []advisory
	if wants(message.QueueAdvisories) {
		for _, q := range t.core.Catalog.All() {
			if q.Def.Name != "" && !q.transient {
				all = append(all, advisory{destination: q.Def.destination()})
			}
		}
	}
	if wants(message.TopicAdvisories) {
		for _, name := range t.topicOrder {
			all = append(all, advisory{destination: message.Destination{Topic: true, Name: name}})
		}
	}
	for _, known := range ordered.Values(t.core.clients.byID) {
		for _, d := range known.sortedTemporaries() {
			all = append(all, advisory{destination: d, user: known.user})
		}
		if known.conn != nil {
			all = append(all, aboutConnection(known.conn))
			all = t.appendConsumers(all, known.conn)
		}
	}
	return slices.Values(all)
}

func (t *advisories) appendConsumers(all []advisory, conn *Conn) []advisory {
	for _, c := range ordered.Values(conn.consumers) {
		for _, d := range c.sources {
			if !c.closed && !d.IsAdvisory() {
				all = append(all, t.aboutConsumer(c, d))
			}
		}
	}
	return all
}

// send treats a subscription without room as one that is too slow, so that it does not miss an event in silence.
func (t *advisories) send(s *Step, sub *subscription, a advisory) {
	rights := t.core.rightsOfOwner(sub.def().Owner)
	if rights == nil || !t.isVisible(a, rights) {
		return
	}
	e := &message.Envelope{
		ID: t.core.newMessageID(), Timestamp: s.Wall, NonPersistent: true, Type: message.AdvisoryType,
		Destination: message.Destination{Topic: true, Name: a.topic()},
		Properties:  message.EncodeMap(a.properties(rights)),
	}
	if !sub.accepts(e, nil) {
		return
	}
	targets := []Target{{Queue: sub.queue, Message: NewMessage(e)}}
	if t.core.Sending.Admit(targets) != nil {
		targets[0].Missed = true
	}
	t.core.Sending.Place(s, targets[0])
}
