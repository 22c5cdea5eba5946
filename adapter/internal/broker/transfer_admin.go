package broker

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"github.com/postbag/postbag/adapter/internal/queue"
	"github.com/postbag/postbag/internal/fault"
	"github.com/postbag/postbag/internal/message"
	"github.com/postbag/postbag/internal/wire"
)

// CheckQueue reports why a queue cannot be a transfer queue of a broker whose
// DMQ has the given name. A local queue passes.
func (p Peering) CheckQueue(q wire.CreateQueue, dmq string) error {
	switch {
	case !q.Settings.IsTransfer():
		return nil
	case p.NonPersistent:
		return fault.New(fault.InvalidArgument, "the non-persistent adapter has no transfer")
	case q.Name == dmq:
		return errTransferDMQ(q.Name)
	}
	return cmp.Or(q.Settings.CheckTransfer(), p.Check(q.Settings.Transfer.Peer))
}

func errTransferDMQ(name string) error {
	return fault.New(fault.InvalidArgument,
		"dead_message_queue (RMDeadMessageQueueName) names %q, a transfer queue: the dead message queue must be a local one", name)
}

func (b *Broker) transferQueue(name string) (*destination, error) {
	q, err := b.existing(name)
	if err == nil && q.sender == nil {
		return nil, fault.New(fault.InvalidDestination, "it is not a transfer queue")
	}
	return q, err
}

var errNoSuchTransfer = fault.New(fault.InvalidDestination, "no peer and no transfer queue has that name")

func (c *Conn) stopTransfer(r Request, stop *wire.StopTransfer) error {
	b := c.broker
	s := b.sites[stop.Name]
	if s == nil {
		return c.stopTransferQueue(r, stop)
	}
	if stop.Send {
		s.SendStopped = stop.Stopped
	}
	if stop.Receive {
		s.ReceiveStopped = stop.Stopped
	}
	b.keepStops(s)
	b.reviewEverything()
	for _, channels := range []map[uint64]*destination{s.outbound, s.inbound} {
		for _, q := range channels {
			b.stir(q)
		}
	}
	b.dropIfUnused(s)
	c.done(r, true)
	return nil
}

// stopTransferQueue is queue stop --receive: the link is a transfer queue's one consumer.
func (c *Conn) stopTransferQueue(r Request, stop *wire.StopTransfer) error {
	if _, err := c.broker.transferQueue(stop.Name); err != nil {
		return errNoSuchTransfer
	}
	if !stop.Send {
		return fault.New(fault.InvalidArgument, "a transfer queue only sends: to stop or start receiving, name the peer")
	}
	return c.stopQueue(r, &wire.StopQueue{Name: stop.Name, Receive: true, Stopped: stop.Stopped})
}

func (c *Conn) skip(r Request, skip *wire.SkipTransfer) error {
	b := c.broker
	s := b.sites[skip.Peer]
	if s == nil {
		return fault.New(fault.InvalidDestination, "there is no peer %.255q", skip.Peer)
	}
	for _, q := range s.inbound {
		if q.Receiving.Source != skip.Source || q.Receiving.Gone {
			continue
		}
		if err := q.receiver.Skip(skip.Position, skip.Through); err != nil {
			return err
		}
		b.Logger.Warn("an operator skipped a missing message", "in", q.String(), "position", skip.Position.String())
		b.callSender(q)
		b.stir(q)
		c.done(r, true)
		return nil
	}
	return fault.New(fault.InvalidDestination, "nothing has arrived from a transfer queue %.255q of peer %q", skip.Source, s.name)
}

var errWouldDelete = fault.New(fault.IllegalState, "there is no dead message queue, and auto_delete_message would delete them")

func (c *Conn) abandon(r Request, abandon *wire.AbandonTransfer) ([]byte, error) {
	b := c.broker
	q, err := b.transferQueue(abandon.Queue)
	if err != nil {
		return nil, err
	}
	chosen, err := q.sender.choose(abandon)
	if err != nil {
		return nil, err
	}
	if len(chosen) > 0 && b.deletesFailedTransfers() {
		return nil, errWouldDelete
	}
	for _, number := range slices.Sorted(maps.Keys(chosen)) {
		q.sender.Abandon(number, b.uptime)
		b.failTransfer(q, chosen[number], message.InDoubt, fmt.Sprintf("possibly delivered: it was transmitted to peer %q as %v, and an operator abandoned it",
			q.sender.site.name, wire.Position{Group: q.sender.Group.Number, Number: number}))
	}
	c.done(r, true)
	return wire.Result(len(chosen)), nil
}

// choose returns the messages in doubt that an operator means, by their numbers.
func (s *sender) choose(abandon *wire.AbandonTransfer) (map[uint64]*queue.Item, error) {
	if abandon.All {
		return maps.Collect(s.Doubtful()), nil
	}
	found := map[string]bool{}
	for _, name := range abandon.Messages {
		found[name] = false
	}
	chosen := map[uint64]*queue.Item{}
	for number, it := range s.Doubtful() {
		for _, name := range []string{it.History.Transit.ID, wire.Position{Group: s.Group.Number, Number: number}.String()} {
			if _, wanted := found[name]; wanted {
				found[name], chosen[number] = true, it
			}
		}
	}
	for _, name := range abandon.Messages {
		if !found[name] {
			return nil, fault.New(fault.NoMessage, "no message %.255q is in doubt", name)
		}
	}
	return chosen, nil
}
