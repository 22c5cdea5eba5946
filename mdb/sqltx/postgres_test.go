//go:build postgres

package sqltx_test

import (
	"context"
	"database/sql"
	"net"
	"slices"
	"testing"
	"time"

	_ "github.com/jackc/pgx/v5/stdlib"

	"github.com/postbag/postbag/internal/pgtest"
	"github.com/postbag/postbag/jms"
	"github.com/postbag/postbag/jms/jmstest"
	"github.com/postbag/postbag/mdb"
	"github.com/postbag/postbag/mdb/sqltx"
)

func startDatabase(t *testing.T) *pgtest.Server {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	check(err)
	check(listener.Close())
	return pgtest.Start(t, listener.Addr().String())
}

// The examples have no Output, which would make them run where there is no PostgreSQL.
func TestTheExamplesBookTheirOrders(t *testing.T) {
	server := startDatabase(t)
	t.Setenv("DATABASE_URL", pgtest.DSN(server.Address))
	server.Column(`CREATE TABLE bookings (item text)`)
	ExampleStore_HandleBatch()
	ExampleJSON()
	if got, want := server.Column(`SELECT item FROM bookings ORDER BY item`), []string{"cup", "kettle", "saucer", "teapot"}; !slices.Equal(got, want) {
		t.Fatalf("the bookings are %q, want %q", got, want)
	}
}

func TestWaitIdleWaitsForARelayThatIsRunByHand(t *testing.T) {
	t.Parallel()
	db, err := sql.Open("pgx", pgtest.DSN(startDatabase(t).Address))
	check(err)
	defer db.Close()
	store, err := sqltx.Open(t.Context(), db, sqltx.Config{PollInterval: time.Hour})
	check(err)
	broker := jmstest.Start(t)
	handled := make(chan bool, 3)
	container := new(mdb.Container)
	container.HandleFunc(mdb.ActivationSpec{Destination: jms.Queue("orders")}, func(context.Context, *mdb.Delivery) error {
		handled <- true
		return nil
	})
	broker.Run(container)
	send := func() {
		tx, err := db.BeginTx(t.Context(), nil)
		check(err)
		check(store.Send(t.Context(), tx, func(p *jms.Producer) error {
			_, err := p.Send(t.Context(), jms.Queue("orders"), new(jms.Message))
			return err
		}))
		check(tx.Commit())
	}

	send()
	ctx, stop := context.WithCancel(t.Context())
	ended := make(chan error)
	go func() { ended <- store.Relay(ctx, broker.ConnectionFactory(), "markers") }()
	<-handled
	for want := 1; want <= cap(handled); want++ {
		send()
		broker.WaitIdle()
		if len(handled) != want {
			t.Fatalf("idle with %d handled, want %d", len(handled), want)
		}
	}
	stop()
	check(<-ended)
}
