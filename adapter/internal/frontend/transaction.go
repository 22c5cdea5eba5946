package frontend

import (
	"cmp"

	"github.com/postbag/postbag/internal/fault"
	"github.com/postbag/postbag/internal/wire"
)

const maxTransactions = 10_000

// Transaction holds the messages that wait for a commit, which the broker takes as one request.
// The zero Transaction is empty, and has ended.
type Transaction struct {
	// conn is nil once the transaction has ended.
	conn  *Conn
	sends [][]byte
	bytes int64
	err   error
}

// Begin opens a transaction, which lasts until End or the end of the connection.
func (c *Conn) Begin() (*Transaction, error) {
	if len(c.transactions) >= maxTransactions {
		return nil, fault.New(fault.LimitExceeded, "a connection has at most %d open transactions", maxTransactions)
	}
	tx := &Transaction{conn: c}
	c.transactions[tx] = true
	return tx, nil
}

// Send adds an encoded message to an open transaction. An error also fails the transaction, because a client
// need not wait to hear of each send. One that has failed already drops the message, and its commit says why.
func (tx *Transaction) Send(envelope []byte) error {
	if tx.err != nil {
		return nil
	}
	size := int64(len(envelope))
	if len(tx.sends) >= wire.MaxTransactionMessages || tx.bytes+size > wire.MaxTransactionBytes {
		tx.err = wire.ErrTransactionTooLarge
		return tx.err
	}
	if !tx.conn.server.uncommitted.TryAcquire(size) {
		tx.err = fault.New(fault.Full, "open transactions hold %d MiB already", maxUncommitted>>20)
		return tx.err
	}
	tx.sends = append(tx.sends, envelope)
	tx.bytes += size
	return nil
}

// HasSends reports whether the transaction holds a message.
func (tx *Transaction) HasSends() bool { return len(tx.sends) > 0 }

// Fail marks the transaction for rollback. The first cause counts.
func (tx *Transaction) Fail(cause error) { tx.err = cmp.Or(tx.err, cause) }

// Err returns why the transaction can only be rolled back, or nil.
func (tx *Transaction) Err() error { return tx.err }

// End stops counting the transaction against the limits. It comes before a commit or a rollback.
func (tx *Transaction) End() {
	if tx.conn == nil {
		return
	}
	tx.conn.server.uncommitted.Release(tx.bytes)
	delete(tx.conn.transactions, tx)
	tx.conn = nil
}

// TakeSends empties a transaction that has ended, and returns its messages and their size.
func (tx *Transaction) TakeSends() (sends [][]byte, bytes int) {
	sends = tx.sends
	tx.sends = nil
	return sends, int(tx.bytes)
}
