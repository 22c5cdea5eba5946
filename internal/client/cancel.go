package client

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/postbag/postbag/internal/fault"
	"github.com/postbag/postbag/internal/message"
	"github.com/postbag/postbag/internal/wire"
)

// messageRef names a message as Cancel does.
type messageRef struct {
	id string
	to message.Destination
}

// heldCancel is a message that the broker holds for a transaction.
type heldCancel struct {
	number uint64
	owner  int
}

// Cancel deletes a message that has not been delivered, or has the broker hold it until the transaction ends.
func (s *Session) Cancel(ctx context.Context, to message.Destination, id string, permit *Permit) error {
	if err := s.enterWith(ctx, permit); err != nil {
		return err
	}
	defer s.exit()
	command := &wire.Cancel{Destination: to, MessageID: id}
	if s.mode != Transacted {
		return s.perform(ctx, &call{command: command})
	}
	ref := messageRef{id, to}
	switch err := permit.check(); {
	case err != nil:
		return err
	case s.pending.withdraw(ref, permit.ownerIndex()):
		return nil
	case s.conn.collects:
		return s.enlistCancel(ctx, ref)
	case s.pending.cancels[ref].number != 0:
		s.pending.entangled = s.pending.entangled || s.pending.cancels[ref].owner != permit.ownerIndex()
		return fault.New(fault.NoMessage, "the transaction has cancelled the message already")
	}
	s.conn.lastCancel++
	command.Number = s.conn.lastCancel
	discards := s.discards
	err := cmp.Or(s.perform(ctx, &call{command: command}), permit.check())
	if err == nil && s.discards != discards {
		err = fault.New(fault.RolledBack, "the session was rolled back or closed meanwhile")
	}
	if err != nil {
		s.conn.rollBackCancels([]uint64{command.Number}) // the broker may yet find the message
		return err
	}
	s.pending.addCancel(ref, heldCancel{command.Number, permit.ownerIndex()})
	return nil
}

func (tx *transaction) addCancel(ref messageRef, k heldCancel) {
	if tx.cancels == nil {
		tx.cancels = map[messageRef]heldCancel{}
	}
	tx.cancels[ref] = k
}

// withdraw removes a message that the transaction itself was to send, and reports whether there was one.
func (tx *transaction) withdraw(ref messageRef, owner int) bool {
	at := slices.Index(tx.refs, ref)
	if at < 0 {
		return false
	}
	tx.entangled = tx.entangled || tx.owners[at] != owner
	tx.owners = slices.Delete(tx.owners, at, at+1)
	tx.sends = slices.Delete(tx.sends, at, at+1)
	tx.refs = slices.Delete(tx.refs, at, at+1)
	return true
}

// enlistCancel leaves the cancel to whoever sends what is collected.
func (s *Session) enlistCancel(ctx context.Context, ref messageRef) error {
	e := &message.Envelope{ID: ref.id, Destination: ref.to, Timestamp: time.Now().UnixNano(), Cancel: true}
	if err := s.enlist(ctx, e, e.Encode(), nil); err != nil {
		return err
	}
	s.pending.refs[len(s.pending.refs)-1] = messageRef{} // a second cancel must not withdraw it
	return nil
}

func (tx *transaction) cancelNumbers() (numbers []uint64) {
	for _, k := range tx.cancels {
		numbers = append(numbers, k.number)
	}
	slices.Sort(numbers)
	return numbers
}

func (c *Conn) rollBackCancels(numbers []uint64) {
	if len(numbers) > 0 && c.require(cancels) == nil {
		c.tell(&wire.RollBackCancels{Numbers: numbers})
	}
}
