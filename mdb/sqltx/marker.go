package sqltx

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/postbag/postbag/internal/client"
	"github.com/postbag/postbag/internal/fault"
	"github.com/postbag/postbag/internal/message"
	"github.com/postbag/postbag/internal/wire"
	"github.com/postbag/postbag/jms"
)

// marker is the message that a relay must hold in order to send. Each batch's
// transaction receives it and sends its successor. So the marker always names the
// last batch that went, and a relay that has lost it cannot commit.
type marker struct {
	// Lineage is shared by a marker and its successors. The relay table names the
	// one that counts, so that relays which start together agree on one marker.
	Lineage string `json:"lineage"`
	// Replaces is the lineage that had no marker left when this one began.
	Replaces string `json:"replaces"`
	// Continues says that the marker of Replaces was not lost, but exchanged for this one.
	Continues bool `json:"continues,omitempty"`
	// Sent is the message IDs of the last batch.
	Sent []string `json:"sent"`
}

// markerQueue is a relay's session, and its consumer of the outbox's marker.
type markerQueue struct {
	name     jms.Queue
	outbox   string
	session  *jms.Session
	core     *client.Session
	consumer *jms.Consumer
}

func openMarkerQueue(ctx context.Context, factory *jms.ConnectionFactory, name jms.Queue, outbox string) (*markerQueue, error) {
	session, err := factory.CreateSession(ctx, jms.Transacted)
	if err != nil {
		return nil, err
	}
	q := &markerQueue{name: name, outbox: outbox, session: session, core: jmsHook.Session(session)}
	q.consumer, err = session.CreateConsumer(ctx, name, jms.WithSelector(message.OutboxProperty+" = '"+strings.ReplaceAll(outbox, "'", "''")+"'"))
	if err == nil {
		_, err = q.core.Ask(ctx, &wire.CheckSend{Destination: message.Destination{Name: string(name)}})
	}
	if err == nil {
		_, err = q.isEmpty(ctx) // it finds out whether the queue is fit
	}
	if err != nil {
		q.close()
		return nil, err
	}
	return q, nil
}

func (q *markerQueue) close() {
	q.core.RollbackUncharged()
	q.session.Close()
}

// checkUnshared fails on a stranger's message, which would hide a marker's loss.
func (q *markerQueue) checkUnshared(ctx context.Context) error {
	for m, err := range q.core.Browse(ctx, wire.Browse{Queue: string(q.name), All: true, NoBodies: true}) {
		if err != nil {
			return err
		}
		if m.Property(message.OutboxProperty) != q.outbox {
			return fault.New(fault.InvalidDestination,
				"it holds the message %s, which is not this outbox's marker: give each outbox a queue of its own, or purge this one if its outbox is gone", m.ID)
		}
	}
	return nil
}

// isEmpty asks for the depth, because a browser can miss a marker as it is succeeded.
func (q *markerQueue) isEmpty(ctx context.Context) (bool, error) {
	queues, err := q.core.Queues(ctx, wire.ListQueues{Name: string(q.name)})
	switch {
	case err != nil:
		return false, err
	case len(queues) != 1:
		return false, fault.New(fault.InvalidDestination, "the queue does not exist")
	case queues[0].Settings.TTL > 0:
		return false, fault.New(fault.InvalidDestination, "the queue has a ttl, and the marker must not expire")
	case queues[0].ReceiveStopped:
		return false, fault.New(fault.Stopped, "receiving from the queue was stopped by an operator")
	case queues[0].Depth > 0:
		return false, q.checkUnshared(ctx)
	}
	return true, nil
}

// begin commits the first marker of a new lineage.
func (q *markerQueue) begin(ctx context.Context, replaces string) error {
	return q.commit(ctx, marker{Lineage: newLineage(q.name), Replaces: replaces})
}

// commit ends the transaction with m as its only send.
func (q *markerQueue) commit(ctx context.Context, m marker) error { return q.commitTo(ctx, q.name, m) }

func (q *markerQueue) commitTo(ctx context.Context, to jms.Queue, m marker) error {
	if err := q.enlist(ctx, to, m); err != nil {
		return err
	}
	return q.core.CommitUncharged(ctx)
}

func (q *markerQueue) enlist(ctx context.Context, to jms.Queue, m marker) error {
	body, err := json.Marshal(m)
	if err != nil {
		return err
	}
	text := jms.NewTextMessage(string(body))
	if err := text.SetProperty(message.OutboxProperty, q.outbox); err != nil {
		return err
	}
	_, err = q.session.CreateProducer().Send(ctx, to, text)
	return err
}

// commitRows ends the transaction with the rows' sends and cancels, in their order. It rolls
// back if it fails. tooLate has the cancels that found no message.
func (q *markerQueue) commitRows(ctx context.Context, rows []row) (tooLate []*message.Envelope, err error) {
	for _, r := range rows {
		e, err := message.Decode(r.envelope)
		switch {
		case err != nil:
		case e.Cancel:
			err = q.core.Cancel(ctx, e.Destination, e.ID, nil)
		default:
			err = q.send(ctx, e, r.sentAt)
		}
		if errors.Is(err, fault.NoMessage) {
			tooLate = append(tooLate, e)
		} else if err != nil {
			q.core.RollbackUncharged()
			return nil, err
		}
	}
	return tooLate, q.core.CommitUncharged(ctx)
}

func (q *markerQueue) send(ctx context.Context, e *message.Envelope, sentAt time.Time) error {
	err := e.Check()
	if err == nil && e.Delay > 0 {
		err = q.correctTimestamp(ctx, e, sentAt)
	}
	if err == nil {
		_, err = q.core.Send(ctx, e, nil)
	}
	return err
}

// correctTimestamp frees a delay from the clock of the process that wrote the row. Within
// the tolerance, the difference may be no more than the time that the statements took.
func (q *markerQueue) correctTimestamp(ctx context.Context, e *message.Envelope, sentAt time.Time) error {
	const tolerance = time.Second
	sentAt, err := q.core.BrokerTime(ctx, sentAt)
	if err == nil && sentAt.Sub(time.Unix(0, e.Timestamp)).Abs() >= tolerance {
		e.Timestamp = sentAt.UnixNano()
	}
	return err
}

func decodeMarker(received *jms.Message) (m marker, err error) {
	text, err := received.Text()
	if err == nil {
		err = json.Unmarshal([]byte(text), &m)
	}
	if err == nil && (m.Lineage == "" || len(m.Sent) > maxBatchRows) {
		err = errors.New("it has no lineage, or too many messages")
	}
	if err != nil {
		return m, fmt.Errorf("the marker %s cannot be read, so purge the queue: %w", received.ID(), err)
	}
	return m, nil
}
