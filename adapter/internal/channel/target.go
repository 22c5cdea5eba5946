package channel

import (
	"errors"
	"fmt"

	"github.com/postbag/postbag/adapter/internal/core"
	"github.com/postbag/postbag/adapter/internal/peers"
	"github.com/postbag/postbag/internal/message"
)

// checkAdmission returns why a message can never enter a queue, or why not now.
func (in *reorderBuffer) checkAdmission(name string, size int64, hold bool) (never, notNow error) {
	if in.peer.Stops.Receive {
		return nil, peers.ErrReceiveStopped
	}
	if err := in.checkTarget(name, size); err != nil {
		return fmt.Errorf("%s: %w", message.Destination{Name: name}, err), nil
	}
	if hold && in.channels.of(in.peer).heldBytes()+size > maxHeldBytes {
		return nil, fmt.Errorf("the receiver holds its maximum of %d MiB of messages that came early", maxHeldBytes>>20)
	}
	c := in.channels.core
	if c.Sending.IsSpread(message.Destination{Name: name}) {
		return nil, c.Sending.AdmitStored(nil, size)
	}
	return nil, c.Sending.AdmitStored(c.Catalog.Named(name), size)
}

// admit is checkAdmission for a message that is to be delivered now, perhaps to the targets of a forward.
func (in *reorderBuffer) admit(s *core.Step, m *core.Message) (never, notNow error) {
	to, sending := m.Envelope.Destination, in.channels.core.Sending
	in.forwardedTo = nil
	never, notNow = in.checkAdmission(to.Name, int64(m.Envelope.Size()), false)
	if never != nil || notNow != nil || !sending.IsSpread(to) {
		return never, notNow
	}
	targets, err := sending.Route([]core.Target{}, m, nil)
	if err == nil {
		err = sending.Admit(targets)
	}
	if core.IsShortage(err) {
		in.askAfter = s.After(core.RetryEvery)
		return nil, err
	}
	in.forwardedTo = targets
	return err, nil
}

// deliver follows admit.
func (in *reorderBuffer) deliver(s *core.Step, m *core.Message) {
	if in.forwardedTo == nil {
		in.target(s, m.Envelope.Destination.Name).Enqueue(s, m)
	}
	for _, t := range in.forwardedTo {
		in.channels.core.Sending.Place(s, t)
	}
	in.forwardedTo = nil
}

func (in *reorderBuffer) checkTarget(name string, size int64) error {
	c := in.channels.core
	switch q := c.Catalog.Named(name); {
	case !in.channels.peers.Options.MayWrite(in.peer.Name, name):
		return fmt.Errorf("it is not among the queues that peer %q may write to", in.peer.Name)
	case size > int64(c.Sending.MaxMessage()):
		return fmt.Errorf("the message is too large: it has %d bytes, and the store holds %d", size, c.Sending.MaxMessage())
	case message.IsTemporary(name):
		return message.CheckPermanentName(name)
	case name == message.SchedulerDestination:
		return errors.New("it takes only a client's requests")
	case q == nil || q.Traits().DMQ || message.IsPattern(name):
		return c.Sending.CheckSend(message.Destination{Name: name})
	case q.Traits().Transfers:
		return fmt.Errorf("it is itself a transfer queue, to peer %q", q.Def.Settings.Transfer.Peer)
	case q.Policy.MaxBytes > 0 && size > q.Policy.MaxBytes:
		return fmt.Errorf("the message is too large: it has %d bytes, and the queue's max_bytes is %d", size, q.Policy.MaxBytes)
	}
	return nil
}

// target returns a queue that checkTarget has passed, and creates it if need be.
func (in *reorderBuffer) target(s *core.Step, name string) *core.Queue {
	catalog := in.channels.core.Catalog
	return catalog.CreateIfPlanned(s, catalog.NamedOrPlanned(name))
}
