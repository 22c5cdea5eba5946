package stomp

import (
	"cmp"
	"strconv"
	"strings"

	"github.com/postbag/postbag/adapter/internal/ordered"
	"github.com/postbag/postbag/internal/client"
	"github.com/postbag/postbag/internal/fault"
	"github.com/postbag/postbag/internal/message"
	"github.com/postbag/postbag/internal/wire"
)

const nackDetail = "a STOMP client sent NACK"

var usualBackoff = client.Backoff{Delay: client.DefaultRedeliveryDelay, MaxDelay: client.DefaultMaxRedeliveryDelay}

// ackOf returns the header ack of STOMP 1.2.
func (c *conn) ackOf(d *delivery) string {
	return "ack-" + c.name + "-" + strconv.FormatUint(d.sub.number, 10) + "-" + strconv.FormatUint(d.number, 10)
}

// acknowledge carries out an ACK or a NACK.
func (c *conn) acknowledge(f *frame) error {
	tx, err := c.transactionOf(f)
	if err != nil {
		return err
	}
	named := cmp.Or(f.headers["id"], f.headers["message-id"])
	if named == "" {
		return fault.New(fault.InvalidArgument, "%s needs the header id in STOMP 1.2, and message-id before that", f.command)
	}
	last := c.findDelivery(named, f.headers["subscription"])
	if last == nil {
		return checkUnknown(f, named, tx)
	}
	deliveries := last.take()
	switch {
	case tx != nil:
		tx.enlist(deliveries, f.command == "NACK")
		c.receiptWhenStored(f)
	case f.command == "NACK":
		c.fail(deliveries)
		c.receiptWhenStored(f)
	case wantsReceipt(f):
		c.request(f, &wire.Commit{Acks: letGo(deliveries)}, 0, nil)
	default:
		for _, id := range letGo(deliveries) {
			c.client.Tell(&wire.Ack{DeliveryID: id})
		}
	}
	return nil
}

// checkUnknown passes over a late word on a message of an earlier connection or subscription, unless the client counts on
// its effect. To end the connection would make the word on the message's next delivery late too.
func checkUnknown(f *frame, named string, tx *transaction) error {
	looksReal := strings.HasPrefix(named, "ack-") || message.CheckID(named) == nil || named == endOfBrowseID
	if looksReal && tx == nil && !wantsReceipt(f) {
		return nil
	}
	return fault.New(fault.NoMessage, "%s names %.255q, which is no unacknowledged message of this connection", f.command, named)
}

// findDelivery takes the header ack of a MESSAGE or its message-id, in any version.
func (c *conn) findDelivery(named, subscriptionID string) *delivery {
	if numbers, isAck := strings.CutPrefix(named, "ack-"+c.name+"-"); isAck {
		consumerText, numberText, _ := strings.Cut(numbers, "-")
		consumer, _ := strconv.ParseUint(consumerText, 10, 64)
		number, _ := strconv.ParseUint(numberText, 10, 64)
		if sub := c.numbered[consumer]; sub != nil {
			return sub.byNumber[number]
		}
		return nil
	}
	among := []*subscription{c.subscriptions[subscriptionID]}
	if subscriptionID == "" {
		among = ordered.Values(c.numbered)
	}
	for _, sub := range among {
		if sub != nil && len(sub.byMessageID[named]) > 0 {
			return sub.byMessageID[named][0]
		}
	}
	return nil
}

// take removes a delivery from its subscription, and with ack:client all that came before it.
func (d *delivery) take() (taken []*delivery) {
	sub := d.sub
	for sub.mode == ackClient && sub.unsettled.First() != d {
		earlier := sub.unsettled.First()
		sub.forget(earlier)
		taken = append(taken, earlier)
	}
	sub.forget(d)
	return append(taken, d)
}

// fail charges each message, and has it wait as a Go handler's does by default.
func (c *conn) fail(deliveries []*delivery) {
	for _, d := range deliveries {
		if ids := letGo([]*delivery{d}); len(ids) > 0 {
			c.client.Tell(&wire.Fail{Deliveries: ids, Delay: usualBackoff.After(d.charged), Detail: nackDetail})
		}
	}
}
