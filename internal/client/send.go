package client

import (
	"cmp"
	"context"
	"encoding/json"

	"github.com/postbag/postbag/internal/fault"
	"github.com/postbag/postbag/internal/message"
	"github.com/postbag/postbag/internal/wire"
)

// maxChecked bounds the destinations that a session remembers.
const maxChecked = 1024

// transaction is the sends that wait, in the client, for a commit.
type transaction struct {
	sends [][]byte
	// refs names each of the sends. cancels has the broker's number for each message that it holds.
	refs    []messageRef
	cancels map[messageRef]heldCancel
	// owners has the owner of each send, in a batch. entangled says that one's cancel depends on another's send or cancel.
	owners    []int
	entangled bool
	// overflowed says that a send was refused at the transaction's limits.
	overflowed bool
	// keepsCancels leaves them held if the commit fails, for another attempt.
	keepsCancels bool
	bytes        int
	// durable says that one of them is persistent.
	durable bool
	replies bool
	// noWait says that the commit must not wait for room.
	noWait bool
	needs  Feature
}

func (s *Session) discard() {
	s.conn.rollBackCancels(s.pending.cancelNumbers())
	s.pending = transaction{}
	s.discards++
}

// Send stores a checked message, or adds it to the transaction. firstID is "" unless
// it is known that an earlier message had its idempotency key, and is then that one's.
func (s *Session) Send(ctx context.Context, e *message.Envelope, permit *Permit) (firstID string, err error) {
	data := e.Encode()
	if err := s.enterWith(ctx, permit); err != nil {
		return "", err
	}
	defer s.exit()
	if s.mode == Transacted {
		return "", s.enlist(ctx, e, data, permit)
	}
	k := s.sendCall(ctx, e, data)
	err = s.perform(ctx, k)
	if e.IdempotencyKey == "" || err != nil { // the handler's retry would not double it
		noteSend(ctx, err)
	}
	return k.firstID(), err
}

// enterWith lets a handler's own producer work for as long as the handler runs.
func (s *Session) enterWith(ctx context.Context, permit *Permit) error {
	if permit == nil {
		return s.enter(ctx)
	}
	s.conn.mu.Lock()
	return nil
}

func (k *call) firstID() string {
	if len(k.result) == 0 {
		return ""
	}
	var duplicate wire.Duplicate
	_ = json.Unmarshal(k.result, &duplicate) // a commit has no other result
	return duplicate.MessageID
}

func (s *Session) sendCall(ctx context.Context, e *message.Envelope, data []byte) *call {
	commit := &wire.Commit{Sends: [][]byte{data}, Replies: s.isReply(ctx, e)}
	return &call{command: commit, transient: isTransient(e), needs: featureOfSend(e)}
}

// isTransient reports whether only the broker's memory records a send.
func isTransient(e *message.Envelope) bool { return e.NonPersistent && e.IdempotencyKey == "" }

func (s *Session) enlist(ctx context.Context, e *message.Envelope, data []byte, permit *Permit) error {
	if err := s.expired(ctx); err != nil {
		return err
	}
	needs := featureOfSend(e)
	if err := s.conn.require(needs); err != nil && s.conn.transport != nil {
		return err
	}
	isReply := s.isReply(ctx, e)
	isRequest := e.Destination.Name == message.SchedulerDestination
	if !isReply && !isRequest && !s.checked[e.Destination] && s.conn.transport != nil && permit.check() == nil {
		if err := s.perform(ctx, &call{command: &wire.CheckSend{Destination: e.Destination}}); err != nil {
			permit.noteShortage(err)
			return err
		}
		if len(s.checked) >= maxChecked {
			clear(s.checked)
		}
		s.checked[e.Destination] = true
	}
	tx := &s.pending
	switch err := permit.check(); {
	case err != nil:
		return err
	case len(tx.sends) >= wire.MaxTransactionMessages:
		tx.overflowed = true
		return fault.New(fault.LimitExceeded, "a transaction sends at most %d messages", wire.MaxTransactionMessages)
	case tx.bytes+e.Size() > wire.MaxTransactionBytes:
		tx.overflowed = true
		return fault.New(fault.LimitExceeded, "a transaction holds at most %d MiB", wire.MaxTransactionBytes>>20)
	}
	tx.sends = append(tx.sends, data)
	tx.refs = append(tx.refs, messageRef{e.ID, e.Destination})
	tx.owners = append(tx.owners, permit.ownerIndex())
	tx.bytes += e.Size()
	tx.durable = tx.durable || !isTransient(e)
	tx.replies = tx.replies || isReply
	tx.needs = cmp.Or(tx.needs, needs)
	return nil
}
