package message

import (
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/postbag/postbag/internal/fault"
)

// CheckHeaders reports why a message cannot be sent, without reading its
// properties or its body.
func (e *Envelope) CheckHeaders() error {
	if err := CheckName(e.Destination.Name); err != nil {
		return err
	}
	if e.ReplyTo != (Destination{}) {
		if err := CheckName(e.ReplyTo.Name); err != nil {
			return fmt.Errorf("ReplyTo: %w", err)
		}
	}
	if e.SentTo != (Destination{}) {
		if err := CheckName(e.SentTo.Name); err != nil {
			return fmt.Errorf("the original destination: %w", err)
		}
	}
	if e.Schedule != nil {
		if err := e.Schedule.check(); err != nil {
			return err
		}
	}
	if err := CheckIdempotencyKey(e.IdempotencyKey); err != nil {
		return err
	}
	switch {
	case e.Schedule != nil && e.Delay != 0:
		return fault.New(fault.InvalidArgument, "a scheduled message cannot have a delivery delay too")
	case len(e.Sender) > MaxName || e.Cancel:
		return fault.New(fault.MessageFormat, "it is not a message that can be sent")
	case len(e.Body) > MaxBody:
		return fault.New(fault.LimitExceeded, "the body has %d bytes, and the limit is 30 MiB (%d)", len(e.Body), MaxBody)
	case e.propertiesSize() > MaxProperties:
		return fault.New(fault.LimitExceeded,
			"the properties, correlation ID and type have %d bytes, and the limit is 256 KiB (%d)",
			e.propertiesSize(), MaxProperties)
	case e.Priority > MaxPriority:
		return fault.New(fault.InvalidArgument, "priority %d is not between 0 and 9", e.Priority)
	case e.TTL < 0:
		return fault.New(fault.InvalidArgument, "the time to live %v is negative", e.TTL)
	case e.Delay < 0:
		return fault.New(fault.InvalidArgument, "the delivery delay %v is negative", e.Delay)
	case e.Timestamp <= 0:
		return fault.New(fault.MessageFormat, "the message has no timestamp")
	case e.Kind > NullTextBody:
		return fault.New(fault.MessageFormat, "the body is of the unknown kind %d", e.Kind)
	case e.Death != nil || e.OriginalID != "" || e.FirstID != "":
		return fault.New(fault.MessageFormat, "only the broker records a death or a re-registration")
	}
	return CheckID(e.ID)
}

// CheckID reports why id cannot be a message ID.
func CheckID(id string) error {
	if !strings.HasPrefix(id, "ID:") || len(id) > maxID {
		return fault.New(fault.MessageFormat, "a message ID starts with ID: and has at most %d bytes", maxID)
	}
	return nil
}

// CheckIdempotencyKey reports why a text cannot be a message's key.
func CheckIdempotencyKey(key string) error {
	if len(key) > MaxIdempotencyKey {
		return fault.New(fault.InvalidArgument, "the idempotency key has %d bytes, and the limit is %d", len(key), MaxIdempotencyKey)
	}
	return nil
}

// headerNames are those for which ActiveMQ's client sets a header instead of a property.
var headerNames = []string{
	"JMSCorrelationID", "JMSDeliveryMode", "JMSExpiration", "JMSPriority", "JMSRedelivered", "JMSReplyTo", "JMSTimestamp", "JMSType",
	DeliveryCountProperty,
}

// CheckPropertyName reports why a sender cannot give a property that name. It allows what ActiveMQ's client
// does. Check does not apply it, so a message that another broker has confirmed is never refused for a name.
func CheckPropertyName(name string) error {
	switch {
	case name == "":
		return fault.New(fault.InvalidArgument, "a property needs a name")
	case !utf8.ValidString(name):
		return fault.New(fault.InvalidArgument, "the property name %.64q is not UTF-8", name)
	case slices.Contains(headerNames, name):
		return fault.New(fault.InvalidArgument, "%q is a header, and cannot be set as a property", name)
	case name == IdempotencyKeyProperty: // it would be no key here, and would become one if a Java receiver sent the message on
		return fault.New(fault.InvalidArgument, "the property %s is for Java clients: in Go, set the message's IdempotencyKey", name)
	}
	return nil
}

// Check is CheckHeaders for a message from the wire: whatever passes, every
// receiver can read.
func (e *Envelope) Check() error {
	if err := e.CheckHeaders(); err != nil {
		return err
	}
	var unsupported error
	err := walk(e.Properties, true, func(name []byte, value any) {
		if !IsPropertyValue(value) {
			unsupported = fault.New(fault.MessageFormat, "property %.64q has the type %T", name, value)
		}
	})
	if err != nil {
		return fmt.Errorf("properties: %w", err)
	}
	if e.Kind == MapBody || e.Kind == StreamBody {
		err := walk(e.Body, e.Kind == MapBody, func(_ []byte, value any) {
			if e.Kind == StreamBody && !IsStreamValue(value) {
				unsupported = fault.New(fault.MessageFormat, "a stream body cannot hold a list or a map")
			}
		})
		if err != nil {
			return fmt.Errorf("body: %w", err)
		}
	}
	return unsupported
}

// CheckDead is Check for a message that comes with the record of its death.
func (e *Envelope) CheckDead() error {
	alive := *e
	alive.Death = nil
	if d := e.Death; d == nil || !slices.Contains(Causes, d.Cause) || *d != (Death{Cause: d.Cause, Detail: CutDetail(d.Detail), Deliveries: d.Deliveries, Time: d.Time, Expiration: d.Expiration}) {
		return fault.New(fault.MessageFormat, "a dead message has a known cause, a short detail and no subscription")
	}
	if e.Schedule != nil {
		return fault.New(fault.MessageFormat, "a dead message has no schedule")
	}
	return alive.Check()
}
