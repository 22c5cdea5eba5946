package bridge

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/postbag/postbag/adapter/internal/core"
	"github.com/postbag/postbag/adapter/internal/network"
	"github.com/postbag/postbag/adapter/internal/ordered"
	"github.com/postbag/postbag/adapter/internal/peers"
	"github.com/postbag/postbag/adapter/internal/queue"
	"github.com/postbag/postbag/adapter/internal/transfer"
	"github.com/postbag/postbag/internal/message"
)

// isOpen reports whether one more message can be numbered now.
func (br *bridge) isOpen() bool { return !br.link.Peer.Stops.Send && br.transmitter.MayNumber(br.link) }

// transmit sends what the step has numbered, and whatever is due to be sent again.
func (br *bridge) transmit(s *core.Step) {
	if !br.link.Peer.Stops.Send && !br.network.core.Closing() {
		br.transmitter.Resend(s, br.link)
	}
	br.transmitter.Flush(s, br.link)
	if len(br.waiting) == 0 || !br.isOpen() {
		return
	}
	// Any may go first, so that none has the bridge to itself.
	waiting := ordered.Values(br.waiting)
	first := br.network.core.Rand() % uint64(len(waiting))
	for _, q := range slices.Concat(waiting[first:], waiting[:first]) {
		q.MarkDirty(s)
	}
	clear(br.waiting)
}

// Expired does nothing, because the neighbour has the message's expiry too.
func (*bridge) Expired(*core.Step, *queue.Item) {}
func (*bridge) Settled(*core.Step, *queue.Item) {}

func (br *bridge) StoreGroup(s *core.Step) { br.save(s) }

func (br *bridge) NewBatch() *transfer.Batch {
	return &transfer.Batch{Channel: br.channel, Source: bridgeQueue}
}

func (br *bridge) Encode(s *core.Step, batch *transfer.Batch, messages []peers.Numbered) []byte {
	labels := make([]network.Label, len(messages))
	batch.Messages = make([]transfer.Message, len(messages))
	for i, m := range messages {
		it := m.Message.Item
		batch.Messages[i] = transfer.Message{Number: m.Number, Expires: it.Expires, Envelope: m.Envelope}
		labels[i] = network.Label{Demand: m.Message.Demand, To: m.Message.Queue.Def.Outbox, Age: time.Duration(max(s.Wall-it.Arrived, 0))}
		if history := it.Past(); history.Deliveries > 0 {
			history.Transit = nil
			labels[i].History = core.EncodeHistory(history)
		}
	}
	return network.Packet{LabelledBatch: &network.LabelledBatch{Labels: labels, Batch: batch}}.Encode()
}

func (br *bridge) receiveReport(s *core.Step, r *transfer.Report) {
	if r.Channel != br.channel {
		return
	}
	br.transmitter.Sender.Hear(r, s.Uptime, func(m peers.InDoubt, verdict transfer.Verdict, reason string) {
		refused := verdict == transfer.Unacceptable
		switch {
		case verdict == transfer.Taken:
			br.forwarded++
			m.Queue.Settle(s, m.Item)
		case verdict == transfer.Forgotten:
			m.Queue.FailTransfer(s, m.Item, message.InDoubt, fmt.Sprintf("broker %q no longer remembers the verdict, so the message was possibly delivered", br.peer))
		case refused && m.Queue.Def.Outbox != "" && !strings.HasPrefix(reason, network.NoRoom):
			m.Queue.FailTransfer(s, m.Item, message.TransferFailed, fmt.Sprintf("broker %q did not take it: %s", br.peer, reason))
		default: // it is no worse off in its queue than before it was asked for
			if refused {
				br.pauseConsumerOf(s, m)
			}
			m.Requeue(s)
		}
	})
}

// pauseConsumerOf keeps a message that the neighbour has no room for from going back and forth.
func (br *bridge) pauseConsumerOf(s *core.Step, m peers.InDoubt) {
	if c := br.consumers[m.Demand]; c != nil {
		c.pausedUntil = s.After(core.RetryEvery)
	}
	if o, isOutbox := m.Queue.Kind().(*outbox); isOutbox {
		o.pause(s, br, m.Item)
	}
}
