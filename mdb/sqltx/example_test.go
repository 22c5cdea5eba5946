package sqltx_test

import (
	"context"
	"database/sql"
	"log"
	"os"

	"github.com/postbag/postbag/jms"
	"github.com/postbag/postbag/mdb"
	"github.com/postbag/postbag/mdb/sqltx"
)

// Each order is booked once and invoiced once, whenever the process is killed.
func Example() {
	db, err := sql.Open("pgx", os.Getenv("DATABASE_URL")) // import _ "github.com/jackc/pgx/v5/stdlib"
	if err != nil {
		log.Fatal(err)
	}
	defer db.Close()
	ctx := context.Background()
	store, err := sqltx.Open(ctx, db, sqltx.Config{})
	if err != nil {
		log.Fatal(err)
	}

	factory := &jms.ConnectionFactory{URL: "nats://127.0.0.1:4222"}
	container := &mdb.Container{Factory: factory}
	err = store.Handle(container, mdb.ActivationSpec{Destination: jms.Queue("orders")},
		func(ctx context.Context, tx *sql.Tx, d *mdb.Delivery) error {
			order, err := d.Message.Text()
			if err != nil {
				return mdb.Reject(err)
			}
			if _, err := tx.ExecContext(ctx, `INSERT INTO bookings (item) VALUES ($1)`, order); err != nil {
				return err
			}
			_, err = d.Producer.Send(ctx, jms.Queue("invoices"), jms.NewTextMessage(order))
			return err
		})
	if err != nil {
		log.Fatal(err)
	}

	log.Print(container.Run(ctx))
}
