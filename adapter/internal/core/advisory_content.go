package core

import (
	"cmp"
	"maps"
	"strings"

	"github.com/postbag/postbag/adapter/internal/access"
	"github.com/postbag/postbag/internal/message"
)

// advisory is one event. If it is about neither a consumer nor a connection, it is about its destination.
type advisory struct {
	about       string
	destination message.Destination
	removed     bool
	// user is the consumer's or the connection's, and the owner of a temporary destination.
	user string

	id                                              int64
	label, clientID, selector, subscription, broker string
	consumers                                       int32
}

func aboutConnection(c *Conn) advisory {
	return advisory{about: message.AboutConnection, removed: c.closed, user: c.rights.User, id: c.since, label: c.label, clientID: c.clientID}
}

func aboutConsumer(c *Consumer, d message.Destination) advisory {
	return advisory{
		about: message.AboutConsumer, destination: d, removed: c.closed, user: c.conn.rights.User,
		id: c.standing.Since, label: c.label, clientID: c.conn.clientID, selector: c.selector.Text(), subscription: c.subscriptionName,
	}
}

func (a advisory) topic() string {
	name, isTemporary := strings.CutPrefix(a.destination.Name, message.TemporaryPrefix)
	switch isTopic := a.destination.Topic; {
	case a.about == message.AboutConsumer && isTopic:
		return message.ConsumerAdvisories + "Topic." + name
	case a.about == message.AboutConsumer:
		return message.ConsumerAdvisories + "Queue." + name
	case a.about == message.AboutConnection:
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
	case a.about == message.AboutConnection:
		return rights.SeesAll()
	}
	return t.core.narrowForDMQ(rights, a.destination).MaySee(a.destination)
}

func (a advisory) isOwnedBy(rights *access.Rights) bool {
	return rights.Admin || (a.user != "" && a.user == rights.User)
}

// properties tells who a consumer is only to those who may know of its connection.
func (a advisory) properties(rights *access.Rights) map[string]any {
	properties := map[string]any{message.AdvisoryAbout: cmp.Or(a.about, message.AboutDestination), message.AdvisoryRemoved: a.removed}
	if d := a.destination; d.Name != "" {
		properties[message.AdvisoryDestination] = d.Name
		properties[message.AdvisoryDestinationType] = d.Kind()
	}
	if a.about != "" {
		properties[message.AdvisoryID] = a.id
	}
	if a.about == message.AboutConsumer {
		properties[message.AdvisoryConsumerCount] = a.consumers
	}
	if a.isOwnedBy(rights) || rights.SeesAll() {
		properties[message.AdvisoryUser] = a.user
		properties[message.AdvisoryClientID] = a.clientID
		properties[message.AdvisorySelector] = a.selector
		properties[message.AdvisorySubscription] = a.subscription
		properties[message.AdvisoryBroker] = a.broker
	}
	if a.isOwnedBy(rights) {
		properties[message.AdvisoryLabel] = a.label
	}
	maps.DeleteFunc(properties, func(_ string, value any) bool { return value == "" })
	return properties
}
