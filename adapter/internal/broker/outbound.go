package broker

import (
	"fmt"
	"math/rand/v2"
	"slices"

	"github.com/postbag/postbag/adapter/internal/queue"
	"github.com/postbag/postbag/adapter/internal/transfer"
	"github.com/postbag/postbag/internal/message"
)

const (
	// maxBatchBytes closes a batch. The message that crosses it still goes along.
	maxBatchBytes = 512 << 10
	// maxLinkBacklog bounds what all transfer queues together have waiting on one link.
	maxLinkBacklog = 8 << 20
)

// sending is what the store keeps about a transfer queue's channel.
type sending struct {
	// Self is the name under which the peer remembers the verdicts.
	Self    string         `json:"self"`
	Peer    string         `json:"peer"`
	Channel uint64         `json:"channel"`
	Group   transfer.Group `json:"group"`
}

// sender drives a transfer queue. Its messages in doubt are out, as if a
// consumer had them.
type sender struct {
	*transfer.Sender[*queue.Item]
	site    *site
	reader  *queue.Reader
	starved bool
}

func (b *Broker) openSender(q *destination) {
	settings := q.Settings.Transfer
	if q.Sending == nil || q.Sending.Peer != settings.Peer || q.Sending.Self != b.Peering.Self {
		q.Sending = &sending{Self: b.Peering.Self, Peer: settings.Peer, Channel: max(rand.Uint64(), 1)}
	}
	q.sender = &sender{
		Sender: transfer.NewSender[*queue.Item](settings, q.Sending.Group),
		site:   b.site(settings.Peer), reader: q.NewReader("", nil),
	}
	q.sender.site.outbound[q.Sending.Channel] = q
	q.sender.Connect(b.uptime)
}

func (b *Broker) closeSender(q *destination) {
	s := q.sender.site
	if delete(s.outbound, q.Sending.Channel); s.link != nil {
		s.link.sendBatch(&transfer.Batch{Channel: q.Sending.Channel, Gone: true})
	}
	b.dropIfUnused(s)
}

// lifetimeEnd returns when a message's communication lifetime ends, or 0.
func (q *destination) lifetimeEnd(it *queue.Item) int64 {
	return deadline(it.Arrived, q.Settings.Transfer.Lifetime)
}

// transmit sends what the window and the link have room for, and returns when
// it next has work of its own.
func (b *Broker) transmit(q *destination) (wake int64) {
	s, link := q.sender, q.sender.site.link
	if link == nil || s.site.SendStopped || q.ReceiveStopped || b.closing {
		return queue.Never
	}
	s.Tick(b.uptime, link.backlog() > 0)
	for link.backlog() < maxLinkBacklog {
		batch := &transfer.Batch{Channel: q.Sending.Channel, Source: q.Name, Parcels: b.nextParcels(q)}
		if !s.Address(batch) {
			return s.Deadline()
		}
		link.sendBatch(batch)
	}
	if !s.starved {
		s.starved, s.site.starved = true, append(s.site.starved, q)
	}
	return min(s.Deadline(), b.after(retryEvery))
}

// nextParcels resends first, then numbers new messages.
func (b *Broker) nextParcels(q *destination) (parcels []transfer.Parcel) {
	s := q.sender
	for size := 0; size < maxBatchBytes && len(parcels) < transfer.MaxParcels; {
		number, it, again := s.NextResend()
		if !again && s.MayNumber() {
			it = q.Next(s.reader)
		}
		switch {
		case it == nil:
			return parcels
		case it.Body == nil && again:
			b.load(q, itemsOf(s.Unsent()))
			return parcels
		case it.Body == nil:
			b.load(q, q.ReadyFrom(it))
			return parcels
		case again:
			s.Resent(number)
		default:
			number = b.putInDoubt(q, it)
		}
		envelope := b.bodyFor(s.site.link.line.EnvelopeVersion(), q, it)
		size += len(envelope)
		parcels = append(parcels, transfer.Parcel{
			Number: number, Deadline: q.lifetimeEnd(it), Expires: deadline(it.Arrived, q.Settings.TTL), Envelope: envelope,
		})
	}
	return parcels
}

func (b *Broker) putInDoubt(q *destination, it *queue.Item) (number uint64) {
	s := q.sender
	if number = s.Number(it, int(it.Size), b.uptime, rand.Uint64); s.Group != q.Sending.Group {
		q.Sending.Group = s.Group
		b.redefine(q)
	}
	q.Take(it, s.reader)
	it.History = &queue.History{Transit: &queue.Transit{ID: b.envelopeOf(q, it).ID, Number: number}}
	b.note(q, it)
	return number
}

// Reports takes what the peer says about this broker's messages. After an
// error, the line must end.
func (l *Link) Reports(packets [][]byte) error {
	packets, err := l.sift(packets, 0)
	if err != nil {
		return err
	}
	reports := make([]*transfer.Report, len(packets))
	for i, packet := range packets {
		if reports[i], err = transfer.DecodeReport(packet); err != nil {
			return err
		}
	}
	l.do(func() {
		b := l.broker
		b.feedStarved(l.site)
		for _, r := range reports {
			switch q := l.site.outbound[r.Channel]; {
			case q == nil && r.RollCall && l.backlog() < 2*maxLinkBacklog:
				l.sendBatch(&transfer.Batch{Channel: r.Channel, Gone: true})
			case q != nil && !r.RollCall:
				q.sender.Hear(r, b.uptime, func(it *queue.Item, v transfer.Verdict, reason string) { b.conclude(q, it, v, reason) })
				b.stir(q)
			}
		}
	})
	return nil
}

// feedStarved lets another queue go first each time, so that none has the link to itself.
func (b *Broker) feedStarved(s *site) {
	if len(s.starved) == 0 {
		return
	}
	for _, q := range slices.Concat(s.starved[1:], s.starved[:1]) {
		q.sender.starved = false
		b.stir(q)
	}
	s.starved = nil
}

// conclude carries out a verdict.
func (b *Broker) conclude(q *destination, it *queue.Item, verdict transfer.Verdict, reason string) {
	cause := message.TransferFailed
	switch verdict {
	case transfer.Taken:
		b.settle(q, it)
		return
	case transfer.Closed:
		it.History = new(queue.History)
		q.Return(it, b.now)
		b.note(q, it)
		return
	case transfer.Late:
		cause = message.TransferExpired
	case transfer.Forgotten:
		cause, reason = message.InDoubt, "it no longer remembers the verdict, so the message was possibly delivered"
	default:
	}
	b.failTransfer(q, it, cause, fmt.Sprintf("peer %q did not take it: %s", q.sender.site.name, reason))
}
