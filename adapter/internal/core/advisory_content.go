package core

import (
	"strings"

	"github.com/postbag/postbag/adapter/internal/access"
	"github.com/postbag/postbag/internal/message"
)

func (a advisory) topic() string {
	name, isTemporary := strings.CutPrefix(a.destination.Name, message.TemporaryPrefix)
	switch isTopic := a.destination.Topic; {
	case a.consumer != nil && isTopic:
		return message.ConsumerAdvisories + "Topic." + name
	case a.consumer != nil:
		return message.ConsumerAdvisories + "Queue." + name
	case a.conn != nil:
		return message.ConnectionAdvisories
	case isTemporary && isTopic:
		return message.TemporaryTopicAdvisories
	case isTemporary:
		return message.TemporaryQueueAdvisories
	case isTopic:
		return message.TopicAdvisories
	}
	return message.QueueAdvisories
}

// isVisible keeps the name of a temporary destination, which anybody could send to, from other users.
func (t *advisories) isVisible(a advisory, rights *access.Rights) bool {
	switch {
	case a.isOwnedBy(rights):
		return true
	case message.IsTemporary(a.destination.Name):
		return false
	case a.destination == message.Destination{}:
		return rights.SeesAll()
	}
	return t.core.narrowForDMQ(rights, a.destination).MaySee(a.destination)
}

func (a advisory) isOwnedBy(rights *access.Rights) bool {
	return rights.Admin || (a.user != "" && a.user == rights.User)
}

// properties names a consumer's user, client and selector only to those who may know of its connection.
func (a advisory) properties(rights *access.Rights) map[string]any {
	properties := map[string]any{message.AdvisoryAbout: message.AboutDestination, message.AdvisoryRemoved: a.removed}
	setText := func(name, text string) {
		if text != "" {
			properties[name] = text
		}
	}
	if d := a.destination; d.Name != "" {
		setText(message.AdvisoryDestination, d.Name)
		setText(message.AdvisoryDestinationType, d.Kind())
	}
	if a.conn == nil {
		return properties
	}
	about, id, label := message.AboutConnection, a.conn.since, a.conn.label
	knowsConnection := a.isOwnedBy(rights) || rights.SeesAll()
	if knowsConnection {
		setText(message.AdvisoryUser, a.user)
		setText(message.AdvisoryClientID, a.conn.clientID)
	}
	if c := a.consumer; c != nil {
		about, id, label = message.AboutConsumer, c.standing.Since, c.label
		properties[message.AdvisoryConsumerCount] = a.consumers
		if knowsConnection {
			setText(message.AdvisorySelector, c.selector.Text())
			setText(message.AdvisorySubscription, c.subscriptionName)
		}
	}
	setText(message.AdvisoryAbout, about)
	properties[message.AdvisoryID] = id
	if a.isOwnedBy(rights) {
		setText(message.AdvisoryLabel, label)
	}
	return properties
}
