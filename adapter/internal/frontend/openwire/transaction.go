package openwire

import (
	"cmp"
	"errors"

	"github.com/postbag/postbag/adapter/internal/frontend"
	"github.com/postbag/postbag/internal/fault"
	"github.com/postbag/postbag/internal/openwire"
	"github.com/postbag/postbag/internal/wire"
)

// transaction adds the acknowledgements, and what a failover needs, to the sends.
type transaction struct {
	*frontend.Transaction
	id   openwire.TransactionID
	acks []*dispatch
	// unended counts the sessions that work in an XA branch.
	unended int
	// beginNumber is that of the begin of an XA branch's work. overlapped holds the messages of earlier branches that were decided since.
	beginNumber uint64
	overlapped  []*dispatch
	// session is known from its first send.
	session int64
	// begun is the ID of its first command, if it may be a replay.
	begun *int32
}

var errNoTransaction = fault.New(fault.RolledBack, "the transaction is not open")

// enlist adds a message's envelopes to a transaction, or the reason why it could not be read.
func (c *conn) enlist(m *openwire.Message, sends [][]byte, err error) error {
	tx := c.transactions[m.Transaction]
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

var (
	errUnmatched = errors.New("it acknowledges a message that the broker took back, because the connection was interrupted")
	errEnlisted  = errors.New("it acknowledges a message that another transaction has acknowledged")
)

// enlistAck takes nil for a consumer that is not open.
func (tx *transaction) enlistAck(k *consumer, m *openwire.MessageAck) {
	var found []*dispatch
	var all bool
	if k != nil {
		found, all = k.matchAck(m)
	}
	if !all {
		tx.Fail(errUnmatched)
	} else if other := found[len(found)-1].enlistedIn; other != nil && other.id != tx.id {
		tx.Fail(errEnlisted)
	} else if isCarriedOver(m, found) {
		tx.Fail(errCarried)
	} else if m.Transaction.XA && doubtOnce(found) {
		tx.Fail(errDoubted)
	}
	for _, d := range found {
		d.markSeen()
		if d.enlistedIn == nil {
			d.enlistedIn = tx
			tx.acks = append(tx.acks, d)
		}
	}
}

func (c *conn) transact(m *openwire.TransactionInfo) error {
	switch {
	case m.Transaction.XA || m.Step == openwire.Recover:
		return c.transactXA(m)
	case m.Step == openwire.Begin:
		_, err := c.begin(m.Header, m.Transaction)
		return err
	case m.Step == openwire.Rollback:
		tx := c.endTransaction(m.Transaction)
		c.closing.rolledBack(tx.workingSession())
		tx.undo()
		return nil
	case m.Step != openwire.Commit:
		return fault.New(fault.IllegalState, "a local transaction can only be committed in one phase, or rolled back")
	}
	c.commitUnlessClosing(m)
	return errLater
}

func (tx *transaction) onlySends() bool { return tx.session != 0 && len(tx.acks) == 0 }

// workingSession returns unknownSession if it has no work.
func (tx *transaction) workingSession() int64 {
	if tx.session == 0 && len(tx.acks) > 0 {
		return tx.acks[0].consumer.id.Session
	}
	return tx.session
}

func (c *conn) begin(head openwire.Header, id openwire.TransactionID) (*transaction, error) {
	tx := c.transactions[id]
	if tx == nil { // a replay can hold a command twice, and two sessions can work in one branch
		opened, err := c.client.Begin()
		if err != nil {
			return nil, err
		}
		tx = &transaction{Transaction: opened, id: id}
		c.transactions[id] = tx
	}
	if c.gaps.replaying && tx.begun == nil {
		tx.begun = new(head.ID)
		c.gaps.watched++
	}
	return tx, nil
}

// endTransaction returns a failed transaction in place of one that is not open.
func (c *conn) endTransaction(id openwire.TransactionID) *transaction {
	tx := c.transactions[id]
	if tx == nil {
		tx = &transaction{Transaction: new(frontend.Transaction)}
		tx.Fail(errNoTransaction)
		return tx
	}
	delete(c.transactions, id)
	if tx.begun != nil {
		c.gaps.watched--
	}
	tx.End()
	return tx
}

// undo leaves the received messages with the client, which delivers them again itself.
func (tx *transaction) undo() {
	for _, d := range tx.acks {
		d.rolledBack()
	}
}

// settle follows the broker's decision.
func (tx *transaction) settle(committed bool) {
	if !committed {
		tx.undo()
		return
	}
	for _, d := range tx.acks {
		d.consumer.forget(d)
	}
}

func (tx *transaction) deliveryIDs() (ids []wire.DeliveryID) {
	for _, d := range tx.acks {
		ids = append(ids, d.deliveryID)
	}
	return ids
}

func (c *conn) commit(head openwire.Header, id openwire.TransactionID) error {
	tx := c.endTransaction(id)
	c.gaps.replaying = false
	if c.gaps.hasGap(tx, head.ID) {
		tx.Fail(errGap)
	}
	if c.closing.covers(tx) {
		tx.Fail(errClosing)
	}
	decided := tx.settle
	if tx.onlySends() {
		decided = c.noteOvertaking(tx)
	}
	outcome := func(err error) error {
		decided(err == nil)
		if err != nil {
			return fault.New(fault.RolledBack, "%v", err)
		}
		return nil
	}
	if err := tx.Err(); err != nil {
		return outcome(err)
	}
	sends, bytes := tx.TakeSends()
	return c.requestOnce(head, &wire.Commit{Sends: sends, Acks: tx.deliveryIDs(), HoldsReceives: len(tx.acks) > 0}, bytes, outcome)
}
