package openwire

import (
	"container/list"
	"math"
	"time"

	"github.com/postbag/postbag/internal/openwire"
	"github.com/postbag/postbag/internal/wire"
)

const (
	// firstCredit is the size of the parts in which a queue's consumer gets its first prefetch.
	firstCredit = 32
	// unknownLastSeen is what a ConnectionConsumer closes with.
	unknownLastSeen = -2
)

// consumer is a Java consumer or browser. Such a client never gives its prefetch back.
type consumer struct {
	conn *conn
	id   openwire.ConsumerID
	from openwire.Destination
	// hasQueue says that from is a queue, or a composite with one.
	hasQueue bool
	number   uint64
	prefetch int
	// preferred says that it has a priority above the default.
	preferred      bool
	opened, closed bool
	// unsettled is in order of delivery. unseen counts those that take up the prefetch.
	unsettled list.List
	byKey     map[key]*dispatch
	unseen    int
	// since is below the sequence of all its deliveries. ackedLate holds those of an earlier socket that it has acknowledged on this one.
	since     int64
	ackedLate identities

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
	room, spare := k.room()
	flow := wire.Flow{
		Consumer: k.number, UpTo: k.received + room, Spare: spare, UpToBytes: k.receivedBytes + wire.MaxPrefetchBytes,
		Taken: k.received, Waiting: room > 0 && (k.unseen == 0 || k.pull != nil),
	}
	// Credit is renewed in bulk, unless another consumer would meanwhile get what this one is preferred for.
	worthTelling := (room + 1) / 2
	if k.preferred {
		worthTelling = 1
	}
	renewed := flow.UpTo >= k.lastFlow.UpTo+worthTelling || flow.UpToBytes >= k.lastFlow.UpToBytes+wire.MaxPrefetchBytes/2
	withdrawn := flow.UpTo < k.lastFlow.UpTo || flow.UpTo+spare < k.lastFlow.UpTo+k.lastFlow.Spare
	if withdrawn || (flow.Waiting && !k.lastFlow.Waiting) || (room > 0 && renewed) {
		k.lastFlow = flow
		k.conn.client.Tell(&flow)
	}
}

// room returns how many more messages it may be given now, and how many more its prefetch would hold.
func (k *consumer) room() (room, spare uint64) {
	if k.unsettled.Len() >= wire.MaxTransactionMessages {
		return 0, 0
	}
	room = uint64(min(max(k.prefetch-k.unseen, 0), wire.MaxPrefetch))
	// Of an application's consumers that start together, the first few would otherwise take the whole backlog.
	if k.received < uint64(k.prefetch) && k.hasQueue && !k.preferred && room > firstCredit {
		return firstCredit, room - firstCredit
	}
	if k.pull != nil && !k.pull.ending {
		room = max(room, 1)
	}
	return room, 0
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
		for i, d := range k.between(k.unsettled.Front(), nil) {
			switch {
			case d.enlisted: // its transaction decides
			case !d.seen && k.id.Session == anySession && lastSeen == unknownLastSeen:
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
