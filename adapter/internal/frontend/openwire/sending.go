package openwire

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"strconv"
	"time"

	"github.com/postbag/postbag/internal/fault"
	"github.com/postbag/postbag/internal/message"
	"github.com/postbag/postbag/internal/openwire"
	"github.com/postbag/postbag/internal/wire"
)

const (
	maxWindowed   = 100_000
	delayProperty = "AMQ_SCHEDULED_DELAY"
)

func (c *conn) openProducer(m *openwire.ProducerInfo) error {
	if m.Window > 0 && len(c.windowed) >= maxWindowed {
		return fault.New(fault.LimitExceeded, "a connection has at most %d producers with a window", maxWindowed)
	}
	if m.Window > 0 {
		c.windowed[m.Producer] = true
	}
	if err := checkDestination(m.Destination); err != nil || m.Destination.Name == "" {
		return err
	}
	c.client.Ask(&wire.CheckSend{Destination: m.Destination.Address()}, func(_ []byte, err error) {
		if !errors.Is(err, fault.Security) { // anything else may have changed by the first send
			err = nil
		}
		c.respond(m.Header, err)
	})
	return errLater
}

func (c *conn) send(m *openwire.Message) error {
	head, producer := m.Header, m.MessageID.Producer
	// This is how the client counts.
	size := int32(1024 + len(m.Content) + len(m.Properties))
	freeWindow := func(err error) error {
		if c.windowed[producer] && !head.WantsResponse {
			c.write(&openwire.ProducerAck{Producer: producer, Size: size})
		}
		return err
	}
	e, err := m.Envelope(time.Now())
	var data []byte
	err = cmp.Or(checkDestination(m.Destination), err)
	if err == nil {
		e.Delay = delayOf(e)
		data = e.Encode()
	}
	switch {
	case m.Transaction.XA:
		return freeWindow(errXA)
	case m.Transaction != (openwire.TransactionID{}):
		return freeWindow(c.enlist(m, data, err))
	case err != nil:
		return freeWindow(err)
	}
	return c.requestOnce(head, &wire.Commit{Sends: [][]byte{data}, Unanswered: !head.WantsResponse}, len(data), freeWindow)
}

func delayOf(e *message.Envelope) time.Duration {
	value := e.Property(delayProperty)
	if value == nil {
		return 0
	}
	milliseconds, _ := strconv.ParseInt(fmt.Sprint(value), 10, 64)
	return time.Duration(min(max(milliseconds, 0), math.MaxInt64/int64(time.Millisecond))) * time.Millisecond
}
