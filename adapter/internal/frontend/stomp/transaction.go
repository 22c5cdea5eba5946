package stomp

import (
	"slices"

	"github.com/postbag/postbag/adapter/internal/frontend"
	"github.com/postbag/postbag/adapter/internal/ordered"
	"github.com/postbag/postbag/internal/fault"
	"github.com/postbag/postbag/internal/message"
	"github.com/postbag/postbag/internal/wire"
)

// transaction adds the ACK and NACK frames to the sends.
type transaction struct {
	*frontend.Transaction
	acks, nacks []*delivery
	// blocked says that its commit waits for room.
	blocked bool
}

// transactionOf returns nil for a frame that names none.
func (c *conn) transactionOf(f *frame) (*transaction, error) {
	name, given := f.headers["transaction"]
	tx := c.transactions[name]
	if given && tx == nil {
		return nil, fault.New(fault.IllegalState, "the transaction %.64q is not open", name)
	}
	return tx, nil
}

func (c *conn) begin(f *frame) error {
	name, err := f.require("transaction")
	switch {
	case err != nil:
		return err
	case len(name) > message.MaxName:
		return fault.New(fault.LimitExceeded, "a transaction's name has at most %d bytes", message.MaxName)
	case c.transactions[name] != nil:
		return fault.New(fault.IllegalState, "the transaction %.64q is open already", name)
	}
	opened, err := c.client.Begin()
	if err != nil {
		return err
	}
	c.transactions[name] = &transaction{Transaction: opened}
	c.receiptWhenStored(f)
	return nil
}

func (tx *transaction) enlist(deliveries []*delivery, isNack bool) {
	for _, d := range deliveries {
		d.sub.enlisted++
	}
	if isNack {
		tx.nacks = append(tx.nacks, deliveries...)
	} else {
		tx.acks = append(tx.acks, deliveries...)
	}
}

// endTransaction is for a COMMIT or an ABORT.
func (c *conn) endTransaction(f *frame) (*transaction, error) {
	name, err := f.require("transaction")
	if err == nil {
		_, err = c.transactionOf(f)
	}
	if err != nil {
		return nil, err
	}
	return c.takeTransaction(name), nil
}

func (c *conn) takeTransaction(name string) *transaction {
	tx := c.transactions[name]
	delete(c.transactions, name)
	tx.End()
	for _, d := range slices.Concat(tx.acks, tx.nacks) {
		d.sub.enlisted--
		c.creditDirty[d.sub] = true
	}
	return tx
}

// commit has one that acknowledges wait for room. A refusal would end the connection, and the message would come straight back.
func (c *conn) commit(f *frame) error {
	tx, err := c.endTransaction(f)
	if err != nil {
		return err
	}
	sends, bytes := tx.TakeSends()
	acks := letGo(tx.acks)
	if len(acks) > wire.MaxTransactionMessages {
		return fault.New(fault.LimitExceeded, "a transaction acknowledges at most %d messages", wire.MaxTransactionMessages)
	}
	c.fail(tx.nacks)
	commit := &wire.Commit{Sends: sends, Acks: acks, Replies: c.hasReceived, HoldsReceives: len(acks) > 0, Unanswered: !wantsReceipt(f) && len(acks) == 0}
	var id uint64
	id = c.request(f, commit, bytes, func() {
		delete(c.committing, id)
		tx.setBlocked(false)
	})
	c.committing[id] = tx
	return nil
}

// setBlocked has its messages take up the prefetch again while it waits. The worker would otherwise go through its whole queue, and commit nothing.
func (tx *transaction) setBlocked(blocked bool) {
	if blocked == tx.blocked {
		return
	}
	tx.blocked = blocked
	change := -1
	if blocked {
		change = 1
	}
	for _, d := range tx.acks {
		d.sub.blocked += change
		d.sub.conn.creditDirty[d.sub] = true
	}
}

func (c *conn) abort(f *frame) error {
	tx, err := c.endTransaction(f)
	if err != nil {
		return err
	}
	tx.rollBack()
	c.receiptWhenStored(f)
	return nil
}

// rollBack leaves the messages with the client, as ActiveMQ does. It may acknowledge them again.
func (tx *transaction) rollBack() {
	bySubscription := map[*subscription][]*delivery{}
	for _, d := range slices.Concat(tx.acks, tx.nacks) {
		bySubscription[d.sub] = append(bySubscription[d.sub], d)
	}
	for sub, deliveries := range bySubscription {
		if sub.closed {
			sub.conn.giveBack(deliveries)
		} else {
			sub.restore(deliveries)
		}
	}
}

// restore puts deliveries back among the others, in their order.
func (sub *subscription) restore(deliveries []*delivery) {
	for _, d := range deliveries {
		sub.remember(d)
	}
	for _, d := range ordered.Values(sub.byNumber) {
		sub.unsettled.PushBack(&d.place)
	}
}
