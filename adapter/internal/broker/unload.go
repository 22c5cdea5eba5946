package broker

import (
	"bytes"
	"fmt"
	"slices"

	"github.com/postbag/postbag/adapter/internal/network"
	"github.com/postbag/postbag/adapter/internal/queue"
	"github.com/postbag/postbag/adapter/internal/transfer"
	"github.com/postbag/postbag/internal/codec"
	"github.com/postbag/postbag/internal/message"
)

// incoming is the verdicts on one of a neighbour's channels. It has a new one
// each time that its store is new.
type incoming struct {
	Channel   uint64 `json:"channel"`
	Memory    []byte `json:"memory"`
	sequencer transfer.Sequencer[struct{}]
}

func (br *bridge) incomingOf(channel uint64) *incoming {
	const remembered = 4
	at := slices.IndexFunc(br.incoming, func(in *incoming) bool { return in.Channel == channel })
	if at >= 0 {
		return br.incoming[at]
	}
	br.incoming = append(br.incoming[max(len(br.incoming)-remembered+1, 0):], &incoming{Channel: channel})
	return br.incoming[len(br.incoming)-1]
}

// cargo is a shipment with the work done on it that needs no lock.
type cargo struct {
	*network.Shipment
	parcels   []parcel
	histories []queue.History
	faults    []error
}

func inspectCargo(s *network.Shipment) cargo {
	count := len(s.Parcels)
	load := cargo{s, make([]parcel, count), make([]queue.History, count), make([]error, count)}
	for i, p := range s.Parcels {
		// A copy, or one small message would keep its whole packet in memory.
		data := bytes.Clone(p.Envelope)
		e, err := inspect(data)
		if label, past := s.Labels[i], &load.histories[i]; err == nil && len(label.History) > 0 {
			c := codec.Reader(label.History)
			codeHistory(past, c)
			past.Due, past.Rejected, past.Transit, past.Detail, err = 0, false, nil, message.CutDetail(past.Detail), c.Err()
		}
		load.parcels[i], load.faults[i] = parcel{Envelope: e, data: &data, expires: max(p.Expires, 0), age: max(s.Labels[i].Age, 0)}, err
	}
	return load
}

// unload gives a shipment's verdicts, in the turn in which its messages arrive.
func (b *Broker) unload(br *bridge, load cargo, skew int64) {
	for _, label := range load.Labels {
		if a := br.asks[label.Want]; a != nil {
			a.received++ // whatever its verdict, it has used up credit
			b.net.reviews[a.demand] = true
		}
	}
	in := br.incomingOf(load.Channel)
	report := in.sequencer.Receive(load.Batch, b.now, skew, &unloading{broker: b, bridge: br, cargo: load})
	if memory := in.sequencer.Encode(); !bytes.Equal(memory, in.Memory) {
		in.Memory = memory
		b.keepBridge(br)
	}
	packet, line := network.Packet{Report: report}.Encode(), br.link.line
	b.whenStored(func() { line.SendReport(packet) })
}

// unloading is the broker as the sequencer sees it during one shipment.
type unloading struct {
	broker *Broker
	bridge *bridge
	cargo
	// placements are those of the parcel that was last admitted.
	placements []placement
}

// Admit has nothing wait for room, which would hold up every destination. The
// message is refused, and so stays in the neighbour's queue.
func (u *unloading) Admit(i int, _ bool) (never, notNow error) {
	switch {
	case u.bridge.link.site.ReceiveStopped:
		return nil, errReceiveStopped
	case u.faults[i] != nil:
		return u.faults[i], nil
	case u.Labels[i].To == "":
		return u.admitToQueue(u.parcels[i]), nil
	}
	return u.admitAddressed(u.Labels[i].To, u.parcels[i]), nil
}

func (u *unloading) admitAddressed(to string, p parcel) (err error) {
	b, isReply := u.broker, message.IsTemporary(p.Destination.Name) && !p.Destination.Topic
	if !b.Network.Filter.Allows(p.Destination) || (!p.Destination.Topic && !isReply) {
		return fmt.Errorf("%s is not forwarded here", p.Destination)
	}
	if err := b.fitsStore(p); err != nil {
		return err
	}
	u.placements = b.passOn(u.placements[:0], to, p)
	if b.admit(u.placements, nil) != nil {
		// Memory may be full of what waits for this very neighbour, so the disk stands in.
		for i := range u.placements {
			place := &u.placements[i]
			place.parcel.transferred = true
			place.missed = place.missed || (place.queue.isNonDurable() && b.admit([]placement{*place}, nil) != nil)
		}
		err = b.admit(u.placements, nil)
	}
	// An owner that does not read its replies must not hold up everybody else's.
	if err != nil && (!isReply || to != b.Peering.Self) {
		return fmt.Errorf("%s%w", network.NoRoom, err)
	}
	return err
}

func (u *unloading) admitToQueue(p parcel) error {
	b := u.broker
	// Even without auto_create: a consumer further on has asked for it.
	q := b.queueOrPlanned(p.Destination.Name)
	if p.Destination.Topic || !b.mayForward(p.Destination.Name) || q.SendStopped {
		return fmt.Errorf("%s takes no messages here", p.Destination)
	}
	u.placements = append(u.placements[:0], placement{queue: q, parcel: p})
	return b.admit(u.placements, nil)
}

func (u *unloading) Deliver(i int) {
	b := u.broker
	u.bridge.received++
	if u.Labels[i].To != "" {
		for _, p := range u.placements {
			b.place(p)
		}
		return
	}
	q := b.createIfPlanned(u.placements[0].queue)
	if it := b.enqueue(q, u.parcels[i]); u.histories[i].Deliveries > 0 {
		b.record(q, it, u.histories[i])
	}
}

// Hold and Broken are for a transfer in order, which a bridge is not: its link keeps the order.
func (*unloading) Hold(int, int64) struct{} { return struct{}{} }
func (*unloading) Broken(struct{}, string)  {}
