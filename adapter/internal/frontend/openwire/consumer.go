package openwire

import (
	"container/list"
	"math"
	"time"

	"github.com/postbag/postbag/adapter/internal/frontend"
	"github.com/postbag/postbag/internal/openwire"
	"github.com/postbag/postbag/internal/wire"
)

// unknownLastSeen is what a ConnectionConsumer closes with.
const unknownLastSeen = -2

// consumer is a Java consumer or browser. Such a client never gives its prefetch back.
type consumer struct {
	conn           *conn
	id             openwire.ConsumerID
	from           openwire.Destination
	number         uint64
	credit         frontend.Credit
	opened, closed bool
	// unsettled is in order of delivery. unseen counts those that take up the prefetch.
	unsettled list.List
	byKey     map[key]*dispatch
	unseen    int
	// since is below the sequence of all its deliveries. ackedLate holds those of an earlier socket that it has acknowledged on this one.
	since     int64
	ackedLate identities
	// lastBegin is the number of its session's latest begin of an XA branch, as far as that is known.
	lastBegin uint64

	pull    *pull
	browser *frontend.Browser
}

// pull is a receive that waits for one message.
type pull struct {
	timeout int64
	timer   *time.Timer
	// ending says that its credit has been withdrawn.
	ending bool
}

func (k *consumer) drop() {
	k.closed = true
	k.forgetPull()
	if k.conn.consumers[k.id] == k {
		delete(k.conn.consumers, k.id)
	}
	delete(k.conn.numbered, k.number)
	delete(k.conn.creditDirty, k)
	delete(k.conn.bySession[k.id.Session], k)
	if len(k.conn.bySession[k.id.Session]) == 0 {
		delete(k.conn.bySession, k.id.Session)
	}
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
	holding := frontend.Holding{Prefetched: k.unseen, Unsettled: k.unsettled.Len(), Pulling: k.pull != nil, WantsOne: k.pull != nil && !k.pull.ending}
	if flow := k.credit.Renew(k.number, holding); flow != nil {
		k.conn.client.Tell(flow)
	}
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
	c.client.Ask(&wire.Probe{Consumer: k.number, After: k.credit.Last()}, func([]byte, error) {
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
		release := &wire.Release{Consumer: k.number, Received: k.credit.Last(), Close: true}
		for i, d := range k.between(k.unsettled.Front(), nil) {
			switch {
			case d.enlistedIn != nil: // its transaction decides
			case !d.seen && lastSeen == unknownLastSeen && (k.id.Session == anySession || c.closing.isClosing(k.id.Session)):
				// Its sessions may have any of them in hand. As for a dead client, only the first is charged.
				c.client.Tell(&wire.Fail{Deliveries: []wire.DeliveryID{d.deliveryID}, Uncharged: i > 0})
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
