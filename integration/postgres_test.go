//go:build postgres

package integration

import (
	"os"
	"strings"
	"testing"
	"time"

	"github.com/postbag/postbag/adapter"
	"github.com/postbag/postbag/internal/pgtest"
	"github.com/postbag/postbag/jms"
)

// database is a real PostgreSQL on loopback.
type database struct {
	*pgtest.Server
	t *testing.T
}

func newDatabase(t *testing.T, settings ...string) *database {
	return &database{pgtest.Start(t, freeAddress(), settings...), t}
}

func (d *database) standby() *database { return &database{d.Standby(freeAddress()), d.t} }
func (d *database) pooler() *database  { return &database{d.Pooler(freeAddress(), 1), d.t} }

func dsn(addresses string) string { return pgtest.DSN(addresses) }

// pair gives each node its own way to the database.
func (d *database) pair(lease time.Duration, config adapter.Config) (g *rig, ways map[*rig]*proxy) {
	proxies := []*proxy{newProxy(d.t), newProxy(d.t)}
	g = sharedStore(d.t, config, func(i int, c *adapter.Config) {
		proxies[i].SetTarget(d.Address)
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
		equal(t, "the row", d.Column("SELECT broker || ' ' || node FROM postbag_lease WHERE expires > now()"), []string{"postbag " + g.master().config.HA.Node})
	}
	equal(t, "the tables", d.Column("SELECT tablename::text FROM pg_tables WHERE schemaname = 'public'"), []string{"postbag_lease"})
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
	d.Column("DROP TABLE postbag_lease")
	for _, way := range ways {
		way.SetTarget(d.Address)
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
	equal(t, "the lease at that moment", d.Column("SELECT node FROM postbag_lease WHERE expires > now()"), []string{old.config.HA.Node})
	old.awaitLog("the lease could not be renewed")
	g.send(orders, "with the other node")
	ways[old].SetTarget(d.Address)
	ways[old].Cut()
	old.awaitStandby("holds the lease")
	if strings.Contains(old.log.String(), pgtest.Password) {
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
	if strings.Contains(err.Error(), pgtest.Password) {
		t.Errorf("the password is in %v", err)
	}
}
