package stomp

import (
	"cmp"
	"fmt"
	"math"
	"strings"

	"github.com/postbag/postbag/adapter/internal/frontend"
	"github.com/postbag/postbag/adapter/internal/ordered"
	"github.com/postbag/postbag/internal/fault"
	"github.com/postbag/postbag/internal/message"
	"github.com/postbag/postbag/internal/selector"
	"github.com/postbag/postbag/internal/wire"
)

// defaultPrefetch is ActiveMQ's for a queue. A client that acknowledges in batches counts on it.
const defaultPrefetch = 1000

// ackMode says when a message counts as consumed.
type ackMode string

const (
	ackAuto       ackMode = "auto"
	ackClient     ackMode = "client"
	ackIndividual ackMode = "client-individual"
)

// terms are what a SUBSCRIBE asks for.
type terms struct {
	mode                                     ackMode
	prefetch, priority                       int64
	exclusive, noLocal, retroactive, browser bool
	selector, durableName                    string
}

func termsOf(h headers) (t terms, err error) {
	t.mode = ackMode(cmp.Or(strings.TrimSpace(h["ack"]), string(ackAuto)))
	t.selector = cmp.Or(h["activemq.selector"], h["selector"]) // ActiveMQ takes any of a consumer's fields behind that prefix
	t.durableName = durableNameOf(h)
	t.prefetch = defaultPrefetch
	if t.mode == ackAuto {
		t.prefetch = 1
	}
	var errs [7]error
	t.prefetch, errs[0] = h.number("activemq.prefetchSize", t.prefetch)
	t.priority, errs[1] = h.number("activemq.priority", 0)
	t.exclusive, errs[2] = h.flag("activemq.exclusive", false)
	t.noLocal, errs[3] = h.flag("activemq.noLocal", false)
	t.retroactive, errs[4] = h.flag("activemq.retroactive", false)
	t.browser, errs[5] = h.flag("browser", false)
	t.browser, errs[6] = h.flag("activemq.browser", t.browser)
	switch err, transformation := cmp.Or(errs[:]...), h["transformation"]; {
	case err != nil:
		return t, err
	case t.mode != ackAuto && t.mode != ackClient && t.mode != ackIndividual:
		return t, fault.New(fault.InvalidArgument, "the header ack is %.64q, and not auto, client or client-individual", t.mode)
	case t.prefetch < 1:
		return t, fault.New(fault.InvalidArgument, "activemq.prefetchSize must be 1 or more, since STOMP cannot ask for a message")
	case t.priority != int64(int8(t.priority)):
		return t, fault.New(fault.InvalidArgument, "activemq.priority is not between %d and %d", math.MinInt8, math.MaxInt8)
	case transformation != "" && transformation != "jms-byte" && !strings.HasSuffix(transformation, "json"):
		return t, fault.New(fault.InvalidArgument, "the header transformation asks for %.64q, and Postbag gives a map or a stream only as JSON", transformation)
	}
	return t, nil
}

// durableNameOf also takes the misspelling that ActiveMQ once had, and that clients still send.
func durableNameOf(h headers) string {
	return cmp.Or(h["activemq.subscriptionName"], h["activemq.subcriptionName"])
}

// keyOf returns what a client calls a subscription. In 1.0 it may have no ID.
func (c *conn) keyOf(f *frame) (string, error) {
	id, err := f.require("id")
	if err != nil && c.version == v10 && f.headers["destination"] != "" {
		return "\x00" + f.headers["destination"], nil
	}
	return id, err
}

func (c *conn) subscribe(f *frame) error {
	key, keyErr := c.keyOf(f)
	name, nameErr := f.require("destination")
	t, termsErr := termsOf(f.headers)
	if err := cmp.Or(nameErr, keyErr, termsErr); err != nil {
		return err
	}
	from, err := c.destinationOf(name)
	if err != nil {
		return err
	}
	parts, err := frontend.Parts(from)
	if err != nil {
		return err
	}
	if err := c.checkSubscription(key, t, parts); err != nil {
		return err
	}
	c.lastConsumer++
	sub := &subscription{
		conn: c, key: key, id: f.headers["id"], from: from, number: c.lastConsumer, mode: t.mode,
		credit:   frontend.Credit{Prefetch: int(min(t.prefetch, math.MaxInt32)), HasQueue: frontend.HasQueue(parts), Preferred: t.priority > 0},
		byNumber: map[uint64]*delivery{}, byMessageID: map[string][]*delivery{},
	}
	c.subscriptions[key], c.numbered[sub.number] = sub, sub
	if t.browser {
		sub.browse(f, parts, selector.ConvertingStrings(t.selector))
		return nil
	}
	c.request(f, sub.openRequest(t, parts), 0, func() {
		sub.opened = true
		c.creditDirty[sub] = true
	})
	return nil
}

func (c *conn) checkSubscription(key string, t terms, parts []message.Destination) error {
	switch {
	case c.subscriptions[key] != nil:
		return fault.New(fault.InUse, "the connection has a subscription of that id already")
	case len(key) > message.MaxName+len(ownTemporaryQueue)+1:
		return fault.New(fault.LimitExceeded, "a subscription's id has at most %d bytes", message.MaxName)
	case len(c.numbered) >= frontend.MaxConsumers:
		return fault.New(fault.LimitExceeded, "a connection has at most %d subscriptions", frontend.MaxConsumers)
	case t.durableName != "" && frontend.HasQueue(parts):
		return fault.New(fault.InvalidDestination, "activemq.subscriptionName makes a durable subscription, which is to topics and not to a queue")
	case t.durableName != "" && c.clientID == "":
		return fault.New(fault.IllegalState, "a durable subscription needs the header client-id in CONNECT")
	}
	return frontend.CheckConsumer(parts, t.selector, frontend.ConsumerKind{Browser: t.browser, Durable: t.durableName != "", Retroactive: t.retroactive})
}

func (sub *subscription) openRequest(t terms, parts []message.Destination) *wire.OpenConsumer {
	c := sub.conn
	open := &wire.OpenConsumer{
		Consumer: sub.number, Destination: parts[0], Parts: parts[1:], Selector: t.selector, KeepsPrefetch: true, KeepsGroups: true,
		Subscription: wire.Subscription{Name: cmp.Or(t.durableName, fmt.Sprint(c.name, ":", sub.number)), Durable: t.durableName != "", NoLocal: t.noLocal},
	}
	if sub.credit.HasQueue {
		open.Exclusive, open.Priority = t.exclusive, int8(t.priority)
	}
	if sub.credit.HasQueue && t.noLocal {
		open.Selector = frontend.WithoutOwnMessages(t.selector, c.name)
	}
	open.Selector = selector.ConvertingStrings(open.Selector) // STOMP's headers have no types
	return open
}

// unsubscribe deletes a durable subscription if it names one, which must then have no consumer.
func (c *conn) unsubscribe(f *frame) error {
	if name := durableNameOf(f.headers); name != "" {
		c.request(f, &wire.Unsubscribe{Name: name}, 0, nil)
		return nil
	}
	key, err := c.keyOf(f)
	if err != nil {
		return err
	}
	sub := c.subscriptions[key]
	if sub == nil && f.headers["id"] == "" {
		sub = c.subscriptionTo(f.headers["destination"])
	}
	if sub == nil {
		return fault.New(fault.InvalidArgument, "the connection has no such subscription")
	}
	sub.close()
	c.receiptWhenStored(f)
	return nil
}

// subscriptionTo returns the oldest to a destination, or nil.
func (c *conn) subscriptionTo(name string) *subscription {
	d, err := c.destinationOf(name)
	for _, sub := range ordered.Values(c.numbered) {
		if err == nil && sub.from == d {
			return sub
		}
	}
	return nil
}
