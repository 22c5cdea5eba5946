package openwire

import (
	"container/list"
	"errors"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/postbag/postbag/internal/message"
	"github.com/postbag/postbag/internal/openwire"
	"github.com/postbag/postbag/internal/wire"
)

// refusedDelay keeps a message that cannot leave for the DMQ from coming straight back.
const refusedDelay = 5 * time.Second

// dispatch is a message that the client has and has not settled.
type dispatch struct {
	consumer   *consumer
	place      *list.Element
	identity   identity
	deliveryID wire.DeliveryID
	sequence   int64
	expires    int64
	// seen says that the application has had it.
	seen bool
	// enlistedIn is the transaction that acknowledges it, or nil.
	enlistedIn *transaction
	// unclaimed says that it may have been delivered before a crash, and is not yet charged if the client dies.
	unclaimed bool
	// The client delivers a message again itself. failures is the most that its rollbacks, or its Redelivered
	// acknowledgements, have shown. From 5.17.3 it sends one of those for each failure, and before for all but the first.
	failures, rollbacks, redelivered int32
	// resumes counts how often its session has begun again the XA branch that acknowledges it.
	resumes int32
	// beginsBefore is the connection's count of begins when its consumer last acknowledged in that branch.
	beginsBefore uint64
	// mayBeUnheard says that its consumer may have missed its last rollback, and doubted that a branch has been refused for that.
	mayBeUnheard, doubted bool
	// earlier counts its deliveries before this one.
	earlier int32
	// pull is the one that it answered, if any.
	pull *pull
}

func (k *consumer) deliver(e *wire.Delivery) {
	k.credit.Received(e)
	k.conn.creditDirty[k] = true
	d, err := k.dispatch(e)
	if errors.Is(err, errAckedLate) {
		k.conn.client.Tell(&wire.Ack{DeliveryID: e.DeliveryID})
		return
	}
	if err != nil {
		k.conn.client.Tell(&wire.Fail{Deliveries: []wire.DeliveryID{e.DeliveryID}, Delay: refusedDelay, Detail: "an OpenWire client cannot be given the message: " + err.Error()})
		return
	}
	d.deliveryID = e.DeliveryID
	d.unclaimed = e.MaybeDelivered
	d.pull = k.pull
	k.forgetPull()
	k.claimFirst()
}

var errAckedLate = errors.New("the client has acknowledged its delivery on the last socket")

func (k *consumer) dispatch(stored *wire.Delivery) (*dispatch, error) {
	c := k.conn
	m, err := convert(stored.Envelope, stored.Queue == "" && k.browser == nil)
	if err != nil {
		return nil, err
	}
	as := k.identityFor(stored, m)
	if k.ackedLate[as] {
		delete(k.ackedLate, as)
		return nil, errAckedLate
	}
	c.identify(&m.MessageID, as)
	if stored.Queue != "" {
		m.Destination = openwire.ReadableAt(message.Destination{Name: stored.Queue})
	}
	m.FirstOfGroup = stored.FirstOfGroup
	m.Expiration = stored.Expires / int64(time.Millisecond)
	// The client holds the count against its own limit, so deliveries that were not charged add only one.
	m.Redeliveries = int32(min(stored.Count-1, stored.Charged+1, math.MaxInt32))
	if m.ReplyTo.IsTemporary() {
		c.temporaries.beforeRequest(c, m.ReplyTo)
	}
	if err := c.out.send(&openwire.MessageDispatch{Consumer: k.id, Destination: m.Destination, Message: m}); err != nil {
		return nil, err
	}
	d := &dispatch{consumer: k, identity: as, sequence: c.sequence, expires: stored.Expires, earlier: m.Redeliveries}
	d.place = k.unsettled.PushBack(d)
	k.byKey[d.identity.key] = d
	k.unseen++
	return d, nil
}

// claimFirst has a crash charged to the message that the application is likeliest to have, and not to its prefetch.
func (k *consumer) claimFirst() {
	if first := k.unsettled.Front(); first != nil && !k.closed {
		if d := first.Value.(*dispatch); d.unclaimed {
			d.unclaimed = false
			k.conn.client.Ask(&wire.Claim{DeliveryID: d.deliveryID}, func([]byte, error) {}) // it fails only if the message is settled
		}
	}
}

// between returns the messages from one place through another, or to the end.
func (k *consumer) between(first, last *list.Element) (found []*dispatch) {
	for place := first; place != nil; place = place.Next() {
		found = append(found, place.Value.(*dispatch))
		if place == last {
			break
		}
	}
	return found
}

func (d *dispatch) markSeen() {
	if k := d.consumer; !d.seen && !k.closed {
		k.unseen--
		k.conn.creditDirty[k] = true
	}
	d.seen = true
}

func (k *consumer) forget(d *dispatch) {
	d.markSeen()
	k.unsettled.Remove(d.place)
	if k.byKey[d.identity.key] == d {
		delete(k.byKey, d.identity.key)
	}
	if !k.closed {
		k.conn.creditDirty[k] = true
	}
	k.claimFirst()
}

func (d *dispatch) rolledBack() {
	d.enlistedIn = nil
	d.rollbacks++
	d.failures = max(d.failures, d.rollbacks)
	if d.consumer.closed {
		d.consumer.conn.client.Tell(&wire.Fail{Deliveries: []wire.DeliveryID{d.deliveryID}, Extra: d.failures - 1})
	}
}

// matchAck returns the messages that an acknowledgement is certainly about, and whether those are all of them.
// After a failover it can name messages that came on the last socket, or in another order.
func (k *consumer) matchAck(m *openwire.MessageAck) (found []*dispatch, all bool) {
	first := k.find(m.First, m)
	last := k.find(m.Last, m)
	transacted := m.Transaction != openwire.TransactionID{}
	switch {
	case last == nil:
		return nil, false
	case transacted && k.id.Session == anySession && !last.isNamedBy(m.Last): // another session has been given the new delivery
		return nil, false
	case m.Count <= 1 || m.Type == openwire.Individual:
		return []*dispatch{last}, true
	case !transacted && m.Type == openwire.Consumed && last.isNamedBy(m.Last) && k.conn.login.Reconnected && m.First.BrokerSequence < k.since:
		// It began on the last socket, and so covers all that has come on this one.
		found = k.between(k.unsettled.Front(), last.place)
		if len(found) < int(m.Count) || (len(found) == int(m.Count) && slices.Contains(found, first)) {
			return found, false
		}
		return []*dispatch{last}, false
	case first == nil || first == last:
		return []*dispatch{last}, false
	}
	found = k.between(first.place, last.place)
	// A transaction checks for itself that the same messages have come again.
	if (!transacted && !last.isNamedBy(m.Last)) || first.sequence > last.sequence || len(found) > int(m.Count) {
		return []*dispatch{first, last}, false
	}
	return found, len(found) == int(m.Count)
}

// isNamedBy tells this delivery from an earlier one of the same message.
func (d *dispatch) isNamedBy(id openwire.MessageID) bool { return id.BrokerSequence == d.sequence }

func isConsumption(m *openwire.MessageAck) bool {
	return m.Type == openwire.Consumed || m.Type == openwire.Individual
}

func (c *conn) acknowledge(m *openwire.MessageAck) error {
	c.gaps.replaying = false
	c.catchUpWithBranches()
	k := c.consumers[m.Consumer]
	switch {
	case k != nil && (m.Type == openwire.Delivered || k.browser != nil):
		last := k.find(m.Last, m)
		// Without a first, it says that the client has kept its own copy instead.
		k.markSeenThrough(last)
		if last != nil && m.First == (openwire.MessageID{}) {
			last.pullAgain()
		}
		return nil
	case m.Transaction != (openwire.TransactionID{}) && isConsumption(m):
		if tx := c.transactions[m.Transaction]; tx != nil {
			tx.enlistAck(k, m)
		} else {
			c.acknowledgeOvertaken(k, m)
		}
		return nil
	case k == nil:
		return nil
	}
	found, _ := k.matchAck(m)
	if found == nil && m.Last.BrokerSequence < k.since && isConsumption(m) {
		k.ackedLate.add(identityOf(m.Last))
	}
	for _, d := range found {
		if d.enlistedIn == nil {
			c.settle(d, m)
		}
	}
	return c.respondWhenStored(m.Header)
}

// pullAgain stands in for a client that has dropped the answer to its pull, and still waits.
func (d *dispatch) pullAgain() {
	if k := d.consumer; d.pull != nil && k.pull == nil {
		k.startPull(d.pull.timeout)
	}
}

// markSeenThrough makes room for as many as the application has taken.
func (k *consumer) markSeenThrough(last *dispatch) {
	if last == nil {
		return
	}
	for place := last.place; place != nil && !place.Value.(*dispatch).seen; {
		d := place.Value.(*dispatch)
		place = place.Prev()
		d.markSeen()
		if k.browser != nil {
			k.forget(d)
		}
	}
}

func (c *conn) settle(d *dispatch, m *openwire.MessageAck) {
	one := []wire.DeliveryID{d.deliveryID}
	switch m.Type {
	case openwire.Redelivered:
		d.markSeen()
		d.redelivered++
		d.failures = max(d.failures, d.redelivered)
		return
	case openwire.Consumed, openwire.Individual:
		c.client.Tell(&wire.Ack{DeliveryID: d.deliveryID})
	case openwire.Poison:
		why := openwire.ReadVerdict(m.Cause.Message)
		if why.Duplicate {
			c.refused.add(d.identity)
			c.client.Tell(&wire.Fail{Deliveries: one, Uncharged: true, Extra: -1})
			d.pullAgain()
			break
		}
		c.client.Tell(&wire.Fail{
			Deliveries: one, Reject: true, Exhausted: why.Cause == message.MaxDeliveries, Extra: d.deliveriesBeforePoison(why) - 1,
			Delay: refusedDelay, Detail: "the Java client gave it up: " + strings.TrimSuffix(m.Cause.Error(), ", cause:null"),
		})
	default: // expired by the client's clock; the broker's decides
		c.client.Tell(&wire.Fail{Deliveries: one, Uncharged: true, Extra: -1, Delay: max(time.Until(time.Unix(0, d.expires)), 0)})
	}
	d.consumer.forget(d)
}

// deliveriesBeforePoison is 0 if the client has refused the message as it came.
func (d *dispatch) deliveriesBeforePoison(why openwire.Verdict) int32 {
	if why.Deliveries > 0 {
		return max(why.Deliveries-d.earlier, 1)
	}
	return d.failures
}
