package sqltx

import (
	"context"
	"database/sql"
	"fmt"

	"github.com/postbag/postbag/internal/client"
	"github.com/postbag/postbag/internal/fault"
	"github.com/postbag/postbag/internal/message"
	"github.com/postbag/postbag/jms"
)

// Send calls send with a producer, and then writes its messages to the outbox in
// tx, a transaction of the store's database. [Store.Relay] sends them if tx
// commits. After an error, roll tx back.
//
// The producer needs no broker, has the limits of a transaction, and stops working
// when send returns. Each message keeps the ID and timestamp of its receipt, so
// its time to live and delay run while it waits. Only the relay finds out whether
// the broker accepts its destination.
func (s *Store) Send(ctx context.Context, tx *sql.Tx, send func(*jms.Producer) error) error {
	if err := s.check(); err != nil {
		return err
	}
	if tx == nil || send == nil {
		return fault.New(fault.InvalidArgument, "the transaction or the function that sends is nil")
	}
	_, err := s.write(ctx, tx, send)
	return err
}

// write returns how many rows it has added.
func (s *Store) write(ctx context.Context, tx *sql.Tx, send func(*jms.Producer) error) (int, error) {
	envelopes, err := client.Collect(ctx, func(session *client.Session) error { return send(jmsHook.ProducerOn(session)) })
	if err != nil {
		return 0, err
	}
	for _, data := range envelopes {
		e, err := message.Decode(data)
		if err == nil {
			_, err = tx.ExecContext(ctx, `INSERT INTO `+s.tables.outbox+` (message_id, destination, envelope) VALUES ($1, $2, $3)`,
				e.ID, e.Destination.String(), data)
		}
		if err != nil {
			return 0, fmt.Errorf("write a message to %s: %w", s.tables.outbox, err)
		}
	}
	return len(envelopes), nil
}
