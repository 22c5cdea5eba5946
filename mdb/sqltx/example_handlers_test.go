package sqltx_test

import (
	"context"
	"database/sql"
	"errors"
	"log"
	"os"
	"time"

	"github.com/postbag/postbag/adapter"
	"github.com/postbag/postbag/jms"
	"github.com/postbag/postbag/mdb"
	"github.com/postbag/postbag/mdb/sqltx"
)

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

// newStore returns the store at DATABASE_URL, and a container on a broker whose queue "orders" has the texts.
func newStore(ctx context.Context, texts ...string) (store *sqltx.Store, container *mdb.Container, end func()) {
	db, err := sql.Open("pgx", os.Getenv("DATABASE_URL"))
	check(err)
	store, err = sqltx.Open(ctx, db, sqltx.Config{})
	check(err)
	broker, err := adapter.Start(ctx, adapter.Config{NonPersistent: true})
	check(err)
	session, err := broker.ConnectionFactory().CreateSession(ctx, jms.AutoAcknowledge)
	check(err)
	for _, text := range texts {
		_, err = session.CreateProducer().Send(ctx, jms.Queue("orders"), jms.NewTextMessage(text))
		check(err)
	}
	return store, &mdb.Container{Factory: broker.ConnectionFactory()}, func() { check(errors.Join(session.Close(), broker.Close(), db.Close())) }
}

// One statement books all three orders, in one transaction.
func ExampleStore_HandleBatch() {
	ctx, stop := context.WithCancel(context.Background())
	store, container, end := newStore(ctx, "teapot", "cup", "saucer")
	defer end()

	check(store.HandleBatch(container, mdb.ActivationSpec{Destination: jms.Queue("orders")}, mdb.BatchSpec{Size: 3, Wait: time.Minute},
		func(ctx context.Context, tx *sql.Tx, b *mdb.Batch) error {
			defer stop()
			items := make([]string, len(b.Deliveries))
			for i, d := range b.Deliveries {
				item, err := d.Message.Text()
				b.Fail(i, err)
				items[i] = item
			}
			_, err := tx.ExecContext(ctx, `INSERT INTO bookings (item) SELECT unnest($1::text[])`, items)
			return err
		}))
	check(container.Run(ctx))
}

func ExampleJSON() {
	ctx, stop := context.WithCancel(context.Background())
	store, container, end := newStore(ctx, `{"item": "kettle"}`)
	defer end()

	type order struct{ Item string }
	check(store.Handle(container, mdb.ActivationSpec{Destination: jms.Queue("orders")},
		sqltx.JSON(func(ctx context.Context, tx *sql.Tx, _ *mdb.Delivery, o order) error {
			defer stop()
			_, err := tx.ExecContext(ctx, `INSERT INTO bookings (item) VALUES ($1)`, o.Item)
			return err
		})))
	check(container.Run(ctx))
}
