//go:build postgres

package integration

import (
	"bytes"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/postbag/postbag/adapter"
	"github.com/postbag/postbag/jms"
)

func leasing(addresses, dir string) adapter.Config {
	return adapter.Config{DataDir: dir, HA: adapter.HAConfig{Mode: adapter.DatabaseLease, DSN: dsn(addresses), Lease: 2 * time.Second}}
}

func TestC2_TheLeaseWorksBehindPgBouncerInTransactionMode(t *testing.T) {
	t.Parallel()
	g := newGroup(t, 2, leasing(newDatabase(t).pooler().Address, newStore(t)))
	g.takesOver((*rig).stop)
}

func TestC2_TheLeaseGoesToThePrimaryWhicheverHostComesFirst(t *testing.T) {
	t.Parallel()
	primary := newDatabase(t)
	standby, dir := primary.standby(), newStore(t)
	r := newRig(t, inProcess, leasing(standby.Address+","+primary.Address, dir))
	r.send(orders, "a")
	equal(t, "the running leases", primary.Column("SELECT broker FROM postbag_lease WHERE expires > now()"), []string{"postbag"})
	fails(t, refusal(t, leasing(standby.Address, dir)), jms.ErrUnavailable, "ha.dsn", "read only")
}

func TestS3_ADatabaseLeaseGoesOnlyToTheGroupsStore(t *testing.T) {
	t.Parallel()
	d := newDatabase(t)
	config := leasing(d.Address, filepath.Join(t.TempDir(), "real"))
	empty, another := leasing(d.Address, t.TempDir()), leasing(d.Address, newStore(t))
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
	r, stale := newRig(t, inProcess, leasing(d.Address, newStore(t))), leasing(d.Address, t.TempDir())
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
	r := newRig(t, inProcess, leasing(d.Address, newStore(t)))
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
