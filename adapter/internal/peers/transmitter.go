package peers

import (
	"iter"

	"github.com/postbag/postbag/adapter/internal/core"
	"github.com/postbag/postbag/adapter/internal/ordered"
	"github.com/postbag/postbag/adapter/internal/queue"
	"github.com/postbag/postbag/adapter/internal/transfer"
	"github.com/postbag/postbag/internal/fault"
	"github.com/postbag/postbag/internal/message"
	"github.com/postbag/postbag/internal/wire"
)

// maxBatchBytes closes a batch. The message that crosses it still goes along.
const maxBatchBytes = 512 << 10

// Transmitter numbers messages, sends them in batches, and resends them until each has
// its verdict. Meanwhile a message stays in its own queue, in flight. A transfer queue
// has one, and so has a bridge.
type Transmitter struct {
	Sender *transfer.Sender[InDoubt]
	core   *core.Core
	owner  Owner
	// bridgeTo is the peer's name if this is a bridge's, and is stored with each message.
	bridgeTo string
	// unsent is what this step has numbered or is to resend.
	unsent      []Numbered
	unsentBytes int
	metFullLink bool
}

// Owner is the transfer queue or the bridge.
type Owner interface {
	core.Holder
	// StoreGroup follows a change of the Sender's Group.
	StoreGroup(*core.Step)
	// NewBatch returns an empty one with its channel and source.
	NewBatch() *transfer.Batch
	// Encode adds the messages to the batch, and returns its packet.
	Encode(*core.Step, *transfer.Batch, []Numbered) []byte
}

// InDoubt is a transmitted message that has no verdict.
type InDoubt struct {
	Queue *core.Queue
	Item  *queue.Item
	// Demand is the ID of the neighbour's demand that it was sent for, or 0.
	Demand uint64
}

// Numbered is a message for the next batch.
type Numbered struct {
	Message  InDoubt
	Number   uint64
	Envelope []byte
}

// NewTransmitter takes the last group that was stored.
func NewTransmitter(c *core.Core, owner Owner, bridgeTo string, settings wire.TransferSettings, last transfer.Group) *Transmitter {
	return &Transmitter{Sender: transfer.NewSender[InDoubt](settings, last), core: c, owner: owner, bridgeTo: bridgeTo}
}

// Recover puts back a message that an earlier instance transmitted.
func (t *Transmitter) Recover(q *core.Queue, it *queue.Item) {
	q.Take(it, new(queue.Reader), t.owner)
	t.Sender.Restore(it.History.Transit.Number, InDoubt{Queue: q, Item: it}, int(it.Size))
}

// hasRoom reports whether the link can take another message. The backlog changes
// outside steps, so a refusal is remembered, and not asked about again.
func (t *Transmitter) hasRoom(l *Link) bool {
	if l.Backlog()+t.unsentBytes >= MaxBacklog {
		t.metFullLink = true
		return false
	}
	return true
}

// MayNumber reports whether a new message can go now.
func (t *Transmitter) MayNumber(l *Link) bool { return t.Sender.MayNumber() && t.hasRoom(l) }

// Number puts in doubt a ready message whose body is in memory. The number is stored before the message leaves.
func (t *Transmitter) Number(s *core.Step, l *Link, m InDoubt, reader *queue.Reader) {
	group := t.Sender.Group
	number := t.Sender.Number(m, int(m.Item.Size), s.Uptime, t.core.Rand)
	if t.Sender.Group != group {
		t.owner.StoreGroup(s)
	}
	m.Queue.Take(m.Item, reader, t.owner)
	history := m.Item.Past()
	history.Transit = &queue.Transit{ID: m.Queue.Envelope(m.Item).ID, Number: number, Peer: t.bridgeTo}
	m.Item.History = &history
	m.Queue.StoreHistory(s, m.Item)
	t.add(l, m, number)
}

func (t *Transmitter) add(l *Link, m InDoubt, number uint64) {
	envelope := m.Queue.BodyFor(l.transport.EnvelopeVersion(), m.Item)
	t.unsent = append(t.unsent, Numbered{m, number, envelope})
	t.unsentBytes += len(envelope)
}

// Resend adds the messages that are due to be sent again. If it has to fetch a body, that message's queue becomes dirty afterwards.
func (t *Transmitter) Resend(s *core.Step, l *Link) {
	for t.hasRoom(l) {
		number, m, due := t.Sender.NextResend()
		if !due {
			return
		}
		if m.Item.Body == nil {
			m.Queue.FetchBodies(s, t.awaitingResend(m.Queue))
			return
		}
		t.Sender.Resent(number)
		m.Demand = 0 // it has used up its credit once
		t.add(l, m, number)
	}
}

func (t *Transmitter) awaitingResend(q *core.Queue) iter.Seq[*queue.Item] {
	return func(yield func(*queue.Item) bool) {
		for _, m := range t.Sender.Unsent() {
			if m.Queue == q && !yield(m.Item) {
				return
			}
		}
	}
}

// Flush sends what Number and Resend have added, or an empty batch if the peer is owed news.
// It reports whether they had to stop because the link was full.
func (t *Transmitter) Flush(s *core.Step, l *Link) (metFullLink bool) {
	unsent, metFullLink := t.unsent, t.metFullLink
	t.unsent, t.unsentBytes, t.metFullLink = nil, 0, false
	for {
		count := 0
		for size := 0; count < min(len(unsent), transfer.MaxMessages) && size < maxBatchBytes; count++ {
			size += len(unsent[count].Envelope)
		}
		batch := t.owner.NewBatch()
		owed := t.Sender.Address(batch)
		if !owed && count == 0 {
			return metFullLink
		}
		l.SendBatch(s, t.owner.Encode(s, batch, unsent[:count]))
		unsent = unsent[count:]
	}
}

// Requeue makes a message that the peer did not take ready again.
func (m InDoubt) Requeue(s *core.Step) {
	history := m.Item.Past()
	history.Transit = nil
	m.Item.History = &history
	m.Queue.Requeue(s, m.Item)
	m.Queue.StoreHistory(s, m.Item)
}

// Abandon sends the chosen messages to the DMQ as in doubt. It takes them by their numbers, and returns why it cannot.
func (t *Transmitter) Abandon(s *core.Step, chosen map[uint64]InDoubt, detail func(number uint64) string) error {
	if len(chosen) > 0 && t.core.DeletesFailedTransfers() {
		return fault.New(fault.IllegalState, "there is no dead message queue, and auto_delete_message would delete them")
	}
	for _, number := range ordered.Keys(chosen) {
		m := chosen[number]
		t.Sender.Abandon(number, s.Uptime)
		m.Queue.FailTransfer(s, m.Item, message.InDoubt, detail(number))
	}
	return nil
}
