//go:build postgres

package shop

import (
	"context"
	"database/sql"
	"errors"
	"net"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	_ "github.com/jackc/pgx/v5/stdlib"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/sdk/trace/tracetest"

	"github.com/postbag/postbag/dmq"
	"github.com/postbag/postbag/internal/pgtest"
	"github.com/postbag/postbag/jms"
	"github.com/postbag/postbag/jms/jmstest"
	"github.com/postbag/postbag/mdb"
)

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func startDatabase(t *testing.T) (*pgtest.Server, *sql.DB) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	check(t, err)
	check(t, listener.Close())
	server := pgtest.Start(t, listener.Addr().String())
	db, err := sql.Open("pgx", pgtest.DSN(server.Address))
	check(t, err)
	t.Cleanup(func() { db.Close() })
	return server, db
}

func TestADayInTheShop(t *testing.T) {
	server, db := startDatabase(t)
	broker := jmstest.Start(t)
	spans := tracetest.NewSpanRecorder()
	var calledBefore atomic.Bool
	shop := &Shop{
		DB: db, Session: broker.Session(jms.AutoAcknowledge), Prices: map[string]int{"teapot": 24},
		Tracing: sdktrace.NewTracerProvider(sdktrace.WithSpanProcessor(spans)),
		Charge: func(_ context.Context, order Order) error {
			if order.ID == "bob" {
				return errors.New("the card was declined")
			}
			if !calledBefore.Swap(true) {
				return ErrBusy
			}
			return nil
		},
	}
	container := new(mdb.Container)
	check(t, shop.Register(t.Context(), container))
	broker.Run(container)

	post := func(body string, want int) {
		t.Helper()
		response := httptest.NewRecorder()
		shop.ServeHTTP(response, httptest.NewRequest(http.MethodPost, "/orders", strings.NewReader(body)))
		if response.Code != want {
			t.Fatalf("POST %s: %d %s", body, response.Code, response.Body)
		}
	}
	history := func(want ...string) {
		t.Helper()
		broker.WaitIdle()
		if got := server.Column(`SELECT order_id || ' ' || event FROM history ORDER BY position`); !slices.Equal(got, want) {
			t.Fatalf("the history is %q, want %q", got, want)
		}
	}

	// Ann's payment waits for 30 seconds. Its retry, her key and her reminder all outlast the restart.
	post(`{"id": "ann", "item": "teapot"}`, http.StatusAccepted)
	history("ann shop.placed")
	broker.Restart()
	post(`{"id": "ann", "item": "teapot"}`, http.StatusAccepted)
	broker.Advance(30 * time.Second)
	history("ann shop.placed", "ann shop.paid")

	var traced []string
	for _, span := range spans.Ended() {
		if span.SpanContext().TraceID() == spans.Started()[0].SpanContext().TraceID() {
			traced = append(traced, span.Name())
		}
	}
	slices.Sort(traced)
	if want := []string{"POST /orders", "process orders", "process payments", "process payments", "process quotes"}; !slices.Equal(traced, want) {
		t.Errorf("the order's trace has %q, want %q", traced, want)
	}

	// Bob's payment fails ten times, a minute apart. Only he is reminded.
	post(`{"id": "bob", "item": "teapot"}`, http.StatusAccepted)
	if dead := broker.WaitDead(dmq.Filter{Origin: payments}); dead.Deliveries != 10 || dead.Detail != "the card was declined" {
		t.Errorf("the payment died after %d deliveries: %s", dead.Deliveries, dead.Detail)
	}
	history("ann shop.placed", "ann shop.paid", "bob shop.placed")
	broker.Advance(24 * time.Hour)
	history("ann shop.placed", "ann shop.paid", "bob shop.placed", "bob shop.reminded")

	post(`a teapot, please`, http.StatusBadRequest)
	post(`{"id": "cat", "item": "unicorn"}`, http.StatusAccepted)
	if dead := broker.WaitDead(dmq.Filter{Origin: orders}); dead.Detail != "there is no price for unicorn" {
		t.Errorf("an order died: %s", dead.Detail)
	}
	if got, want := server.Column(`SELECT concat_ws(' ', id, total, paid) FROM orders ORDER BY id`), []string{"ann 24 t", "bob 24 f"}; !slices.Equal(got, want) {
		t.Errorf("the orders are %q, want %q", got, want)
	}
}
