//go:build postgres

package integration

import (
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/postbag/postbag/adapter"
	"github.com/postbag/postbag/jms"
)

const databasePassword = "pass-word"

// database is a real PostgreSQL on loopback.
type database struct {
	t       *testing.T
	address string
	// dir is where its programs run.
	dir string
}

func newDatabase(t *testing.T) *database {
	d := placeForDatabase(t)
	d.prepareWith("initdb", "-D", "data", "-U", "postbag", "--auth=trust", "--no-sync")
	d.servePostgres()
	return d
}

func placeForDatabase(t *testing.T) *database {
	dir := must(os.MkdirTemp("", "postgres"))(t)
	t.Cleanup(func() { ok(t, os.RemoveAll(dir)) })
	return &database{t, freeAddress(), dir}
}

func (d *database) command(program string, args ...string) *exec.Cmd {
	// Debian keeps the servers' programs off the PATH.
	found, _ := filepath.Glob("/usr/lib/postgresql/*/bin/" + program)
	if len(found) == 0 {
		found, _ = filepath.Glob("/usr/sbin/" + program)
	}
	if len(found) > 0 {
		program = slices.Max(found)
	}
	cmd := exec.Command(program, args...)
	cmd.Dir, cmd.SysProcAttr = d.dir, &syscall.SysProcAttr{}
	if os.Geteuid() == 0 { // they refuse to run as root
		const nobody = 65534
		ok(d.t, os.Chown(d.dir, nobody, nobody))
		cmd.SysProcAttr.Credential = &syscall.Credential{Uid: nobody, Gid: nobody}
	}
	return cmd
}

func (d *database) prepareWith(program string, args ...string) {
	output, err := d.command(program, args...).CombinedOutput()
	if err != nil {
		d.t.Fatalf("%s: %v\n%s", program, err, output)
	}
}

func (d *database) port() string { return d.address[strings.LastIndex(d.address, ":")+1:] }

func (d *database) servePostgres() {
	d.serve("postgres", "-D", "data", "-h", "127.0.0.1", "-p", d.port(), "-k", "")
}

func (d *database) serve(program string, args ...string) {
	t, server := d.t, d.command(program, args...)
	ok(t, server.Start())
	t.Cleanup(func() { _ = errors.Join(server.Process.Signal(syscall.SIGQUIT), server.Wait()) }) // it is meant to end
	eventually(t, program+" is up", func() bool {
		conn, err := pgx.Connect(t.Context(), dsn(d.address))
		return err == nil && conn.Close(t.Context()) == nil
	})
}

func dsn(address string) string {
	return "postgres://postbag:" + databasePassword + "@" + address + "/postgres?sslmode=disable"
}

func (d *database) column(query string) []string {
	conn := must(pgx.Connect(d.t.Context(), dsn(d.address)))(d.t)
	defer conn.Close(d.t.Context())
	return must(pgx.CollectRows(must(conn.Query(d.t.Context(), query))(d.t), pgx.RowTo[string]))(d.t)
}

// pair gives each node its own way to the database.
func (d *database) pair(lease time.Duration, config adapter.Config) (g *rig, ways map[*rig]*proxy) {
	proxies := []*proxy{newProxy(d.t), newProxy(d.t)}
	g = sharedStore(d.t, config, func(i int, c *adapter.Config) {
		proxies[i].SetTarget(d.address)
		c.Listen = freeAddress()
		c.HA.Mode, c.HA.DSN, c.HA.Lease = adapter.DatabaseLease, dsn(proxies[i].Address()), lease
	})
	return g, map[*rig]*proxy{g.nodes[0]: proxies[0], g.nodes[1]: proxies[1]}
}

func (p *proxy) cutOff() {
	p.SetTarget("")
	p.LoseRequests()
}

func TestC2_TheLeaseNamesTheMasterAndTheMessagesStayInTheDirectory(t *testing.T) {
	t.Parallel()
	d := newDatabase(t)
	g, _ := d.pair(2*time.Second, adapter.Config{})
	for _, end := range []func(*rig){(*rig).kill, (*rig).stop} {
		g.standbys()[0].awaitStandby("holds the lease")
		g.takesOver(end)
		equal(t, "the row", d.column("SELECT broker || ' ' || node FROM postbag_lease WHERE expires > now()"), []string{"postbag " + g.master().config.HA.Node})
	}
	equal(t, "the tables", d.column("SELECT tablename::text FROM pg_tables WHERE schemaname = 'public'"), []string{"postbag_lease"})
	g.invoicesThroughFailovers(2)
}

func TestC2_NodesOutlastTheLossOfTheDatabaseAndOfItsTable(t *testing.T) {
	t.Parallel()
	d := newDatabase(t)
	g, ways := d.pair(2*time.Second, adapter.Config{})
	g.send(orders, "before")
	for _, way := range ways {
		way.SetTarget("")
		way.Cut()
	}
	for node := range ways {
		node.awaitStandby("ask the database")
	}
	d.column("DROP TABLE postbag_lease")
	for _, way := range ways {
		way.SetTarget(d.address)
	}
	equal(t, "the orders", g.drain(orders), []string{"before"})
}

func TestC2_ACleanStopGivesTheLeaseBack(t *testing.T) {
	t.Parallel()
	g, _ := newDatabase(t).pair(time.Hour, adapter.Config{})
	g.takesOver((*rig).stop)
}

func TestC2_AMasterThatCannotRenewStopsBeforeItsLeaseEnds(t *testing.T) {
	t.Parallel()
	d := newDatabase(t)
	g, ways := d.pair(10*time.Second, adapter.Config{})
	old := g.master()
	p := old.session(jms.AutoAcknowledge).CreateProducer()
	ways[old].cutOff()
	eventually(t, "the master stops serving", func() bool {
		return errorOf(p.Send(g.within(500*time.Millisecond), backlog, jms.NewTextMessage("m"))) != nil && !old.status().Ready
	})
	equal(t, "the lease at that moment", d.column("SELECT node FROM postbag_lease WHERE expires > now()"), []string{old.config.HA.Node})
	old.awaitLog("the lease could not be renewed")
	g.send(orders, "with the other node")
	ways[old].SetTarget(d.address)
	ways[old].Cut()
	old.awaitStandby("holds the lease")
	if strings.Contains(old.log.String(), databasePassword) {
		t.Error("the password is in the log")
	}
}

func TestC2_AFrozenMasterDelaysTheTakeoverUntilItIsKilled(t *testing.T) {
	t.Parallel()
	g, _ := newDatabase(t).pair(2*time.Second, adapter.Config{})
	g.takesOver(func(master *rig) {
		standby := g.standbys()[0]
		wake := master.freezeNode()
		standby.awaitStandby("has the lease, but another node holds the lock")
		master.kill()
		wake()
	})
}

func TestC2_ABadDatabaseOrADirectoryThatIsNotSharedFailsTheStart(t *testing.T) {
	t.Parallel()
	g, _ := newDatabase(t).pair(2*time.Second, adapter.Config{})
	config := g.master().config
	config.DataDir, config.HA.Node = newStore(t), "n3"
	fails(t, errorOf(adapter.Start(g.ctx, config)), jms.ErrInvalidArgument, "uses another directory")
	for _, node := range g.nodes {
		node.stop()
	}
	config.DataDir = g.nodes[0].config.DataDir
	ok(t, os.Rename(config.DataDir, config.DataDir+"-unmounted"))
	fails(t, errorOf(adapter.Start(g.ctx, config)), jms.ErrInvalidArgument, "is the shared volume mounted")
	config.HA.DSN = dsn(freeAddress())
	err := errorOf(adapter.Start(g.ctx, config))
	fails(t, err, jms.ErrUnavailable, "ha.dsn")
	if strings.Contains(err.Error(), databasePassword) {
		t.Errorf("the password is in %v", err)
	}
}
