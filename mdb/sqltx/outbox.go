package sqltx

import (
	"context"
	"database/sql"
	"fmt"
	"strings"
	"time"

	"github.com/postbag/postbag/internal/client"
	"github.com/postbag/postbag/internal/fault"
	"github.com/postbag/postbag/internal/message"
	"github.com/postbag/postbag/jms"
)

// Send calls send with a producer, and then writes its messages to the outbox in
// tx, a transaction of the store's database. A relay sends them if tx
// commits: see [Store.Relay]. After an error, roll tx back.
//
// The producer needs no broker, has the limits of a transaction, and stops working
// when send returns. Each message keeps the ID and timestamp of its receipt, so
// its time to live and delay run while it waits. A delayed one whose timestamp is
// a second or more from the broker's clock is corrected. Only the relay finds out whether
// the broker accepts its destination. Schedule, Unschedule and Cancel write rows too, so a Cancel
// is not told that it is too late, nor a send that its IdempotencyKey is a repeat.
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
	for rest := envelopes; len(rest) > 0; {
		count, err := s.insertRows(ctx, tx, rest)
		if err != nil {
			return 0, fmt.Errorf("write a message to %s: %w", s.tables.outbox, err)
		}
		rest = rest[count:]
	}
	return len(envelopes), nil
}

// insertRows writes as many of the first envelopes as fit one statement, and returns how many.
func (s *Store) insertRows(ctx context.Context, tx *sql.Tx, envelopes [][]byte) (int, error) {
	const maxRows, maxBytes = 100, 1 << 20
	var values []string
	var arguments []any
	for size := 0; len(values) < min(len(envelopes), maxRows) && size < maxBytes; {
		data := envelopes[len(values)]
		e, err := message.Decode(data)
		if err != nil {
			return 0, err
		}
		id := e.ID
		if e.Cancel {
			id = message.NewID() // the row of the message itself may still be there
		}
		// The row is dated from the send by the database's clock, which the relay can read too.
		n := len(arguments)
		values = append(values, fmt.Sprintf(`($%d, $%d, $%d, clock_timestamp() - make_interval(secs => $%d))`, n+1, n+2, n+3, n+4))
		arguments = append(arguments, id, orderedWith(e).String(), data, max(time.Since(time.Unix(0, e.Timestamp)), 0).Seconds())
		size += len(data)
	}
	_, err := tx.ExecContext(ctx, `INSERT INTO `+s.tables.outbox+` (message_id, destination, envelope, created_at) VALUES `+strings.Join(values, ", "), arguments...)
	return len(values), err
}

// orderedWith returns the destination among whose rows a message keeps its place.
// An Unschedule must not overtake a Schedule that waits for a stopped queue.
func orderedWith(e *message.Envelope) message.Destination {
	if e.IsAboutSchedule() {
		return message.Destination{Topic: true, Name: message.SchedulerDestination}
	}
	return e.Destination
}
