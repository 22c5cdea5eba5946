// Package shop is an order system: HTTP intake, a quote by request and reply, a payment that is retried,
// a reminder that the payment cancels, and a history that is written in batches. Its test needs PostgreSQL's programs:
//
//	go test -tags postgres ./examples/shop
package shop

import (
	"context"
	"database/sql"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"time"

	"go.opentelemetry.io/otel/trace"

	"github.com/postbag/postbag/jms"
	"github.com/postbag/postbag/mdb"
	"github.com/postbag/postbag/mdb/mdbotel"
	"github.com/postbag/postbag/mdb/sqltx"
)

const orders, quotes, payments, reminders jms.Queue = "orders", "quotes", "payments", "reminders"

const schema = `
	CREATE TABLE IF NOT EXISTS orders (id text PRIMARY KEY, total bigint NOT NULL, reminder text NOT NULL, paid boolean NOT NULL DEFAULT false);
	CREATE TABLE IF NOT EXISTS history (position serial, order_id text NOT NULL, event text NOT NULL)`

// Order is the body of every message.
type Order struct {
	ID    string `json:"id"`
	Item  string `json:"item"`
	Total int    `json:"total"`
}

// ErrBusy is the payment service's request to try again in 30 seconds.
var ErrBusy = errors.New("the payment service is busy")

// Shop has what the order system needs from outside.
type Shop struct {
	DB      *sql.DB
	Session *jms.Session
	Tracing trace.TracerProvider
	Prices  map[string]int
	// Charge may be called again for an order that it has charged.
	Charge func(context.Context, Order) error

	requestor *jms.Requestor
}

// Register creates the tables, and adds the handlers to a container.
func (s *Shop) Register(ctx context.Context, c *mdb.Container) error {
	if _, err := s.DB.ExecContext(ctx, schema); err != nil {
		return err
	}
	store, err := sqltx.Open(ctx, s.DB, sqltx.Config{})
	if err != nil {
		return err
	}
	s.requestor, err = s.Session.CreateRequestor(ctx)
	if err != nil {
		return err
	}
	c.Use(mdbotel.Middleware(s.Tracing))
	c.Handle(mdb.ActivationSpec{Destination: quotes}, mdb.JSON(s.quote))
	c.Handle(mdb.ActivationSpec{Destination: reminders}, mdb.JSON(remind))
	history := mdb.ActivationSpec{Destination: jms.Topic("shop.>"), SubscriptionName: "history", Durable: true}
	return errors.Join(
		store.Handle(c, mdb.ActivationSpec{Destination: orders, MaxSessions: 4, Timeout: 10 * time.Second}, sqltx.JSON(s.place)),
		store.Handle(c, mdb.ActivationSpec{Destination: payments, RedeliveryDelay: time.Minute}, sqltx.JSON(s.pay)),
		store.HandleBatch(c, history, mdb.BatchSpec{Size: 100, Wait: 50 * time.Millisecond}, record),
	)
}

// ServeHTTP takes an order. A repeated POST makes no second one.
func (s *Shop) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	ctx, span := s.Tracing.Tracer("shop").Start(r.Context(), "POST /orders")
	defer span.End()
	var order Order
	err := json.NewDecoder(http.MaxBytesReader(w, r.Body, 4096)).Decode(&order)
	if err != nil || order.ID == "" || len(order.ID) > 64 {
		http.Error(w, "an order is JSON, with an id of 1 to 64 bytes", http.StatusBadRequest)
		return
	}
	m, err := jms.NewJSONMessage(order)
	if err == nil {
		m.IdempotencyKey = order.ID
		_, err = s.Session.CreateProducer().Send(ctx, orders, m)
	}
	if err != nil {
		http.Error(w, err.Error(), http.StatusServiceUnavailable)
		return
	}
	w.WriteHeader(http.StatusAccepted)
}

// quote answers with the order and its total, which is 0 for an unknown item.
func (s *Shop) quote(ctx context.Context, d *mdb.Delivery, order Order) error {
	order.Total = s.Prices[order.Item]
	reply, err := jms.NewJSONMessage(order)
	if err != nil {
		return err
	}
	return d.Reply(ctx, reply)
}

// place stores an order. Its three sends commit with the row.
func (s *Shop) place(ctx context.Context, tx *sql.Tx, d *mdb.Delivery, order Order) error {
	quoted, err := s.requestor.Request(ctx, quotes, d.Message)
	if err != nil {
		return err
	}
	if err := quoted.DecodeJSON(&order); err != nil || order.Total == 0 {
		return mdb.Reject(errors.New("there is no price for " + order.Item))
	}
	reminder, err := d.Producer.WithDeliveryDelay(24*time.Hour).Send(ctx, reminders, quoted)
	if err != nil {
		return err
	}
	if _, err := tx.ExecContext(ctx, `INSERT INTO orders VALUES ($1, $2, $3)`, order.ID, order.Total, reminder.MessageID); err != nil {
		return err
	}
	if _, err := d.Producer.Send(ctx, jms.Topic("shop.placed"), quoted); err != nil {
		return err
	}
	_, err = d.Producer.Send(ctx, payments, quoted)
	return err
}

func (s *Shop) pay(ctx context.Context, tx *sql.Tx, d *mdb.Delivery, order Order) error {
	switch err := s.Charge(ctx, order); {
	case errors.Is(err, ErrBusy):
		return mdb.RetryAfter(err, 30*time.Second)
	case err != nil:
		return err
	}
	var reminder string
	if err := tx.QueryRowContext(ctx, `UPDATE orders SET paid = true WHERE id = $1 RETURNING reminder`, order.ID).Scan(&reminder); err != nil {
		return err
	}
	if err := d.Producer.Cancel(ctx, reminders, reminder); err != nil {
		return err
	}
	_, err := d.Producer.Send(ctx, jms.Topic("shop.paid"), d.Message)
	return err
}

func remind(ctx context.Context, d *mdb.Delivery, _ Order) error {
	_, err := d.Producer.Send(ctx, jms.Topic("shop.reminded"), d.Message)
	return err
}

// record writes a batch of events with one statement. If that fails, Postbag finds the event at fault.
func record(ctx context.Context, tx *sql.Tx, b *mdb.Batch) error {
	var ids, events []string
	for i, d := range b.Deliveries {
		var order Order
		if err := d.Message.DecodeJSON(&order); err != nil {
			b.Fail(i, mdb.Reject(err))
			continue
		}
		ids = append(ids, order.ID)
		events = append(events, fmt.Sprint(d.Message.Destination()))
	}
	_, err := tx.ExecContext(ctx, `INSERT INTO history (order_id, event) SELECT * FROM unnest($1::text[], $2::text[])`, ids, events)
	return err
}
