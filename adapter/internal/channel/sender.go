package channel

import (
	"fmt"

	"github.com/postbag/postbag/adapter/internal/core"
	"github.com/postbag/postbag/adapter/internal/peers"
	"github.com/postbag/postbag/adapter/internal/queue"
	"github.com/postbag/postbag/adapter/internal/store"
	"github.com/postbag/postbag/adapter/internal/transfer"
	"github.com/postbag/postbag/internal/message"
)

// sender is the Kind of a transfer queue, and the Holder of its messages in doubt.
type sender struct {
	channels    *Channels
	queue       *core.Queue
	peer        *peers.Peer
	transmitter *peers.Transmitter
	reader      *queue.Reader
	// waiting says that it is among those that wait for room on the link.
	waiting bool
}

// OpenSender gives the queue a new channel if its peer, or this broker's name, has changed.
func (t *Channels) OpenSender(s *core.Step, q *core.Queue) core.Kind {
	settings, self := q.Def.Settings.Transfer, t.peers.Options.Self
	if def := q.Def.Sending; def == nil || def.Peer != settings.Peer || def.Self != self {
		q.Def.Sending = &core.SenderDefinition{Self: self, Peer: settings.Peer, Channel: max(t.core.Rand(), 1)}
	}
	peer, channels := t.addChannel(settings.Peer)
	out := &sender{channels: t, queue: q, peer: peer, reader: q.Messages.NewReader(queue.Filter{})}
	out.transmitter = peers.NewTransmitter(t.core, out, "", settings, q.Def.Sending.Group)
	out.transmitter.Sender.Connect(s.Uptime)
	channels.senders[q.Def.Sending.Channel] = out
	return out
}

func (*sender) Traits() core.Traits             { return core.Traits{Transfers: true, StoresAll: true} }
func (*sender) Load() error                     { return nil }
func (*sender) Settled(*core.Step, *queue.Item) {}

func (out *sender) Close(s *core.Step) {
	id := out.queue.Def.Sending.Channel
	delete(out.channels.of(out.peer).senders, id)
	if out.peer.Link != nil {
		out.peer.Link.SendBatch(s, (&transfer.Batch{Channel: id, Gone: true}).Encode())
	}
	out.channels.channelRemoved(out.peer)
}

// lifetimeEnd returns when a message's communication lifetime ends, or 0.
func (out *sender) lifetimeEnd(it *queue.Item) int64 {
	return core.Deadline(it.Arrived, out.queue.Def.Settings.Transfer.Lifetime)
}

// ttlEnd returns when the queue's own ttl ends for a message, or 0.
func (out *sender) ttlEnd(it *queue.Item) int64 {
	return core.Deadline(it.Arrived, out.queue.Policy.TTL)
}

func (out *sender) Index(s *core.Step, it *queue.Item, _ *store.Row) {
	it.Expires = core.Sooner(it.Expires, out.lifetimeEnd(it))
	if out.queue.Def.Settings.Transfer.InOrder {
		it.Priority = 0
	}
	out.queue.IndexInTransit(s, it)
}

// Recover ignores a history from the time when the queue was a local one.
func (out *sender) Recover(_ *core.Step, it *queue.Item, _ bool) {
	if it.Past().Transit != nil {
		out.transmitter.Recover(out.queue, it)
	}
}

// Process sends what the window and the link have room for.
func (out *sender) Process(s *core.Step) (wake int64) {
	q, t, l := out.queue, out.transmitter, out.peer.Link
	t.Sender.SetResending(q.Def.Settings.Transfer) // an update or a reload may have changed it
	if l == nil || out.peer.Stops.Send || q.Def.ReceiveStopped || out.channels.core.Closing() {
		return core.Never
	}
	t.Sender.Tick(s.Uptime, l.Backlog() > 0)
	t.Resend(s, l)
	out.numberReadyMessages(s, l)
	metFullLink := t.Flush(s, l)
	if !metFullLink {
		return t.Sender.Deadline()
	}
	if !out.waiting {
		out.waiting = true
		channels := out.channels.of(out.peer)
		channels.waiting = append(channels.waiting, out)
	}
	return min(t.Sender.Deadline(), s.After(core.RetryEvery))
}

func (out *sender) numberReadyMessages(s *core.Step, l *peers.Link) {
	q := out.queue
	for out.transmitter.MayNumber(l) {
		it := q.Messages.Next(out.reader)
		if it == nil {
			return
		}
		if it.Body == nil {
			q.FetchBodies(s, q.Messages.ReadyFrom(it))
			return
		}
		out.transmitter.Number(s, l, peers.InDoubt{Queue: q, Item: it}, out.reader)
	}
}

func (out *sender) StoreGroup(s *core.Step) {
	out.queue.Def.Sending.Group = out.transmitter.Sender.Group
	out.queue.Redefine(s)
}

func (out *sender) NewBatch() *transfer.Batch {
	return &transfer.Batch{Channel: out.queue.Def.Sending.Channel, Source: out.queue.Def.Name}
}

func (out *sender) Encode(_ *core.Step, batch *transfer.Batch, messages []peers.Numbered) []byte {
	batch.Messages = make([]transfer.Message, len(messages))
	for i, m := range messages {
		it := m.Message.Item
		batch.Messages[i] = transfer.Message{Number: m.Number, Deadline: out.lifetimeEnd(it), Expires: out.ttlEnd(it), Envelope: m.Envelope}
	}
	return batch.Encode()
}

func (out *sender) receiveReport(s *core.Step, r *transfer.Report) {
	out.transmitter.Sender.Hear(r, s.Uptime, func(m peers.InDoubt, verdict transfer.Verdict, reason string) {
		fail := func(cause message.Cause, reason string) {
			out.queue.FailTransfer(s, m.Item, cause, fmt.Sprintf("peer %q did not take it: %s", out.peer.Name, reason))
		}
		switch verdict {
		case transfer.Taken:
			out.queue.Settle(s, m.Item)
		case transfer.Closed:
			m.Requeue(s)
		case transfer.Late:
			fail(message.TransferExpired, reason)
		case transfer.Forgotten:
			fail(message.InDoubt, "it no longer remembers the verdict, so the message was possibly delivered")
		default:
			fail(message.TransferFailed, reason)
		}
	})
	out.queue.MarkDirty(s)
}

// Expired asks for the verdict, because no timeout settles a message in doubt.
func (out *sender) Expired(s *core.Step, _ *queue.Item) { out.transmitter.Sender.AskAgain(s.Uptime) }

func (out *sender) Expire(s *core.Step, it *queue.Item) { out.queue.MarkDead(s, it, message.Expired) }

// CompleteDeath tells which of its two deadlines has ended a message that was not transmitted.
func (out *sender) CompleteDeath(it *queue.Item, e *message.Envelope, d *message.Death) bool {
	d.Expiration = core.Sooner(e.Expiration(), out.ttlEnd(it))
	if d.Cause == message.Expired && it.Expires == out.lifetimeEnd(it) && it.Expires != d.Expiration {
		d.Cause = message.TransferExpired
		it.History = &queue.History{
			Detail:  queue.Detail{Base: "its communication lifetime ended before it could be transmitted"},
			Transit: &queue.Transit{ID: e.ID, Cause: d.Cause},
		}
	}
	return true
}
