package channel

import (
	"cmp"
	"fmt"

	"github.com/postbag/postbag/adapter/internal/core"
	"github.com/postbag/postbag/adapter/internal/ordered"
	"github.com/postbag/postbag/adapter/internal/peers"
	"github.com/postbag/postbag/adapter/internal/queue"
	"github.com/postbag/postbag/adapter/internal/transfer"
	"github.com/postbag/postbag/internal/message"
)

// maxChannels bounds the channels of one peer that are remembered.
const maxChannels = 1024

// DecodedBatch is a batch with the work done on it that needs no step.
type DecodedBatch struct {
	batch    *transfer.Batch
	messages []*core.Message
	// faults holds why each message can never be accepted, or nil.
	faults []error
}

// DecodeBatch makes each of a peer's messages one of the target queue's.
func DecodeBatch(packet []byte) (*DecodedBatch, error) {
	batch, err := transfer.DecodeBatch(packet)
	if err != nil {
		return nil, err
	}
	decoded := &DecodedBatch{batch, make([]*core.Message, len(batch.Messages)), make([]error, len(batch.Messages))}
	for i, sent := range batch.Messages {
		e, err := peers.DecodeEnvelope(sent.Envelope)
		if err != nil {
			decoded.faults[i] = err
			continue
		}
		e.Destination = message.Destination{Name: batch.Target}
		m := core.NewMessage(e)
		m.Transferred = true
		m.Expires = max(sent.Expires, 0)
		decoded.messages[i] = m
	}
	return decoded, nil
}

// ReceiveBatch gives a batch's verdicts, in the step in which its messages arrive. The peer's clock is behind this broker's by skew.
func (t *Channels) ReceiveBatch(s *core.Step, l *peers.Link, decoded *DecodedBatch, skew int64) {
	l.SendReport(s, t.decide(s, l.Peer, decoded, skew).Encode())
}

func (t *Channels) decide(s *core.Step, p *peers.Peer, decoded *DecodedBatch, skew int64) *transfer.Report {
	batch := decoded.batch
	in := t.of(p).buffers[batch.Channel]
	if in != nil && batch.Gone {
		in.retire(s)
	}
	if in == nil || batch.Gone {
		report := &transfer.Report{Channel: batch.Channel, Group: batch.Group, Floor: batch.Floor}
		if len(batch.Messages) == 0 {
			return report
		}
		var err error
		in, err = t.createBuffer(s, p, batch)
		if err != nil {
			report.Wait = err.Error()
			return report
		}
	}
	if def := in.def(); len(batch.Messages) > 0 && (def.Target != batch.Target || def.Gone) {
		t.retireEarlier(s, p, batch)
		def.Target = batch.Target
		def.Gone = false
		in.queue.Redefine(s)
	}
	for _, m := range decoded.messages {
		if m != nil {
			m.AllowForSkew(s, skew)
		}
	}
	report := in.sequencer.Receive(batch, s.Wall, skew, arrival{s, in, decoded})
	in.senderWaitsFor = cmp.Or(report.Wait, in.senderWaitsFor)
	in.queue.MarkDirty(s)
	return report
}

func (t *Channels) createBuffer(s *core.Step, p *peers.Peer, batch *transfer.Batch) (*reorderBuffer, error) {
	if len(t.of(p).buffers) >= maxChannels {
		oldest := t.oldestFinished(p)
		if oldest == nil {
			return nil, fmt.Errorf("the receiver has its maximum of %d unfinished transfers from this broker", maxChannels)
		}
		t.core.Catalog.Delete(s, oldest.queue)
	}
	if err := t.core.Catalog.CheckRoom(1); err != nil {
		return nil, err
	}
	t.retireEarlier(s, p, batch)
	def := &core.ReceiverDefinition{Peer: p.Name, Channel: batch.Channel, Source: batch.Source, Target: batch.Target}
	return t.core.Catalog.Create(s, core.Definition{Receiving: def}).Kind().(*reorderBuffer), nil
}

// retireEarlier ends the channels that a transfer queue has had before a batch's.
func (t *Channels) retireEarlier(s *core.Step, p *peers.Peer, batch *transfer.Batch) {
	for _, old := range ordered.Values(t.of(p).buffers) {
		if old.def().Channel != batch.Channel && old.def().Source == batch.Source {
			old.retire(s)
		}
	}
}

// oldestFinished returns the oldest channel that is gone or, failing that, whose sender has heard every verdict.
func (t *Channels) oldestFinished(p *peers.Peer) (oldest *reorderBuffer) {
	for _, in := range t.of(p).buffers {
		switch gone := in.def().Gone; {
		case in.queue.Messages.Counts().Depth > 0 || (!gone && !in.sequencer.Idle()):
		case oldest == nil, gone && !oldest.def().Gone, gone == oldest.def().Gone && in.queue.ID < oldest.queue.ID:
			oldest = in
		}
	}
	return oldest
}

// arrival is the broker as the sequencer sees it during one batch.
type arrival struct {
	step    *core.Step
	buffer  *reorderBuffer
	decoded *DecodedBatch
}

func (a arrival) Admit(i int, hold bool) (never, notNow error) {
	in := a.buffer
	in.lastSize, in.lastHeld = 0, hold
	if in.peer.Stops.Receive {
		return nil, peers.ErrReceiveStopped
	}
	if a.decoded.faults[i] != nil {
		return a.decoded.faults[i], nil
	}
	in.lastSize = int64(a.decoded.messages[i].Envelope.Size())
	if hold {
		return in.checkAdmission(a.decoded.batch.Target, in.lastSize, true)
	}
	return in.admit(a.step, a.decoded.messages[i])
}

func (a arrival) Deliver(i int) {
	a.buffer.deliver(a.step, a.decoded.messages[i])
}

func (a arrival) Hold(i int, deadline int64) *queue.Item {
	q, m := a.buffer.queue, a.decoded.messages[i]
	a.buffer.target(a.step, a.decoded.batch.Target) // a held message that dies is re-registered there
	transit := &queue.Transit{ID: m.Envelope.ID, Number: a.decoded.batch.Messages[i].Number, Expires: m.Expiration()}
	it := &queue.Item{Expires: deadline, History: &queue.History{Transit: transit}}
	q.Insert(a.step, it, m)
	q.StoreHistory(a.step, it)
	return it
}

func (a arrival) Broken(it *queue.Item, reason string) { a.buffer.failBehind(a.step)(it, reason) }
