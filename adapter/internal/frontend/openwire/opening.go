package openwire

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/postbag/postbag/adapter/internal/frontend"
	"github.com/postbag/postbag/internal/fault"
	"github.com/postbag/postbag/internal/message"
	"github.com/postbag/postbag/internal/openwire"
	"github.com/postbag/postbag/internal/wire"
)

func (c *conn) openConsumer(m *openwire.ConsumerInfo) error {
	if m.Consumer.Session == anySession && isTemporaryAdvisory(m.Destination) {
		c.closing.advisories = m.Consumer
		c.temporaries.subscribe(c, m.Consumer)
		return nil
	}
	c.gaps.consumer(m.Consumer.Session)
	parts, err := frontend.Parts(m.Destination.Address())
	kind := frontend.ConsumerKind{Browser: m.Browser, Durable: m.Subscription != "", Retroactive: m.Retroactive}
	switch err := cmp.Or(err, frontend.CheckConsumer(parts, m.Selector, kind)); {
	case err != nil:
		return err
	case c.consumers[m.Consumer] != nil: // a failover can replay it twice
		return c.respondWhenStored(m.Header)
	case len(c.consumers) >= frontend.MaxConsumers:
		return fault.New(fault.LimitExceeded, "a connection has at most %d consumers", frontend.MaxConsumers)
	}
	c.lastConsumer++
	k := &consumer{
		conn: c, id: m.Consumer, from: m.Destination, number: c.lastConsumer, byKey: map[key]*dispatch{}, since: c.sequence,
		credit: frontend.Credit{Prefetch: int(max(m.Prefetch, 0)), HasQueue: frontend.HasQueue(parts), Preferred: m.Priority > 0},
	}
	c.consumers[k.id] = k
	c.numbered[k.number] = k
	if c.bySession[k.id.Session] == nil {
		c.bySession[k.id.Session] = map[*consumer]bool{}
	}
	c.bySession[k.id.Session][k] = true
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

func (k *consumer) openRequest(m *openwire.ConsumerInfo, parts []message.Destination) *wire.OpenConsumer {
	// A plain subscription is found again by its name, if a failover is quick.
	name := cmp.Or(m.Subscription, fmt.Sprintf("%d:%d", k.id.Session, k.id.Consumer))
	open := &wire.OpenConsumer{
		Consumer: k.number, Destination: parts[0], Parts: parts[1:], Selector: m.Selector, Label: labelOf(k.id.String()),
		KeepsPrefetch: true, KeepsGroups: true,
		Subscription: wire.Subscription{Name: name, Durable: m.Subscription != "", NoLocal: m.NoLocal},
	}
	// A factory's exclusiveConsumer marks the consumers of topics too, and means nothing there.
	if k.credit.HasQueue {
		open.Exclusive = m.Exclusive
		open.Priority = m.Priority
	}
	if k.credit.HasQueue && m.NoLocal {
		open.Selector = frontend.WithoutOwnMessages(m.Selector, strings.TrimPrefix(k.conn.login.Connection.Name, "ID:"))
	}
	return open
}

// refuseConsumer also tells a failover client's listener, since nobody waits for the answer to a replay.
func (c *conn) refuseConsumer(head openwire.Header, err error) {
	c.respond(head, err)
	if c.login.Reconnected && head.WantsResponse {
		c.respond(openwire.Header{}, err)
	}
}
