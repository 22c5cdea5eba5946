package stomp

import (
	"cmp"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/postbag/postbag/adapter/internal/frontend"
	"github.com/postbag/postbag/internal/fault"
	"github.com/postbag/postbag/internal/message"
	"github.com/postbag/postbag/internal/wire"
)

func (c *conn) send(f *frame) error {
	tx, err := c.transactionOf(f)
	if err != nil {
		return err
	}
	e, err := c.envelopeOf(f, time.Now())
	if err != nil {
		return err
	}
	sends, err := frontend.EncodeSends(e, "idempotency-key")
	if err != nil {
		return err
	}
	bytes := 0
	for _, data := range sends {
		bytes += len(data)
		if tx != nil {
			err = cmp.Or(err, tx.Send(data))
		}
	}
	switch {
	case err != nil:
		return err
	case tx != nil:
		c.receiptWhenStored(f)
	default:
		c.request(f, &wire.Commit{Sends: sends, Unanswered: !wantsReceipt(f), Replies: c.hasReceived}, bytes, nil)
	}
	return nil
}

// javaNames are headers that ActiveMQ takes for STOMP's own.
var javaNames = map[string]string{
	"JMSCorrelationID": "correlation-id", "JMSType": "type", "JMSPriority": "priority", "JMSExpiration": "expires",
	"JMSTimestamp": "timestamp", "JMSReplyTo": "reply-to", message.IdempotencyKeyProperty: "idempotency-key",
}

// notProperties are the headers that become no property. A client may copy a MESSAGE's to a SEND.
var notProperties = []string{
	"destination", "receipt", "transaction", "content-length", "amq-msg-type", "persistent", "priority", "expires", "timestamp", "correlation-id", "type",
	"message-id", "subscription", "ack", "redelivered", "original-destination", "JMSXUserID", "JMSRedelivered", message.DeliveryCountProperty,
}

func (c *conn) envelopeOf(f *frame, now time.Time) (*message.Envelope, error) {
	h := f.headers
	for java, own := range javaNames {
		if value, given := h[java]; given {
			delete(h, java)
			h[own] = cmp.Or(h[own], value)
		}
	}
	c.lastMessage++
	e := &message.Envelope{ID: "ID:" + c.name + ":" + strconv.FormatUint(c.lastMessage, 10), CorrelationID: h["correlation-id"], Type: h["type"], Body: f.body}
	to, err := f.require("destination")
	if err != nil {
		return nil, err
	}
	e.Destination, err = c.destinationOf(to)
	if err != nil {
		return nil, err
	}
	if err := cmp.Or(c.takeReplyTo(h, e), readKind(h, e), readDelivery(h, e, now)); err != nil {
		return nil, err
	}
	e.Properties, err = propertiesOf(h)
	return e, err
}

// takeReplyTo leaves one that names no destination as a property, as ActiveMQ does.
func (c *conn) takeReplyTo(h headers, e *message.Envelope) (err error) {
	name := strings.TrimSpace(h["reply-to"])
	_, hasPrefix := parseName(name)
	if hasPrefix || strings.HasPrefix(name, ownTemporaryQueue) || strings.HasPrefix(name, ownTemporaryTopic) {
		delete(h, "reply-to")
		e.ReplyTo, err = c.destinationOf(name)
	}
	return err
}

func readKind(h headers, e *message.Envelope) error {
	_, hasLength := h["content-length"]
	kind, transformation := strings.ToLower(h["amq-msg-type"]), h["transformation"]
	switch {
	case transformation != "" && transformation != "jms-byte":
		return fault.New(fault.MessageFormat, "the header transformation asks for %.64q, and Postbag does not convert a body: send text or bytes", transformation)
	case kind == "bytes" || (kind == "" && hasLength):
		e.Kind = message.BytesBody
	case kind == "text" || kind == "":
		e.Kind = message.TextBody
	default:
		return fault.New(fault.MessageFormat, "the header amq-msg-type is %.64q, which is neither text nor bytes", kind)
	}
	return nil
}

func readDelivery(h headers, e *message.Envelope, now time.Time) error {
	const defaultPriority = 4
	persistent, persistentErr := h.flag("persistent", true)
	priority, priorityErr := h.number("priority", defaultPriority)
	timestamp, timestampErr := h.number("timestamp", 0)
	expires, expiresErr := h.number("expires", 0)
	e.NonPersistent = !persistent
	e.Priority = uint8(min(max(priority, 0), message.MaxPriority))
	e.Timestamp = cmp.Or(nanoseconds(timestamp), now.UnixNano())
	if expires > 0 {
		if e.Timestamp >= nanoseconds(expires) { // the time to live runs from it
			e.Timestamp = now.UnixNano()
		}
		e.TTL = time.Duration(max(nanoseconds(expires)-e.Timestamp, 1))
	}
	return cmp.Or(persistentErr, priorityErr, timestampErr, expiresErr)
}

func nanoseconds(milliseconds int64) int64 {
	return min(max(milliseconds, 0), math.MaxInt64/int64(time.Millisecond)) * int64(time.Millisecond)
}

func propertiesOf(h headers) ([]byte, error) {
	properties := map[string]any{}
	for name, value := range h {
		if slices.Contains(notProperties, name) {
			continue
		}
		if err := message.CheckPropertyName(name); err != nil {
			return nil, err
		}
		properties[name] = value
	}
	sequence, err := h.number(message.GroupSequenceProperty, 0)
	if sequence != 0 {
		properties[message.GroupSequenceProperty] = int32(min(max(sequence, math.MinInt32), math.MaxInt32))
	}
	return message.EncodeMap(properties), err
}
