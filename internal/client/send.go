package client

import (
	"cmp"
	"context"

	"github.com/postbag/postbag/internal/fault"
	"github.com/postbag/postbag/internal/message"
	"github.com/postbag/postbag/internal/wire"
)

// maxChecked bounds the destinations that a session remembers.
const maxChecked = 1024

// transaction is the sends that wait, in the client, for a commit.
type transaction struct {
	sends [][]byte
	bytes int
	// durable says that one of them is persistent.
	durable bool
	replies bool
	// noWait says that the commit must not wait for room.
	noWait bool
	needs  Feature
}

func (s *Session) discard() {
	s.pending = transaction{}
	s.discards++
}

// Send stores a checked message, or adds it to the transaction.
func (s *Session) Send(ctx context.Context, e *message.Envelope, permit *Permit) error {
	data := e.Encode()
	// A handler's own producer works for as long as the handler runs.
	if permit != nil {
		s.conn.mu.Lock()
	} else if err := s.enter(ctx); err != nil {
		return err
	}
	defer s.exit()
	if s.mode == Transacted {
		return s.enlist(ctx, e, data, permit)
	}
	err := s.perform(ctx, s.sendCall(ctx, e, data))
	noteSend(ctx, err)
	return err
}

func (s *Session) sendCall(ctx context.Context, e *message.Envelope, data []byte) *call {
	return &call{command: &wire.Commit{Sends: [][]byte{data}, Replies: s.isReply(ctx, e)}, transient: e.NonPersistent, needs: featureOfSend(e)}
}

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
		return fault.New(fault.LimitExceeded, "a transaction sends at most %d messages", wire.MaxTransactionMessages)
	case tx.bytes+e.Size() > wire.MaxTransactionBytes:
		return fault.New(fault.LimitExceeded, "a transaction holds at most %d MiB", wire.MaxTransactionBytes>>20)
	}
	tx.sends = append(tx.sends, data)
	tx.bytes += e.Size()
	tx.durable = tx.durable || !e.NonPersistent
	tx.replies = tx.replies || isReply
	tx.needs = cmp.Or(tx.needs, needs)
	return nil
}
