package javadoor

import (
	"cmp"

	"github.com/postbag/postbag/internal/fault"
	"github.com/postbag/postbag/internal/openwire"
	"github.com/postbag/postbag/internal/wire"
)

const maxTransactions = 10_000

// transaction is what waits for a commit.
type transaction struct {
	sends [][]byte
	bytes int64
	acks  []*dispatch
	// spoilt is why it can only be rolled back. The client does not wait to hear of each send.
	spoilt error
	// session is known from its first send.
	session int64
	// begun is the ID of its first command, if it may be a replay.
	begun *int32
}

var errNoTransaction = fault.New(fault.RolledBack, "the transaction is not open")

// enlist adds a message to a transaction, or the reason why it could not be read.
func (c *conn) enlist(m *openwire.Message, data []byte, err error) error {
	tx := c.transactions[m.Transaction.Number]
	switch size := int64(len(data)); {
	case tx == nil:
		return errNoTransaction
	case err != nil:
	case tx.spoilt != nil:
		return nil // the commit will say so
	case len(tx.sends) >= wire.MaxTransactionMessages || tx.bytes+size > wire.MaxTransactionBytes:
		err = fault.New(fault.LimitExceeded, "a transaction sends at most %d messages or %d MiB", wire.MaxTransactionMessages, wire.MaxTransactionBytes>>20)
	case !c.door.uncommitted.TryAcquire(size):
		err = fault.New(fault.Full, "open transactions hold %d MiB already", maxUncommitted>>20)
	default:
		tx.sends = append(tx.sends, data)
		tx.bytes = tx.bytes + size
		tx.session = m.MessageID.Producer.Session
	}
	tx.spoilt = cmp.Or(tx.spoilt, err)
	return err
}

func (c *conn) transact(m *openwire.TransactionInfo) error {
	number := m.Transaction.Number
	switch {
	case m.Transaction.XA:
	case m.Step == openwire.Begin && len(c.transactions) >= maxTransactions:
		return fault.New(fault.LimitExceeded, "a connection has at most %d open transactions", maxTransactions)
	case m.Step == openwire.Begin:
		c.transactions[number] = cmp.Or(c.transactions[number], new(transaction))
		if c.gaps.replaying && c.transactions[number].begun == nil {
			c.transactions[number].begun = new(m.ID)
			c.gaps.watched++
		}
		return nil
	case m.Step == openwire.Rollback:
		c.rollBack(number)
		return nil
	case m.Step == openwire.Commit:
		return c.commit(m.Header, number)
	}
	return errXA
}

func (c *conn) endTransaction(number int64) *transaction {
	tx := cmp.Or(c.transactions[number], &transaction{spoilt: errNoTransaction})
	delete(c.transactions, number)
	if tx.begun != nil {
		c.gaps.watched--
	}
	c.door.uncommitted.Release(tx.bytes)
	return tx
}

func (c *conn) rollBack(number int64) { c.endTransaction(number).undo() }

// undo leaves the received messages with the client, which delivers them again itself.
func (tx *transaction) undo() {
	for _, d := range tx.acks {
		d.rolledBack()
	}
}

func (c *conn) commit(head openwire.Header, number int64) error {
	tx := c.endTransaction(number)
	if c.gaps.commit(tx, head.ID) {
		tx.spoilt = cmp.Or(tx.spoilt, errGap)
	}
	if c.closing.covers(tx) {
		tx.spoilt = cmp.Or(tx.spoilt, errClosing)
	}
	outcome := func(err error) error {
		if err != nil {
			tx.undo()
			return fault.New(fault.RolledBack, "%v", err)
		}
		for _, d := range tx.acks {
			d.consumer.forget(d)
		}
		return nil
	}
	if tx.spoilt != nil {
		return outcome(tx.spoilt)
	}
	commit := &wire.Commit{Sends: tx.sends}
	for _, d := range tx.acks {
		commit.Acks = append(commit.Acks, d.handover)
	}
	tx.sends = nil
	return c.once(head, commit, int(tx.bytes), outcome)
}
