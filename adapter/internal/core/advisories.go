package core

import (
	"cmp"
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
	// remote holds the consumers at other brokers, by their IDs.
	remote map[int64]advisory
	// A topic exists from its first publish or subscription since the start. topicOrder is oldest first.
	topics     map[string]bool
	topicOrder []string
}

func newAdvisories(c *Core) *advisories {
	return &advisories{core: c, consumers: map[message.Destination]int32{}, remote: map[int64]advisory{}, topics: map[string]bool{}}
}

// checkAdvisoryTopic refuses a subscription that would wait in vain for some of its messages.
func checkAdvisoryTopic(name string, durable bool) error {
	plain := []string{
		message.QueueAdvisories, message.TopicAdvisories, message.TemporaryQueueAdvisories, message.TemporaryTopicAdvisories, message.ConnectionAdvisories,
	}
	rest, ofConsumers := strings.CutPrefix(name, message.ConsumerAdvisories)
	ofConsumers = ofConsumers && (message.Overlap(rest, "Queue.*.>") || message.Overlap(rest, "Topic.*.>"))
	switch {
	case !ofConsumers && !slices.Contains(plain, name):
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
		if !d.IsAdvisory() {
			t.countConsumer(aboutConsumer(c, d))
		}
	}
}

func (t *advisories) countConsumer(a advisory) {
	if a.removed {
		t.consumers[a.destination]--
	} else {
		t.consumers[a.destination]++
	}
	a.consumers = t.consumers[a.destination]
	if a.consumers == 0 {
		delete(t.consumers, a.destination)
	}
	t.note(a)
}

// AdviseOfRemote tells of what stands for another broker's consumers of a destination or pattern. It returns the ID for AdviseOfRemoteEnd.
func (c *Core) AdviseOfRemote(s *Step, broker string, d message.Destination) int64 {
	a := advisory{about: message.AboutConsumer, destination: d, id: c.nextSince(s), broker: broker}
	c.advisories.remote[a.id] = a
	c.advisories.countConsumer(a)
	return a.id
}

// AdviseOfRemoteEnd tells that they have gone.
func (c *Core) AdviseOfRemoteEnd(id int64) {
	a := c.advisories.remote[id]
	delete(c.advisories.remote, id)
	a.removed = true
	c.advisories.countConsumer(a)
}

// publish reports whether there was anything, since queues may then be dirty again.
func (t *advisories) publish(s *Step) bool {
	pending := t.pending
	t.pending = nil
	for _, a := range pending {
		subscribers := slices.Collect(t.subscribers.Matching(a.topic()))
		slices.SortFunc(subscribers, func(x, y *subscription) int { return cmp.Compare(x.queue.ID, y.queue.ID) })
		for _, sub := range slices.Compact(subscribers) {
			sub.advise(s, a)
		}
	}
	return len(pending) > 0
}

// replay tells a new subscription of what exists already.
func (t *advisories) replay(s *Step, sub *subscription) {
	topics := slices.DeleteFunc(sub.def().topics(), func(d message.Destination) bool { return !d.IsAdvisory() })
	if len(topics) == 0 {
		return
	}
	wants := func(topic string) bool {
		return slices.ContainsFunc(topics, func(d message.Destination) bool { return message.Overlap(d.Name, topic) })
	}
	for _, a := range t.existing(wants) {
		if wants(a.topic()) {
			a.consumers = t.consumers[a.destination]
			sub.advise(s, a)
		}
	}
}

// existing leaves out the topics that nobody wants.
func (t *advisories) existing(wants func(topic string) bool) (all []advisory) {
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
			all = appendConsumers(all, known.conn)
		}
	}
	return append(all, ordered.Values(t.remote)...)
}

func appendConsumers(all []advisory, conn *Conn) []advisory {
	for _, c := range ordered.Values(conn.consumers) {
		for _, d := range c.sources {
			if !c.closed && !d.IsAdvisory() {
				all = append(all, aboutConsumer(c, d))
			}
		}
	}
	return all
}

func (sub *subscription) advise(s *Step, a advisory) {
	sub.unsent = append(sub.unsent, a)
	sub.queue.MarkDirty(s)
}

// sendAdvisories reports whether it has finished. A replay may take many steps.
func (sub *subscription) sendAdvisories(s *Step) bool {
	for len(sub.unsent) > 0 && sub.listed {
		sub.queue.core.advisories.send(s, sub, sub.unsent[0])
		sub.unsent = sub.unsent[1:]
		if sub.queue.pause() {
			return false
		}
	}
	sub.unsent = nil
	return true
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
