package channel

import (
	"bytes"
	"fmt"

	"github.com/postbag/postbag/adapter/internal/core"
	"github.com/postbag/postbag/adapter/internal/peers"
	"github.com/postbag/postbag/adapter/internal/queue"
	"github.com/postbag/postbag/adapter/internal/store"
	"github.com/postbag/postbag/adapter/internal/transfer"
	"github.com/postbag/postbag/internal/message"
)

const (
	// maxHeldBytes bounds what is held for one peer, failed messages included.
	maxHeldBytes     = 64 << 20
	expiredWhileHeld = "its communication lifetime ended while it was held"
)

// reorderBuffer is the Kind of the receiving end of a channel. Its queue has no name. It holds
// the messages that came before their predecessors, and its definition holds the verdicts.
type reorderBuffer struct {
	channels  *Channels
	queue     *core.Queue
	peer      *peers.Peer
	sequencer transfer.Sequencer[*queue.Item]
	// senderWaitsFor is what the sender was told to wait for. lastSize and lastHeld describe the message that it was told about.
	senderWaitsFor string
	lastSize       int64
	lastHeld       bool
	// blockedBy is why the held messages that are due cannot go.
	blockedBy string
	// forwardedTo is where a forward takes the message that was last admitted, or nil. Nothing
	// says when those queues have room, so after a refusal the sender is not asked before askAfter.
	forwardedTo []core.Target
	askAfter    int64
}

// OpenReorderBuffer implements core.Transfers.
func (t *Channels) OpenReorderBuffer(_ *core.Step, q *core.Queue) core.Kind {
	peer, channels := t.addChannel(q.Def.Receiving.Peer)
	in := &reorderBuffer{channels: t, queue: q, peer: peer}
	channels.buffers[in.def().Channel] = in
	return in
}

func (in *reorderBuffer) def() *core.ReceiverDefinition { return in.queue.Def.Receiving }

func (*reorderBuffer) Traits() core.Traits { return core.Traits{Internal: true, StoresAll: true} }

func (in *reorderBuffer) Load() (err error) {
	if len(in.def().Memory) > 0 {
		in.sequencer.Memory, err = transfer.DecodeMemory(in.def().Memory)
	}
	return err
}

func (in *reorderBuffer) Index(s *core.Step, it *queue.Item, _ *store.Row) {
	in.queue.IndexInTransit(s, it)
}

func (in *reorderBuffer) Recover(_ *core.Step, it *queue.Item, _ bool) {
	in.sequencer.Restore(it.History.Transit.Number, it)
}

func (in *reorderBuffer) Expire(s *core.Step, it *queue.Item) {
	in.fail(s, it, message.TransferExpired, expiredWhileHeld)
}

// CompleteDeath records the message's own expiry, since its item has the communication lifetime.
func (*reorderBuffer) CompleteDeath(it *queue.Item, _ *message.Envelope, d *message.Death) bool {
	d.Expiration = it.History.Transit.Expires
	return true
}

func (in *reorderBuffer) Close(*core.Step) {
	delete(in.channels.of(in.peer).buffers, in.def().Channel)
	in.channels.channelRemoved(in.peer)
}

// Save stores what the sequencer has decided in this step.
func (in *reorderBuffer) Save(s *core.Step) {
	if verdicts := in.sequencer.Encode(); !bytes.Equal(verdicts, in.def().Memory) {
		in.def().Memory = verdicts
		in.queue.Redefine(s)
	}
}

// Process releases what is due.
func (in *reorderBuffer) Process(s *core.Step) (wake int64) {
	in.releaseDue(s)
	if in.senderWaitsFor != "" && in.blockedBy == "" && !in.queue.IsFetching() && s.Uptime >= in.askAfter {
		if _, notNow := in.checkAdmission(in.def().Target, in.lastSize, in.lastHeld); notNow == nil {
			in.askSender(s)
		}
	}
	if in.senderWaitsFor == "" && in.blockedBy == "" {
		return core.Never
	}
	if target := in.channels.core.Catalog.Named(in.def().Target); target != nil {
		target.WatchRoom(in.queue, in.lastSize)
	}
	return s.After(core.RetryEvery)
}

// askSender asks for whatever has no verdict yet.
func (in *reorderBuffer) askSender(s *core.Step) {
	in.senderWaitsFor = ""
	if l := in.peer.Link; l != nil {
		l.SendReport(s, in.sequencer.Ready(in.def().Channel).Encode())
	}
}

// releaseDue moves on the held messages whose predecessors have arrived.
func (in *reorderBuffer) releaseDue(s *core.Step) {
	in.blockedBy = ""
	for {
		number, it, due := in.sequencer.NextDue()
		if !due {
			return
		}
		if it.Body == nil {
			in.queue.FetchBodies(s, in.held)
			return
		}
		m := &core.Message{Envelope: in.queue.Envelope(it), Data: it.Body, Transferred: true, Expires: it.History.Transit.Expires}
		switch never, notNow := in.admit(s, m); {
		case never != nil:
			in.fail(s, it, message.TransferFailed, never.Error())
		case notNow != nil:
			in.blockedBy = notNow.Error()
			return
		default:
			in.sequencer.Release(number)
			in.queue.Settle(s, it)
			in.deliver(s, m)
		}
	}
}

func (in *reorderBuffer) held(yield func(*queue.Item) bool) {
	for _, it := range in.sequencer.Held() {
		if !yield(it) {
			return
		}
	}
}

func (c *peerChannels) heldBytes() (total int64) {
	for _, in := range c.buffers {
		total += in.queue.Weight()
	}
	return total
}

// fail closes the group of a held message that has failed.
func (in *reorderBuffer) fail(s *core.Step, it *queue.Item, cause message.Cause, detail string) {
	transit := it.History.Transit
	in.sequencer.Release(transit.Number)
	in.queue.FailTransfer(s, it, cause, detail)
	in.sequencer.Close(fmt.Sprintf("the held message %s failed: %s", transit.ID, detail), in.failBehind(s))
	in.askSender(s)
}

// failBehind returns what to do with the messages that a closed group held.
func (in *reorderBuffer) failBehind(s *core.Step) func(*queue.Item, string) {
	return func(it *queue.Item, reason string) {
		if it.Expires != 0 && it.Expires <= s.Wall {
			in.queue.FailTransfer(s, it, message.TransferExpired, expiredWhileHeld)
		} else {
			in.queue.FailTransfer(s, it, message.OrderBroken, reason)
		}
	}
}

// retire ends a channel whose gaps nobody will fill.
func (in *reorderBuffer) retire(s *core.Step) {
	if in.def().Gone {
		return
	}
	in.def().Gone = true
	in.senderWaitsFor = ""
	in.sequencer.Orphan(in.failBehind(s))
	in.queue.Redefine(s)
}
