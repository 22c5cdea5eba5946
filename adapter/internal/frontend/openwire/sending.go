package openwire

import (
	"errors"
	"time"

	"github.com/postbag/postbag/adapter/internal/frontend"
	"github.com/postbag/postbag/internal/fault"
	"github.com/postbag/postbag/internal/message"
	"github.com/postbag/postbag/internal/openwire"
	"github.com/postbag/postbag/internal/wire"
)

const maxWindowed = 100_000

func (c *conn) openProducer(m *openwire.ProducerInfo) error {
	if m.Window > 0 && len(c.windowed) >= maxWindowed {
		return fault.New(fault.LimitExceeded, "a connection has at most %d producers with a window", maxWindowed)
	}
	if m.Window > 0 {
		c.windowed[m.Producer] = true
	}
	parts, err := frontend.Parts(m.Destination.Address())
	if err != nil || m.Destination.Name == "" {
		return err
	}
	unanswered := len(parts)
	var denial error
	for _, part := range parts {
		c.client.Ask(&wire.CheckSend{Destination: part}, func(_ []byte, err error) {
			if errors.Is(err, fault.Security) { // anything else may have changed by the first send
				denial = err
			}
			unanswered--
			if unanswered == 0 {
				c.respond(m.Header, denial)
			}
		})
	}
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
	sends, err := encodeSends(m)
	switch {
	case m.Transaction != (openwire.TransactionID{}):
		return freeWindow(c.enlist(m, sends, err))
	case err != nil:
		return freeWindow(err)
	}
	var bytes int
	for _, data := range sends {
		bytes += len(data)
	}
	return c.requestOnce(head, &wire.Commit{Sends: sends, Unanswered: !head.WantsResponse}, bytes, freeWindow)
}

// encodeSends returns an envelope for each part of the message's destination.
func encodeSends(m *openwire.Message) ([][]byte, error) {
	to := m.Destination.Address()
	if frontend.IsComposite(to) {
		m.Destination.Name = "composite" // the whole may be past the limit on a name, and the broker checks each part
	}
	e, err := m.Envelope(time.Now())
	if err != nil {
		return nil, err
	}
	e.Destination = to
	return frontend.EncodeSends(e, message.IdempotencyKeyProperty)
}
