//go:build postgres

package integration

import (
	"context"
	"errors"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/postbag/postbag/adapter"
	"github.com/postbag/postbag/dmq"
	"github.com/postbag/postbag/internal/pgtest"
	"github.com/postbag/postbag/jms"
	"github.com/postbag/postbag/mdb"
)

const shortLease = 2 * time.Second

// inDatabase returns a configuration whose store exists.
func inDatabase(t testing.TB, dsn string, lease time.Duration, config adapter.Config) adapter.Config {
	config.HA = adapter.HAConfig{Mode: adapter.Database, DSN: dsn, Lease: lease}
	ok(t, adapter.Init(t.Context(), config))
	return config
}

// group gives each node its own way to the database.
func (d *database) group(count int, lease time.Duration, config adapter.Config) (g *rig, ways map[*rig]*proxy) {
	var proxies []*proxy
	g = newGroup(d.t, count, inDatabase(d.t, dsn(d.Address), lease, config), func(i int, c *adapter.Config) {
		proxies = append(proxies, newProxy(d.t))
		proxies[i].SetTarget(d.Address)
		c.Listen, c.HA.DSN = freeAddress(), dsn(proxies[i].Address())
	})
	ways = map[*rig]*proxy{}
	for i, node := range g.nodes {
		ways[node] = proxies[i]
	}
	return g, ways
}

func TestC9_AnyNumberOfNodesStandByOnTheDatabaseAndUseNoDirectory(t *testing.T) {
	t.Parallel()
	g, _ := newDatabase(t).group(3, shortLease, adapter.Config{})
	for _, end := range []func(*rig){(*rig).kill, (*rig).stop} {
		standby := g.standbys()[0]
		standby.awaitStandby("holds the lease")
		eventually(t, "the standby names the master", func() bool { return standby.status().Master == g.master().config.HA.Node })
		g.takesOver(end)
	}
	g.invoicesThroughFailovers(2)
	for _, node := range g.nodes {
		equal(t, "the data directory", filesIn(t, node.config.DataDir), nil)
	}
}

func TestC9_ACleanStopGivesTheLeaseBackAndNodesMayShareAnAddress(t *testing.T) {
	t.Parallel()
	config := inDatabase(t, dsn(newDatabase(t).Address), time.Hour, adapter.Config{Listen: freeAddress()})
	first := newRig(t, ownProcess, config)
	second := newRig(t, ownProcess, config)
	p := first.sessionOf(&jms.ConnectionFactory{URL: first.url}, jms.AutoAcknowledge).CreateProducer()
	first.sendWith(p, orders, "before")
	first.stop()
	first.sendWith(p, orders, "after")
	equal(t, "the orders", second.drain(orders), []string{"before", "after"})
}

func TestC9_AFrozenOrCutOffMasterDoesNotDelayTheTakeover(t *testing.T) {
	t.Parallel()
	d := newDatabase(t)
	g, ways := d.group(2, shortLease, adapter.Config{})
	for name, isolate := range map[string]func(*rig) (mend func()){
		"frozen":  (*rig).freezeNode,
		"cut off": func(node *rig) func() { return ways[node].Silence() },
	} {
		old := g.master()
		g.send(orders, "before")
		mend := isolate(old)
		g.send(orders, "after")
		// A signal takes a moment, in which the old master may have confirmed that send.
		eventually(t, "another node takes over", func() bool { return g.master() != old })
		mend()
		old.awaitStandby("holds the lease")
		equal(t, "the orders after a master was "+name, g.drain(orders), []string{"before", "after"})
		if strings.Contains(old.log.String(), pgtest.Password) {
			t.Error("the password is in the log")
		}
	}
}

func TestC10_AShortOutageOfTheDatabaseEndsNoDelivery(t *testing.T) {
	t.Parallel()
	d := newDatabase(t)
	r := newRig(t, overTCP, inDatabase(t, dsn(d.Address), time.Hour, adapter.Config{}))
	r.send(orders, "held")
	session, consumer := r.consumer(jms.Transacted, orders)
	r.expect(consumer, 1, "held")
	for _, end := range []func(){d.Stop, d.Kill} {
		end()
		sent := background(func() error { return r.trySend(r.producer(), invoices) })
		eventually(t, "the node is not ready", func() bool { return strings.Contains(r.status().Problem, "the database is unavailable") })
		d.Start()
		ok(t, await(t, sent, "the send"))
	}
	ok(t, session.Commit(r.ctx))
	equal(t, "the depths", []int{r.info(orders).Depth, r.info(invoices).Depth}, []int{0, 2})
}

func TestC10_LongOutagesOfTheDatabaseAreChargedToNoMessage(t *testing.T) {
	t.Parallel()
	const outages = 3
	d := newDatabase(t)
	g, _ := d.group(2, shortLease, adapter.Config{MaxDeliveryNum: 1})
	g.send(orders, "good")
	running, outlasted := make(chan struct{}, 100), make(chan struct{})
	g.handle(mdb.ActivationSpec{Destination: orders}, func(ctx context.Context, delivery *mdb.Delivery) error {
		running <- struct{}{}
		select {
		case <-outlasted:
			return forward(ctx, delivery)
		case <-ctx.Done():
			return ctx.Err()
		}
	})
	for range outages {
		await(t, running, "the handler")
		d.Stop()
		sent := background(func() error { return g.trySend(g.producer(), backlog) })
		for _, node := range g.nodes {
			node.awaitStandby("the database is unavailable")
		}
		d.Start()
		ok(t, await(t, sent, "the send"))
	}
	close(outlasted)
	g.awaitDepth(orders, 0)
	equal(t, "the dead", len(g.dead(dmq.Filter{})), 0)
	equal(t, "the invoices", g.drain(invoices), []string{"good"})
	equal(t, "the sends during the outages", g.info(backlog).Depth, outages)
}

func TestU3_AMessageThatCrashesItsBrokerOnADatabaseIsStillCharged(t *testing.T) {
	t.Parallel()
	d := newDatabase(t)
	r := newRig(t, ownProcess, inDatabase(t, dsn(d.Address), time.Hour, adapter.Config{MaxDeliveryNum: 1}))
	r.send(orders, "poison")
	for count := 1; count <= 2; count++ {
		session, consumer := r.consumer(jms.ClientAcknowledge, orders)
		r.expect(consumer, count, "poison")
		r.kill()
		session.Close()
		d.Column("UPDATE postbag_store_lease SET expires = now()")
		r.start()
	}
	r.awaitDead(1)
}

func TestC10_TheDatabaseFailsOverToAStandbyInTheDSN(t *testing.T) {
	t.Parallel()
	primary := newDatabase(t, "synchronous_commit=off")
	standby := primary.standby()
	primary.Set("synchronous_standby_names", "*")
	primary.Await("SELECT sync_state FROM pg_stat_replication", "sync")
	r := newRig(t, overTCP, inDatabase(t, dsn(standby.Address+","+primary.Address), time.Hour, adapter.Config{}))
	texts := numbered(100)
	r.send(orders, texts[:50]...)
	primary.Kill()
	standby.Column("SELECT pg_promote()")
	r.send(orders, texts[50:]...)
	r.restart()
	equal(t, "the orders", r.drain(orders), texts)
}

func TestT12_ADatabaseThatWentBackInTimeMakesNoNewMessageLookLikeARepeat(t *testing.T) {
	t.Parallel()
	primary := newDatabase(t)
	laggingAddress := freeAddress()
	both := dsn(primary.Address + "," + laggingAddress)
	sender := inDatabase(t, both, time.Hour, adapter.Config{Name: "tokyo"})
	sender.Queues = []adapter.QueueConfig{transferQueue(toOsaka, "osaka", orders)}
	tokyo, osaka := linkedSites(t, ownProcess, sender, adapter.Config{})
	tokyo.send(toOsaka, "a")
	equal(t, "what arrived", delivered(tokyo, osaka), []string{"a"})
	lagging := primary.Standby(laggingAddress)
	lagging.Stop()
	tokyo.send(toOsaka, "b", "c", "d")
	equal(t, "what arrived", delivered(tokyo, osaka), []string{"b", "c", "d"})
	primary.Kill()
	lagging.Start()
	lagging.Column("SELECT pg_promote()")
	tokyo.send(toOsaka, "e", "f")
	equal(t, "what arrived", delivered(tokyo, osaka), []string{"e", "f"})
	tokyo.awaitLog("GONE BACK IN TIME")
}

func TestC9_TheDatabaseWorksBehindPgBouncerInTransactionMode(t *testing.T) {
	t.Parallel()
	d := newDatabase(t, "synchronous_commit=off")
	pooler := d.Pooler(freeAddress(), 4)
	g := newGroup(t, 2, inDatabase(t, dsn(pooler.Address), shortLease, adapter.Config{}))
	g.takesOver((*rig).kill)
	g.backUp()
	equal(t, "what the next client's session has", pooler.Value("SELECT current_setting('synchronous_commit') || ' ' || current_setting('enable_seqscan')"), "off on")
}

func TestC8_BrokersThatShareADatabaseFormANetwork(t *testing.T) {
	t.Parallel()
	address := dsn(newDatabase(t).Address)
	a := join(t, inDatabase(t, address, time.Hour, member("a")))
	b := join(t, inDatabase(t, address, time.Hour, member("b", a)))
	texts := numbered(20)
	a.send(orders, texts...)
	a.restart()
	equal(t, "what was forwarded", slices.Sorted(slices.Values(next(t, b.collect(orders), len(texts)))), texts)
	a.awaitDepth(orders, 0)
}

func TestTheDatabasesViewsShowQueuesAndDeadMessages(t *testing.T) {
	t.Parallel()
	d := newDatabase(t)
	r := newRig(t, inProcess, inDatabase(t, dsn(d.Address), time.Hour, adapter.Config{Name: "shop", MaxDeliveryNum: 1}))
	const odd = jms.Queue(`注文'; DROP TABLE x --\u0000`)
	r.send(odd, "a", "b")
	ok(t, must(r.named("billing", jms.AutoAcknowledge).CreateDurableConsumer(r.ctx, news, "all", jms.WithSelector("x IS NULL OR x = '\x00'")))(t).Close())
	r.send(news, "n")
	r.send(orders, "bad")
	r.handle(mdb.ActivationSpec{Destination: orders}, func(context.Context, *mdb.Delivery) error { return errors.New("no \x00 stock \xff") })
	entry := r.awaitDead(1)[0]

	equal(t, "the queues", d.Column("SELECT concat_ws(' ', broker, kind, name, topic, client_id, messages, bytes > 0, oldest <= now(), send_stopped) FROM postbag_queues ORDER BY name"),
		[]string{"shop queue DMQ 1 t t f", "shop subscription all news billing 1 t t f", "shop queue orders 0 f f", "shop queue " + string(odd) + " 2 t t f"})
	equal(t, "the dead", d.Value("SELECT concat_ws(' ', broker, dmq, entry, message_id, origin_kind, origin, subscription, cause, detail, deliveries, died <= now()) FROM postbag_dead_messages"),
		"shop DMQ "+entry.ID+" "+entry.Message.ID()+" queue orders max_deliveries no ? stock ? 1 t")
	equal(t, "the views that can be written", d.Value("SELECT count(*) FROM information_schema.views WHERE table_name LIKE 'postbag%' AND is_updatable = 'YES'"), "0")
}

func TestD5_TheAdvisoryStartsMovesOnADatabaseToo(t *testing.T) {
	t.Parallel()
	r := newRig(t, inProcess, inDatabase(t, dsn(newDatabase(t).Address), time.Hour, adapter.Config{MaxDeliveryNum: 1, HTTP: "127.0.0.1:0"}))
	r.handle(mdb.ActivationSpec{Destination: orders}, func(context.Context, *mdb.Delivery) error { return errors.New("bad") })
	eventually(t, "an advisory comes before the sweep", func() bool {
		r.send(orders, "bad")
		return r.metric(`postbag_dead_moves_started_total{by="advisory"}`) > 0
	})
}
