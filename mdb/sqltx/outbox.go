package sqltx

import (
	"context"
	"database/sql"
	"fmt"
	"time"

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
// its time to live and delay run while it waits. A delayed one whose timestamp is
// a second or more from the broker's clock is corrected. Only the relay finds out whether
// the broker accepts its destination. Schedule and Unschedule write rows too.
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
			// The row is dated from the send by the database's clock, which the relay can read too.
			_, err = tx.ExecContext(ctx, `INSERT INTO `+s.tables.outbox+` (message_id, destination, envelope, created_at)
				VALUES ($1, $2, $3, clock_timestamp() - make_interval(secs => $4))`,
				e.ID, orderedWith(e).String(), data, max(time.Since(time.Unix(0, e.Timestamp)), 0).Seconds())
		}
		if err != nil {
			return 0, fmt.Errorf("write a message to %s: %w", s.tables.outbox, err)
		}
	}
	return len(envelopes), nil
}

// orderedWith returns the destination among whose rows a message keeps its place.
// An Unschedule must not overtake a Schedule that waits for a stopped queue.
func orderedWith(e *message.Envelope) message.Destination {
	if e.IsAboutSchedule() {
		return message.Destination{Topic: true, Name: message.SchedulerDestination}
	}
	return e.Destination
}
