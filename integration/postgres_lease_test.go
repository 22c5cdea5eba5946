//go:build postgres

package integration

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/postbag/postbag/adapter"
	"github.com/postbag/postbag/jms"
)

// standby returns a read-only server that follows the database.
func (d *database) standby() *database {
	standby := placeForDatabase(d.t)
	standby.prepareWith("pg_basebackup", "-D", "data", "-d", dsn(d.address), "--write-recovery-conf", "--checkpoint=fast", "--no-sync")
	standby.servePostgres()
	return standby
}

// pooler returns a PgBouncer whose clients take turns on one connection to the database.
func (d *database) pooler() *database {
	pooler := placeForDatabase(d.t)
	settings := fmt.Sprintf(`[databases]
postgres = host=127.0.0.1 port=%s user=postbag
[pgbouncer]
listen_addr = 127.0.0.1
listen_port = %s
unix_socket_dir =
auth_type = any
pool_mode = transaction
default_pool_size = 1
max_prepared_statements = 0
`, d.port(), pooler.port())
	version := string(must(pooler.command("pgbouncer", "--version").Output())(d.t))
	if version < "PgBouncer 1.21" { // it has no such setting, and no prepared statements
		settings = strings.ReplaceAll(settings, "max_prepared_statements = 0\n", "")
	}
	ok(d.t, os.WriteFile(filepath.Join(pooler.dir, "pgbouncer.ini"), []byte(settings), 0o644))
	pooler.serve("pgbouncer", "pgbouncer.ini")
	return pooler
}

func leasing(addresses, dir string) adapter.Config {
	return adapter.Config{DataDir: dir, HA: adapter.HAConfig{Mode: adapter.DatabaseLease, DSN: dsn(addresses), Lease: 2 * time.Second}}
}

func TestC2_TheLeaseWorksBehindPgBouncerInTransactionMode(t *testing.T) {
	t.Parallel()
	g := newGroup(t, 2, leasing(newDatabase(t).pooler().address, newStore(t)))
	g.takesOver((*rig).stop)
}

func TestC2_TheLeaseGoesToThePrimaryWhicheverHostComesFirst(t *testing.T) {
	t.Parallel()
	primary := newDatabase(t)
	standby, dir := primary.standby(), newStore(t)
	r := newRig(t, inProcess, leasing(standby.address+","+primary.address, dir))
	r.send(orders, "a")
	equal(t, "the running leases", primary.column("SELECT broker FROM postbag_lease WHERE expires > now()"), []string{"postbag"})
	fails(t, refusal(t, leasing(standby.address, dir)), jms.ErrUnavailable, "ha.dsn", "read only")
}

func TestS3_ADatabaseLeaseGoesOnlyToTheGroupsStore(t *testing.T) {
	t.Parallel()
	d := newDatabase(t)
	config := leasing(d.address, filepath.Join(t.TempDir(), "real"))
	empty, another := leasing(d.address, t.TempDir()), leasing(d.address, newStore(t))
	refusesOthers := func() {
		fails(t, refusal(t, empty), jms.ErrInvalidArgument, "postbag init")
		fails(t, refusal(t, another), jms.ErrInvalidArgument, "uses another directory", config.DataDir, "postbag init")
		fails(t, adapter.Init(t.Context(), empty), jms.ErrInvalidArgument, "has a store already", config.DataDir)
		equal(t, "the files of the empty directory", filesIn(t, empty.DataDir), nil)
	}
	ok(t, adapter.Init(t.Context(), config))
	refusesOthers()
	r := newRig(t, inProcess, config)
	r.send(orders, "kept")
	r.stop()
	refusesOthers()

	// The path is not what counts: another machine may mount the volume elsewhere.
	r.config.DataDir += "-moved"
	ok(t, os.Rename(config.DataDir, r.config.DataDir))
	r.start()
	equal(t, "the orders", r.drain(orders), []string{"kept"})
}

func TestS3_ADatabaseLeaseIsRefusedToAnOldCopyOfTheStore(t *testing.T) {
	t.Parallel()
	d := newDatabase(t)
	r, stale := newRig(t, inProcess, leasing(d.address, newStore(t))), leasing(d.address, t.TempDir())
	r.stop()
	ok(t, os.CopyFS(stale.DataDir, os.DirFS(r.config.DataDir)))
	r.start()
	r.send(orders, "kept")
	r.stop()
	fails(t, refusal(t, stale), jms.ErrInvalidArgument, "an old copy")
	r.start()
	equal(t, "the orders", r.drain(orders), []string{"kept"})
}

func TestS3_ADatabaseLeasePassesToARestoredStore(t *testing.T) {
	t.Parallel()
	d := newDatabase(t)
	r := newRig(t, inProcess, leasing(d.address, newStore(t)))
	r.send(orders, "kept")
	file, old := r.backUp(), r.config
	r.config.DataDir = old.DataDir + "-restored"
	ok(t, adapter.Restore(r.ctx, bytes.NewReader(file), r.config.DataDir))
	r.stop()
	r.start()
	r.restart()
	equal(t, "the orders", r.drain(orders), []string{"kept"})
	r.stop()
	fails(t, refusal(t, old), jms.ErrInvalidArgument, "uses another directory")
}
