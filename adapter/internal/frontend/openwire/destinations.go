package openwire

import (
	"encoding/json"
	"errors"
	"slices"

	"github.com/postbag/postbag/adapter/internal/frontend"
	"github.com/postbag/postbag/internal/fault"
	"github.com/postbag/postbag/internal/message"
	"github.com/postbag/postbag/internal/openwire"
	"github.com/postbag/postbag/internal/wire"
)

// changeDestination creates or destroys one. As in ActiveMQ, it succeeds if there is nothing to do.
func (c *conn) changeDestination(m *openwire.DestinationInfo) error {
	d := m.Destination.Address()
	switch {
	case m.Destination.IsTemporary():
		return c.changeTemporary(m)
	case frontend.IsComposite(d):
		return fault.New(fault.InvalidDestination, "%s is a composite: create or destroy its parts one by one", d)
	case d.Topic && m.Remove:
		return c.destroyTopic(m.Header, d)
	case d.Topic: // it is no more than its subscriptions
		return nil
	case m.Remove:
		return c.requestOnce(m.Header, &wire.DeleteQueue{Name: d.Name}, 0, unless(fault.InvalidDestination))
	}
	return c.requestOnce(m.Header, &wire.CreateQueue{Name: d.Name}, 0, unless(fault.InUse))
}

// unless drops the errors of one kind.
func unless(kind fault.Kind) func(error) error {
	return func(err error) error {
		if errors.Is(err, kind) {
			return nil
		}
		return err
	}
}

// destroyTopic refuses a topic that has subscriptions, whose messages ActiveMQ would delete.
func (c *conn) destroyTopic(head openwire.Header, topic message.Destination) error {
	c.client.Ask(&wire.ListQueues{All: true}, func(result []byte, err error) {
		var all []wire.QueueInfo
		if err == nil {
			err = json.Unmarshal(result, &all)
		}
		if slices.ContainsFunc(all, func(q wire.QueueInfo) bool { return q.Subscription != nil && q.Subscription.Topic == topic.Name }) {
			err = fault.New(fault.InUse, "%s has subscriptions, which destroyDestination does not delete: close or unsubscribe them", topic)
		}
		c.respond(head, err)
	})
	return errLater
}
