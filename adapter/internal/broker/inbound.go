package broker

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"

	"github.com/postbag/postbag/adapter/internal/queue"
	"github.com/postbag/postbag/adapter/internal/transfer"
	"github.com/postbag/postbag/internal/message"
)

// maxChannels bounds the channels of one peer that are remembered.
const maxChannels = 1024

// receiving is what the store keeps about a channel that arrives here.
type receiving struct {
	Peer    string `json:"peer"`
	Channel uint64 `json:"channel"`
	Source  string `json:"source"`
	Target  string `json:"target"`
	// Gone says that the peer no longer has it. The verdicts are kept, for a restore.
	Gone bool `json:"gone,omitempty"`
	// Memory is the sequencer's.
	Memory []byte `json:"memory,omitempty"`
}

func (r *receiving) String() string {
	return fmt.Sprintf("the transfer from queue %q of peer %q", r.Source, r.Peer)
}

// receiver drives a sequencer. Its destination has no name, and is where the
// held messages are.
type receiver struct {
	transfer.Sequencer[*queue.Item]
	site *site
	// waiting is what the sender was told to wait for, and wanted the size of
	// the message that it was told about.
	waiting  string
	wanted   int64
	wantHold bool
	// blocked is why the held messages that are due cannot go.
	blocked string
}

func (b *Broker) openReceiver(q *destination) {
	q.receiver = &receiver{site: b.site(q.Receiving.Peer)}
	q.receiver.site.inbound[q.Receiving.Channel] = q
}

// arrival is a batch with the work done on it that needs no lock.
type arrival struct {
	*transfer.Batch
	parcels []parcel
	faults  []error
}

func prepareArrival(packet []byte) (arrival, error) {
	batch, err := transfer.DecodeBatch(packet)
	if err != nil {
		return arrival{}, err
	}
	a := arrival{batch, make([]parcel, len(batch.Parcels)), make([]error, len(batch.Parcels))}
	for i, p := range batch.Parcels {
		a.parcels[i], a.faults[i] = readdress(p, batch.Target)
	}
	return a, nil
}

// inspect checks a peer's message.
func inspect(envelope []byte) (*message.Envelope, error) {
	e, err := message.Decode(envelope)
	if err != nil {
		return nil, fmt.Errorf("the message is malformed: %w", err)
	}
	plain := *e
	plain.OriginalID, plain.FirstID = "", ""
	for _, id := range []string{e.OriginalID, e.FirstID} { // the sender may have re-registered it
		if id != "" {
			err = cmp.Or(err, message.CheckID(id))
		}
	}
	if err = cmp.Or(err, plain.Check()); err != nil {
		return nil, fmt.Errorf("the message is not valid: %w", err)
	}
	return e, nil
}

// readdress makes a peer's message one of the target queue's.
func readdress(p transfer.Parcel, target string) (parcel, error) {
	e, err := inspect(p.Envelope)
	if err != nil {
		return parcel{}, err
	}
	e.Destination = message.Destination{Name: target}
	packed := pack(e)
	packed.transferred, packed.expires = true, max(p.Expires, 0)
	return packed, nil
}

// Batches takes the peer's messages. Its clock is behind this broker's by skew.
// After an error, the line must end.
func (l *Link) Batches(packets [][]byte, skew int64) error {
	packets, err := l.sift(packets, skew)
	if err != nil {
		return err
	}
	arrivals := make([]arrival, len(packets))
	for i, packet := range packets {
		if arrivals[i], err = prepareArrival(packet); err != nil {
			return err
		}
	}
	l.inTurns(len(arrivals), func(i int) { l.sendReport(l.broker.receive(l.site, arrivals[i], skew)) })
	return nil
}

func (b *Broker) receive(s *site, a arrival, skew int64) *transfer.Report {
	q := s.inbound[a.Channel]
	if q != nil && a.Gone {
		b.retire(q)
	}
	if q == nil || a.Gone {
		report := &transfer.Report{Channel: a.Channel, Group: a.Group, Floor: a.Floor}
		if len(a.Parcels) == 0 {
			return report
		}
		var err error
		if q, err = b.openChannel(s, a.Batch); err != nil {
			report.Wait = err.Error()
			return report
		}
	}
	if r := q.Receiving; len(a.Parcels) > 0 && (r.Target != a.Target || r.Gone) {
		b.retireEarlier(s, a.Batch)
		r.Target, r.Gone = a.Target, false
		b.redefine(q)
	}
	report := q.receiver.Receive(a.Batch, b.now, skew, reception{b, q, a})
	if report.Wait != "" {
		q.receiver.waiting = report.Wait
	}
	b.stir(q)
	return report
}

func (b *Broker) openChannel(s *site, batch *transfer.Batch) (*destination, error) {
	if len(s.inbound) >= maxChannels && !b.evictChannel(s) {
		return nil, fmt.Errorf("the receiver has its maximum of %d unfinished transfers from this broker", maxChannels)
	}
	if err := b.roomForQueue(); err != nil {
		return nil, err
	}
	b.retireEarlier(s, batch)
	return b.createQueue(definition{Receiving: &receiving{
		Peer: s.name, Channel: batch.Channel, Source: batch.Source, Target: batch.Target,
	}}), nil
}

// retireEarlier ends the channels that a transfer queue has had before a batch's.
func (b *Broker) retireEarlier(s *site, batch *transfer.Batch) {
	for channel, old := range s.inbound {
		if channel != batch.Channel && old.Receiving.Source == batch.Source {
			b.retire(old)
		}
	}
}

// retire ends a channel whose gaps nobody will fill.
func (b *Broker) retire(q *destination) {
	if !q.Receiving.Gone {
		q.Receiving.Gone, q.receiver.waiting = true, ""
		q.receiver.Orphan(b.breaker(q))
		b.redefine(q)
	}
}

// evictChannel forgets the oldest channel that is gone or, failing that,
// whose sender has heard every verdict.
func (b *Broker) evictChannel(s *site) bool {
	var oldest *destination
	for _, q := range s.inbound {
		gone := q.Receiving.Gone
		switch {
		case q.Counts().Depth > 0 || (!gone && !q.receiver.Idle()):
		case oldest == nil, gone && !oldest.Receiving.Gone, gone == oldest.Receiving.Gone && q.id < oldest.id:
			oldest = q
		}
	}
	if oldest != nil {
		b.deleteQueue(oldest)
	}
	return oldest != nil
}

// reception is the broker as the sequencer sees it during one batch.
type reception struct {
	broker *Broker
	hold   *destination
	arrival
}

func (r reception) Admit(i int, hold bool) (never, notNow error) {
	in := r.hold.receiver
	in.wanted, in.wantHold = 0, hold
	if in.site.ReceiveStopped {
		return nil, errReceiveStopped
	}
	if r.faults[i] != nil {
		return r.faults[i], nil
	}
	in.wanted = int64(r.parcels[i].Size())
	return r.broker.obstacle(r.hold, r.Target, in.wanted, hold)
}

var errReceiveStopped = errors.New("an operator has stopped receiving from this peer")

func (r reception) Deliver(i int) { r.broker.enqueue(r.broker.target(r.Target), r.parcels[i]) }

func (r reception) Hold(i int, deadline int64) *queue.Item {
	b, p := r.broker, r.parcels[i]
	b.target(r.Target) // a held message that dies is re-registered there
	it := &queue.Item{Expires: deadline, History: &queue.History{
		Transit: &queue.Transit{ID: p.ID, Number: r.Parcels[i].Number, Expires: p.expiration()},
	}}
	b.insert(r.hold, it, p)
	b.note(r.hold, it)
	return it
}

func (r reception) Broken(it *queue.Item, reason string) { r.broker.breaker(r.hold)(it, reason) }

// tendReceiver stores what the sequencer has decided in this turn, and returns
// when it next has work of its own.
func (b *Broker) tendReceiver(q *destination) (wake int64) {
	in := q.receiver
	b.releaseHeld(q)
	if in.waiting != "" && in.blocked == "" && !q.loading {
		if _, notNow := b.obstacle(q, q.Receiving.Target, in.wanted, in.wantHold); notNow == nil {
			b.callSender(q)
		}
	}
	if memory := in.Encode(); !bytes.Equal(memory, q.Receiving.Memory) {
		q.Receiving.Memory = memory
		b.redefine(q)
	}
	if in.waiting == "" && in.blocked == "" {
		return queue.Never
	}
	if target := b.named[q.Receiving.Target]; target != nil {
		target.awaitedBy[q] = struct{}{}
	}
	return b.after(retryEvery)
}

// callSender asks for whatever has no verdict yet.
func (b *Broker) callSender(q *destination) {
	q.receiver.waiting = ""
	if link := q.receiver.site.link; link != nil {
		link.sendReport(q.receiver.Ready(q.Receiving.Channel))
	}
}
