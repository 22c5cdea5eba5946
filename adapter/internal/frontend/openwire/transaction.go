package openwire

import (
	"cmp"

	"github.com/postbag/postbag/adapter/internal/frontend"
	"github.com/postbag/postbag/internal/fault"
	"github.com/postbag/postbag/internal/openwire"
	"github.com/postbag/postbag/internal/wire"
)

// transaction adds the acknowledgements, and what a failover needs, to the sends.
type transaction struct {
	*frontend.Transaction
	acks []*dispatch
	// session is known from its first send.
	session int64
	// begun is the ID of its first command, if it may be a replay.
	begun *int32
}

var errNoTransaction = fault.New(fault.RolledBack, "the transaction is not open")

// enlist adds a message's envelopes to a transaction, or the reason why it could not be read.
func (c *conn) enlist(m *openwire.Message, sends [][]byte, err error) error {
	tx := c.transactions[m.Transaction.Number]
	if tx == nil {
		return errNoTransaction
	}
	if err != nil {
		tx.Fail(err)
		return err
	}
	for _, data := range sends {
		err = cmp.Or(err, tx.Send(data))
	}
	if tx.Err() == nil {
		tx.session = m.MessageID.Producer.Session
	}
	return err
}

func (c *conn) transact(m *openwire.TransactionInfo) error {
	number := m.Transaction.Number
	switch {
	case m.Transaction.XA:
	case m.Step == openwire.Begin:
		return c.begin(m.Header, number)
	case m.Step == openwire.Rollback:
		c.rollBack(number)
		return nil
	case m.Step == openwire.Commit:
		return c.commit(m.Header, number)
	}
	return errXA
}

func (c *conn) begin(head openwire.Header, number int64) error {
	opened, err := c.client.Begin()
	if err != nil {
		return err
	}
	tx := c.transactions[number]
	if tx == nil {
		tx = &transaction{Transaction: opened}
		c.transactions[number] = tx
	} else {
		opened.End() // a replay can hold a command twice
	}
	if c.gaps.replaying && tx.begun == nil {
		tx.begun = new(head.ID)
		c.gaps.watched++
	}
	return nil
}

// endTransaction returns a failed transaction in place of one that is not open.
func (c *conn) endTransaction(number int64) *transaction {
	tx := c.transactions[number]
	if tx == nil {
		tx = &transaction{Transaction: new(frontend.Transaction)}
		tx.Fail(errNoTransaction)
		return tx
	}
	delete(c.transactions, number)
	if tx.begun != nil {
		c.gaps.watched--
	}
	tx.End()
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
		tx.Fail(errGap)
	}
	if c.closing.covers(tx) {
		tx.Fail(errClosing)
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
	if err := tx.Err(); err != nil {
		return outcome(err)
	}
	sends, bytes := tx.TakeSends()
	commit := &wire.Commit{Sends: sends, HoldsReceives: len(tx.acks) > 0}
	for _, d := range tx.acks {
		commit.Acks = append(commit.Acks, d.deliveryID)
	}
	return c.requestOnce(head, commit, bytes, outcome)
}
