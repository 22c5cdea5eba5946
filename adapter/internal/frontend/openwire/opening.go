package openwire

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/postbag/postbag/adapter/internal/frontend"
	"github.com/postbag/postbag/internal/fault"
	"github.com/postbag/postbag/internal/message"
	"github.com/postbag/postbag/internal/openwire"
	"github.com/postbag/postbag/internal/wire"
)

const maxConsumers = 100_000

func (c *conn) openConsumer(m *openwire.ConsumerInfo) error {
	if m.Consumer.Session == anySession && isTemporaryAdvisory(m.Destination) {
		c.closing.advisories = m.Consumer
		c.temporaries.subscribe(c, m.Consumer)
		return nil
	}
	c.gaps.consumer(m.Consumer.Session)
	parts, err := frontend.Parts(m.Destination.Address())
	switch err := cmp.Or(err, checkConsumer(m, parts)); {
	case err != nil:
		return err
	case c.consumers[m.Consumer] != nil: // a failover can replay it twice
		return c.respondWhenStored(m.Header)
	case len(c.consumers) >= maxConsumers:
		return fault.New(fault.LimitExceeded, "a connection has at most %d consumers", maxConsumers)
	}
	c.lastConsumer++
	k := &consumer{
		conn: c, id: m.Consumer, from: m.Destination, hasQueue: slices.ContainsFunc(parts, isQueue), number: c.lastConsumer,
		prefetch: int(max(m.Prefetch, 0)), preferred: m.Priority > 0, byKey: map[key]*dispatch{}, since: c.sequence,
	}
	c.consumers[k.id] = k
	c.numbered[k.number] = k
	if m.Browser {
		return k.browse(m, parts)
	}
	c.client.Ask(k.openRequest(m, parts), func(_ []byte, err error) {
		k.opened = err == nil
		if err != nil {
			k.drop()
			c.refuseConsumer(m.Header, err)
			return
		}
		// Answered after its first message, so that a receiveNoWait finds that.
		k.grant()
		c.client.Ask(&wire.Probe{Consumer: k.number}, func([]byte, error) { c.respond(m.Header, nil) })
	})
	return errLater
}

func isQueue(d message.Destination) bool { return !d.Topic }

func isTopic(d message.Destination) bool { return d.Topic }

// watchesComposite finds the client's way of writing a comma in an advisory topic.
func watchesComposite(d message.Destination) bool {
	return d.IsAdvisory() && strings.Contains(d.Name, "&sbquo;")
}

// checkConsumer refuses the options that change what ActiveMQ delivers, and that Postbag does not have.
func checkConsumer(m *openwire.ConsumerInfo, parts []message.Destination) error {
	isDurable := m.Subscription != "" && slices.ContainsFunc(parts, isTopic)
	switch header := openwire.ForeignHeader(m.Selector); {
	case header != "":
		return fault.New(fault.InvalidSelector, "%s in a selector is an extension of ActiveMQ's, which Postbag does not have", header)
	case m.Browser && slices.ContainsFunc(parts, isTopic):
		return fault.New(fault.InvalidDestination, "a topic cannot be browsed")
	case isDurable && slices.ContainsFunc(parts, isQueue):
		return fault.New(fault.InvalidDestination, "a durable subscription is to topics, and its composite destination has a queue")
	case slices.ContainsFunc(parts, watchesComposite):
		return fault.New(fault.InvalidDestination, "a composite destination has no advisories of its own: watch each of its parts")
	case isDurable && m.Retroactive:
		return fault.New(fault.InvalidArgument, "a durable subscription cannot be retroactive: it gets what is published once it exists")
	}
	return nil
}

func (k *consumer) openRequest(m *openwire.ConsumerInfo, parts []message.Destination) *wire.OpenConsumer {
	// A plain subscription is found again by its name, if a failover is quick.
	name := cmp.Or(m.Subscription, fmt.Sprintf("%d:%d", k.id.Session, k.id.Consumer))
	open := &wire.OpenConsumer{
		Consumer: k.number, Destination: parts[0], Parts: parts[1:], Selector: m.Selector, Label: labelOf(k.id.String()),
		KeepsPrefetch: true, KeepsGroups: true,
		Subscription: wire.Subscription{Name: name, Durable: m.Subscription != "", NoLocal: m.NoLocal},
	}
	// A factory's exclusiveConsumer marks the consumers of topics too, and means nothing there.
	if k.hasQueue {
		open.Exclusive = m.Exclusive
		open.Priority = m.Priority
		open.Selector = k.queueSelector(m)
	}
	return open
}

var likeEscaper = strings.NewReplacer(`'`, `''`, `\`, `\\`, `%`, `\%`, `_`, `\_`)

// queueSelector adds noLocal, which ActiveMQ applies to queues too. A message's ID starts with its sender's connection.
func (k *consumer) queueSelector(m *openwire.ConsumerInfo) string {
	if !m.NoLocal {
		return m.Selector
	}
	own := likeEscaper.Replace(strings.TrimPrefix(k.conn.login.Connection.Name, "ID:"))
	notLocal := fmt.Sprintf(`JMSMessageID NOT LIKE 'ID:%s:%%' ESCAPE '\'`, own)
	if strings.TrimSpace(m.Selector) == "" {
		return notLocal
	}
	return fmt.Sprintf("(%s) AND %s", m.Selector, notLocal)
}

// refuseConsumer also tells a failover client's listener, since nobody waits for the answer to a replay.
func (c *conn) refuseConsumer(head openwire.Header, err error) {
	c.respond(head, err)
	if c.login.Reconnected && head.WantsResponse {
		c.respond(openwire.Header{}, err)
	}
}
