package frontend

import (
	"fmt"
	"strings"

	"github.com/postbag/postbag/internal/fault"
	"github.com/postbag/postbag/internal/message"
)

// retainProperty has ActiveMQ keep a topic's message for retroactive consumers.
const retainProperty = "ActiveMQ.Retain"

// EncodeSends checks a message, and returns an envelope for each part of its Destination. They belong in one commit.
// It takes the idempotency key out of the named property, so that no receiver can send it on.
func EncodeSends(e *message.Envelope, keyProperty string) (_ [][]byte, err error) {
	to := e.Destination
	if IsComposite(to) {
		e.Destination.Name = "composite" // the whole may be past the limit on a name, and the broker checks each part
	}
	if key := e.TakeProperty(keyProperty); key != nil {
		e.IdempotencyKey = fmt.Sprint(key)
	}
	if err := e.CheckHeaders(); err != nil {
		return nil, err
	}
	e.Destination = to
	if retain := e.Property(retainProperty); retain != nil && to.Topic && strings.EqualFold(fmt.Sprint(retain), "true") {
		return nil, fault.New(fault.MessageFormat, "%s asks for a retained message, which Postbag does not have", retainProperty)
	}
	e.Schedule, err = ScheduleOf(e)
	if err != nil {
		return nil, err
	}
	return Copies(e)
}
