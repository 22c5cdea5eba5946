//go:build postgres

package integration

import (
	"bytes"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/postbag/postbag/adapter"
	"github.com/postbag/postbag/internal/pgtest"
	"github.com/postbag/postbag/internal/storeschema"
	"github.com/postbag/postbag/internal/wire"
	"github.com/postbag/postbag/jms"
)

func withDatabase(dsn string) adapter.Config {
	return adapter.Config{HA: adapter.HAConfig{Mode: adapter.Database, DSN: dsn, Lease: time.Hour}}
}

func TestS3_ANodeCreatesNoStoreInADatabase(t *testing.T) {
	t.Parallel()
	d := newDatabase(t)
	config := withDatabase(dsn(d.Address))
	fails(t, refusal(t, config), jms.ErrInvalidArgument, "no store", "postbag init")
	equal(t, "the tables", d.Value("SELECT count(*) FROM pg_tables WHERE schemaname = 'public'"), "0")

	var inits errgroup.Group
	for range 4 {
		inits.Go(func() error { return adapter.Init(t.Context(), config) })
	}
	ok(t, inits.Wait())
	r := newRig(t, inProcess, config)
	r.send(orders, "kept")
	ok(t, adapter.Init(t.Context(), config))
	r.restart()
	equal(t, "the orders", r.drain(orders), []string{"kept"})

	misspelt := config
	misspelt.Name = "postbog"
	fails(t, refusal(t, misspelt), jms.ErrInvalidArgument, `no store of broker "postbog"`)
	d.Column("UPDATE postbag_store_version SET version = 99")
	fails(t, refusal(t, config), jms.ErrInvalidArgument, "version 99")
	fails(t, adapter.Init(t.Context(), config), jms.ErrInvalidArgument, "version 99")
	err := refusal(t, withDatabase(dsn(freeAddress())))
	fails(t, err, jms.ErrUnavailable, "ha.dsn")
	if strings.Contains(err.Error(), pgtest.Password) {
		t.Errorf("the password is in %v", err)
	}
}

func TestS3_ANodeDoesNotServeAnotherDatabasesStore(t *testing.T) {
	t.Parallel()
	first, second := newDatabase(t), newDatabase(t)
	ok(t, adapter.Init(t.Context(), withDatabase(dsn(second.Address))))
	r := newRig(t, ownProcess, inDatabase(t, dsn(first.Address+","+second.Address), shortLease, adapter.Config{}))
	first.Stop()
	r.awaitStandby("not the one that this node started with")
	equal(t, "the other store's queues", second.Value("SELECT count(*) FROM postbag_queues"), "0")
}

func TestC11_ABackupMovesIntoADatabaseAndOut(t *testing.T) {
	t.Parallel()
	d := newDatabase(t)
	source := newRig(t, inProcess, adapter.Config{})
	source.send(orders, "failed", "plain")
	session, consumer := source.consumer(jms.Transacted, orders)
	source.failTimes(session, consumer, "failed", 1, 2)
	session.Close()
	for _, name := range []string{"first", "second"} {
		ok(t, source.subscribe(source.operator(), name).Close())
	}
	source.send(news, "shared")
	file, config := source.backUp(), withDatabase(dsn(d.Address))
	restore := func(file []byte) error { return adapter.RestoreInto(t.Context(), bytes.NewReader(file), config) }

	fails(t, restore(file[:len(file)-1]), jms.ErrInvalidArgument, "damaged")
	fails(t, refusal(t, config), jms.ErrInvalidArgument, "no store")
	ok(t, adapter.Init(t.Context(), config))
	ok(t, restore(file))
	fails(t, restore(file), jms.ErrInUse, "postbag_delete_store")
	r := newRig(t, inProcess, config)
	copied := adapter.Config{DataDir: t.TempDir()}
	ok(t, adapter.RestoreInto(t.Context(), bytes.NewReader(r.backUp()), copied))
	for _, restored := range []*rig{r, newRig(t, inProcess, copied)} {
		_, consumer := restored.consumer(jms.AutoAcknowledge, orders)
		restored.expect(consumer, 3, "failed")
		restored.expect(consumer, 1, "plain")
		restored.expect(restored.subscribe(restored.operator(), "second"), 1, "shared")
	}

	const deleteUnlessInUse = "DO $$ BEGIN PERFORM postbag_delete_store('postbag'); EXCEPTION WHEN object_in_use THEN END $$; SELECT count(*) FROM postbag_store"
	equal(t, "the stores while one is served", d.Value(deleteUnlessInUse), "1")
	r.stop()
	d.Await(deleteUnlessInUse, "0")
	equal(t, "the bodies", d.Value("SELECT count(*) FROM postbag_store_body"), "0")
	ok(t, restore(file))
}

func TestTheDocumentedRightsInTheDatabaseAreEnough(t *testing.T) {
	t.Parallel()
	d := newDatabase(t)
	grants := regexp.MustCompile(`(?m)^GRANT .*`).FindAllString(string(must(os.ReadFile("../docs/database.md"))(t)), -1)
	d.Column("CREATE ROLE broker_role LOGIN; CREATE ROLE operator_role;" + storeschema.SQL() + strings.Join(grants, "\n"))
	limited := strings.Replace(dsn(d.Address), "//postbag:", "//broker_role:", 1)
	config := withDatabase(limited)
	config.HA.Lease = shortLease
	source := newRig(t, inProcess, adapter.Config{})
	source.send(backlog, "restored")
	ok(t, adapter.Init(t.Context(), config))
	ok(t, adapter.RestoreInto(t.Context(), bytes.NewReader(source.backUp()), config))

	g := newGroup(t, 2, config)
	g.takesOver((*rig).kill)
	ok(t, g.command(&wire.DeleteQueue{Name: string(backlog)}))
	d.Await("SELECT count(*) FROM postbag_store_body", "0")
	g.backUp()
	equal(t, "what an operator sees", d.Value("SET ROLE operator_role; SELECT count(*) FROM postbag_queues WHERE name = 'orders'"), "1")
	if strings.Contains(d.Log(), "permission denied") {
		t.Error("the broker was denied a right")
	}
}

func TestTheDatabaseIsReachedOverTLS(t *testing.T) {
	t.Parallel()
	d := newDatabase(t)
	// The database and its driver read no byte-order mark.
	plainCopy := func(from, name string) string {
		to := filepath.Join(d.Dir, "data", name)
		ok(t, os.WriteFile(to, bytes.TrimPrefix(must(os.ReadFile(from))(t), []byte("\ufeff")), 0o600))
		d.Own(to)
		return to
	}
	files := selfSigned(t)
	authority, stranger := plainCopy(files.Cert, "server.crt"), plainCopy(selfSigned(t).CA, "stranger.crt")
	plainCopy(files.Key, "server.key")
	d.Set("ssl", "on")
	trusting := func(authority string) string {
		return strings.Replace(dsn(d.Address), "sslmode=disable", "sslmode=verify-full&sslrootcert="+url.QueryEscape(authority), 1)
	}
	r := newRig(t, inProcess, inDatabase(t, trusting(authority), time.Hour, adapter.Config{}))
	r.send(orders, "a")
	equal(t, "whether its connections are encrypted", d.Value("SELECT DISTINCT ssl FROM pg_stat_ssl JOIN pg_stat_activity USING (pid) WHERE application_name = 'postbag'"), "t")
	fails(t, refusal(t, withDatabase(trusting(stranger))), jms.ErrUnavailable, "certificate")
	fails(t, refusal(t, withDatabase(trusting("no-such-ca.pem"))), jms.ErrInvalidArgument, "ha.dsn", "no-such-ca.pem")
	fails(t, refusal(t, withDatabase(trusting(files.CA))), jms.ErrInvalidArgument, "ha.dsn", "byte-order mark")
}
