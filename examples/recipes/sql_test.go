//go:build postgres

package recipes

import (
	"context"
	"database/sql"
	"fmt"
	"net"
	"testing"

	_ "github.com/jackc/pgx/v5/stdlib"

	"github.com/postbag/postbag/internal/pgtest"
	"github.com/postbag/postbag/jms"
	"github.com/postbag/postbag/mdb"
	"github.com/postbag/postbag/mdb/sqltx"
)

func (k kitchen) startDatabase() *sql.DB {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	k.check(err)
	k.check(listener.Close())
	db, err := sql.Open("pgx", pgtest.DSN(pgtest.Start(k.T, listener.Addr().String()).Address))
	k.check(err)
	k.Cleanup(func() { db.Close() })
	_, err = db.ExecContext(k.Context(), `CREATE TABLE bookings (id text, total int)`)
	k.check(err)
	return db
}

func TestSQL(t *testing.T) {
	db := kitchen{T: t}.startDatabase()
	k, container, ctx := newKitchen(t)

	store, err := sqltx.Open(ctx, db, sqltx.Config{})
	k.check(err)

	err = store.Handle(container, mdb.ActivationSpec{Destination: orders},
		sqltx.JSON(func(ctx context.Context, tx *sql.Tx, d *mdb.Delivery, order Order) error {
			if _, err := tx.ExecContext(ctx, `INSERT INTO bookings VALUES ($1, $2)`, order.ID, order.Total); err != nil {
				return err
			}
			_, err := d.Producer.Send(ctx, invoices, jms.NewTextMessage(fmt.Sprint("pay ", order.Total)))
			return err
		}))

	k.check(err)
	k.broker.Run(container)
	k.broker.Send(orders, jms.NewTextMessage(`{"id": "A-1", "total": 21}`))
	k.expect(k.broker.Receive(invoices), "pay 21")
	var booked int
	k.check(db.QueryRowContext(ctx, `SELECT sum(total) FROM bookings`).Scan(&booked))
	if booked != 21 {
		t.Errorf("%d is booked", booked)
	}
}
