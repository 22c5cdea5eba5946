package integration

import (
	"context"
	"crypto/rand"
	"flag"
	"strings"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/postbag/postbag/adapter"
)

var databaseDSN = flag.String("database", "", "a PostgreSQL URL without parameters: brokers that name no store of their own then use that database")

// onDatabase gives a broker a store in a schema of its own. The lease is long, so that a busy machine does not end it.
func onDatabase(t testing.TB, config adapter.Config) adapter.Config {
	schema := "test_" + strings.ToLower(rand.Text())
	config.HA = adapter.HAConfig{Mode: adapter.Database, DSN: *databaseDSN + "?search_path=" + schema, Lease: time.Minute}
	execSQL(t, config.HA.DSN, "CREATE SCHEMA "+schema)
	t.Cleanup(func() { execSQL(t, config.HA.DSN, "DROP SCHEMA "+schema+" CASCADE") })
	ok(t, adapter.Init(context.Background(), config))
	return config
}

// endLease spares the test the wait for a killed master's lease.
func (r *rig) endLease() {
	if *databaseDSN != "" && strings.HasPrefix(r.config.HA.DSN, *databaseDSN+"?search_path=") {
		execSQL(r, r.config.HA.DSN, "UPDATE postbag_store_lease SET expires = now()")
	}
}

func execSQL(t testing.TB, dsn, sql string) {
	t.Helper()
	conn := must(pgx.Connect(context.Background(), dsn))(t)
	defer conn.Close(context.Background())
	must(conn.Exec(context.Background(), sql))(t)
}
