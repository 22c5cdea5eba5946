package openwire

import (
	"cmp"
	"container/list"
	"fmt"
	"math"
	"time"

	"github.com/postbag/postbag/internal/fault"
	"github.com/postbag/postbag/internal/openwire"
	"github.com/postbag/postbag/internal/wire"
)

const (
	maxConsumers = 100_000
	// firstCredit is the size of the parts in which a queue's consumer gets its first prefetch.
	firstCredit = 32
)

// consumer is a Java consumer or browser. Such a client never gives its prefetch back.
type consumer struct {
	conn           *conn
	id             openwire.ConsumerID
	from           openwire.Destination
	number         uint64
	prefetch       int
	opened, closed bool
	// unsettled is in order of delivery. unseen counts those that take up the prefetch.
	unsettled list.List
	byKey     map[key]*dispatch
	unseen    int
	// since is below the sequence of all its deliveries. ackedLate holds those of an earlier socket that it has acknowledged on this one.
	since     int64
	ackedLate keys

	received, receivedBytes uint64
	lastFlow                wire.Flow
	pull                    *pull
	browser                 *browser
}

// pull is a receive that waits for one message.
type pull struct {
	timeout int64
	timer   *time.Timer
	// ending says that its credit has been withdrawn.
	ending bool
}

func (c *conn) openConsumer(m *openwire.ConsumerInfo) error {
	if isTemporaryAdvisory(m.Destination) {
		c.closing.noteAdvisoryConsumer(m.Consumer)
		c.temporaries.subscribe(c, m.Consumer)
		return nil
	}
	c.gaps.consumer(m.Consumer.Session)
	switch err := checkDestination(m.Destination); {
	case err != nil:
		return err
	case c.consumers[m.Consumer] != nil: // a failover can replay it twice
		return c.respondWhenStored(m.Header)
	case len(c.consumers) >= maxConsumers:
		return fault.New(fault.LimitExceeded, "a connection has at most %d consumers", maxConsumers)
	case openwire.ForeignHeader(m.Selector) != "":
		return fault.New(fault.InvalidSelector, "%s in a selector is an extension of ActiveMQ's, which Postbag does not have", openwire.ForeignHeader(m.Selector))
	case m.Exclusive && !m.Browser:
		return fault.New(fault.InvalidArgument, "Postbag has no exclusive consumers: give the queue mode: serial, or its messages a JMSXGroupID")
	}
	c.lastConsumer++
	k := &consumer{conn: c, id: m.Consumer, from: m.Destination, number: c.lastConsumer, prefetch: int(max(m.Prefetch, 0)), byKey: map[key]*dispatch{}, since: c.sequence}
	c.consumers[k.id] = k
	c.numbered[k.number] = k
	if m.Browser {
		return k.browse(m)
	}
	// A plain subscription is found again by its name, if a failover is quick.
	name := cmp.Or(m.Subscription, fmt.Sprintf("%d:%d", k.id.Session, k.id.Consumer))
	c.client.Ask(&wire.OpenConsumer{
		Consumer: k.number, Destination: m.Destination.Address(), Selector: m.Selector, KeepsPrefetch: true,
		Subscription: wire.Subscription{Name: name, Durable: m.Subscription != "", NoLocal: m.NoLocal},
	}, func(_ []byte, err error) {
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

// refuseConsumer also tells a failover client's listener, since nobody waits for the answer to a replay.
func (c *conn) refuseConsumer(head openwire.Header, err error) {
	c.respond(head, err)
	if c.login.Reconnected && head.WantsResponse {
		c.respond(openwire.Header{}, err)
	}
}

func (k *consumer) drop() {
	k.closed = true
	k.forgetPull()
	if k.conn.consumers[k.id] == k {
		delete(k.conn.consumers, k.id)
	}
	delete(k.conn.numbered, k.number)
	delete(k.conn.creditDirty, k)
}

// GrantCredit waits while the client does not read what it has been sent.
func (c *conn) GrantCredit() {
	for k := range c.creditDirty {
		if c.client.Congested() {
			return
		}
		delete(c.creditDirty, k)
		k.grant()
	}
}

func (k *consumer) grant() {
	if !k.opened || k.closed {
		return
	}
	if k.browser != nil {
		k.continueBrowse()
		return
	}
	room := k.room()
	flow := wire.Flow{
		Consumer: k.number, UpTo: k.received + room, UpToBytes: k.receivedBytes + wire.MaxPrefetchBytes,
		Taken: k.received, Waiting: room > 0 && (k.unseen == 0 || k.pull != nil),
	}
	halfUsed := flow.UpTo >= k.lastFlow.UpTo+(room+1)/2 || flow.UpToBytes >= k.lastFlow.UpToBytes+wire.MaxPrefetchBytes/2
	if flow.UpTo < k.lastFlow.UpTo || (flow.Waiting && !k.lastFlow.Waiting) || (room > 0 && halfUsed) {
		k.lastFlow = flow
		k.conn.client.Tell(&flow)
	}
}

// room returns how many more messages it may be given now.
func (k *consumer) room() uint64 {
	if k.unsettled.Len() >= wire.MaxTransactionMessages {
		return 0
	}
	room := uint64(min(max(k.prefetch-k.unseen, 0), wire.MaxPrefetch))
	// Of an application's consumers that start together, the first few would otherwise take the whole backlog.
	if k.received < uint64(k.prefetch) && !k.from.Address().Topic {
		room = min(room, firstCredit)
	}
	if k.pull != nil && !k.pull.ending {
		room = max(room, 1)
	}
	return room
}

func (k *consumer) startPull(timeout int64) {
	if k.browser != nil {
		return
	}
	k.forgetPull()
	p := &pull{timeout: timeout}
	k.pull = p
	k.grant()
	if timeout > 0 {
		p.timer = time.AfterFunc(time.Duration(min(timeout, math.MaxInt64/int64(time.Millisecond)))*time.Millisecond, func() {
			k.conn.client.Post(func() { k.endPull(p) })
		})
	} else if timeout < 0 {
		k.endPull(p)
	}
}

// endPull ends a pull with nothing, once it is certain that nothing is there or on its way.
func (k *consumer) endPull(p *pull) {
	c := k.conn
	if k.pull != p {
		return
	}
	c.client.Ask(&wire.Probe{Consumer: k.number, After: k.received}, func([]byte, error) {
		if k.pull != p {
			return
		}
		p.ending = true
		k.grant()
		c.client.Ask(&wire.Ping{}, func([]byte, error) {
			if k.pull == p {
				k.forgetPull()
				c.write(&openwire.MessageDispatch{Consumer: k.id, Destination: k.from})
			}
		})
	})
}

func (k *consumer) forgetPull() {
	if k.pull != nil && k.pull.timer != nil {
		k.pull.timer.Stop()
	}
	k.pull = nil
}

// closeConsumers gives back what they have not settled. With several, lastSeen
// is the latest of all, so a message before it may be one that nobody saw.
func (c *conn) closeConsumers(lastSeen int64, chosen func(openwire.ConsumerID) bool) {
	var closing []*consumer
	for id, k := range c.consumers {
		if chosen(id) {
			closing = append(closing, k)
		}
	}
	for _, k := range closing {
		k.drop()
		if k.browser != nil {
			continue
		}
		release := &wire.Release{Consumer: k.number, Received: k.received, Close: true}
		for _, d := range k.between(k.unsettled.Front(), nil) {
			switch {
			case d.enlisted: // its transaction decides
			case d.seen || d.sequence <= lastSeen:
				c.client.Tell(&wire.Fail{
					Deliveries: []wire.DeliveryID{d.deliveryID}, Extra: max(d.failures, 1) - 1,
					Uncharged: !d.seen && d.sequence != lastSeen && len(closing) > 1,
				})
			default:
				release.Numbers = append(release.Numbers, d.deliveryID.Number)
			}
		}
		c.client.Tell(release)
	}
}
