//go:build unix

package integration

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/postbag/postbag/adapter"
	"github.com/postbag/postbag/dmq"
	"github.com/postbag/postbag/internal/client"
	"github.com/postbag/postbag/internal/wire"
	"github.com/postbag/postbag/jms"
	"github.com/postbag/postbag/mdb"
)

func (r *rig) readiness() int {
	status, _ := r.get("/readyz")
	return status
}

// takesOver ends the master, and checks that another node serves what it had.
func (r *rig) takesOver(end func(*rig)) {
	r.Helper()
	first := r.master()
	r.send(orders, "before")
	end(first)
	r.send(orders, "after")
	if r.master() == first {
		r.Fatal("the master is the same")
	}
	equal(r, "the orders", r.drain(orders), []string{"before", "after"})
	first.start()
}

func TestC1_TheHolderOfTheLockServesAndTheOthersTakeOver(t *testing.T) {
	t.Parallel()
	g := sharedStore(t, adapter.Config{})
	master, standby := g.master(), g.standbys()[0]
	standby.awaitStandby("holds the lock")
	equal(t, "whom the standby takes for the master", standby.status().Master, master.config.HA.Node)
	equal(t, "/readyz", []int{master.readiness(), standby.readiness()}, []int{http.StatusOK, http.StatusServiceUnavailable})
	equal(t, "postbag_master", []float64{master.metric("postbag_master"), standby.metric("postbag_master")}, []float64{1, 0})
	fails(t, errorOf(standby.factory().CreateSession(g.within(300*time.Millisecond), jms.AutoAcknowledge)), jms.ErrUnavailable, "standby")
	fails(t, errorOf(adapter.Start(g.ctx, adapter.Config{DataDir: master.config.DataDir})), jms.ErrInUse, "locked")

	g.takesOver((*rig).kill)
	master.awaitStandby("holds the lock")
	g.takesOver((*rig).stop)
}

func TestC1_APairOnOneMachineCanHaveOneConfiguration(t *testing.T) {
	t.Parallel()
	config := adapter.Config{DataDir: newStore(t), Listen: freeAddress(), HA: adapter.HAConfig{Mode: adapter.SharedStore}}
	first, second := newRig(t, ownProcess, config), newRig(t, ownProcess, config)
	session := second.session(jms.AutoAcknowledge)
	second.sendWith(session.CreateProducer(), orders, "before")
	first.kill()
	second.sendWith(session.CreateProducer(), orders, "after")
	first.start()
	second.kill()
	eventually(t, "it serves again", func() bool { return first.status().Ready })
	equal(t, "the orders", first.drain(orders), []string{"before", "after"})
	session.Close()
}

func TestC1_RemovingTheLockFileDoesNotMakeTwoMasters(t *testing.T) {
	t.Parallel()
	g := sharedStore(t, adapter.Config{})
	master, standby := g.master(), g.standbys()[0]
	g.send(orders, "before")
	ok(t, os.Remove(filepath.Join(master.config.DataDir, "lock")))
	standby.awaitStandby("was removed")
	master.awaitLog("no longer the master")
	g.send(orders, "after")
	equal(t, "the orders", g.drain(orders), []string{"before", "after"})
}

func TestC1_AnEmbeddedStandbysOwnClientsWaitForItsTurn(t *testing.T) {
	t.Parallel()
	config := sharing(newStore(t))
	master, standby := newRig(t, ownProcess, config), newRig(t, inProcess, config)
	master.send(orders, "a")
	standby.handle(mdb.ActivationSpec{Destination: orders}, forward)
	master.kill()
	_, consumer := standby.consumer(jms.AutoAcknowledge, invoices)
	standby.expect(consumer, 1, "a")
}

func TestC3_AMinorityNeverConfirmsAWrite(t *testing.T) {
	t.Parallel()
	g := replicated(t, 3, adapter.Config{})
	master, others := g.master(), g.standbys()
	others[0].send(orders, "through a standby")
	equal(t, "a standby's /readyz", others[0].readiness(), http.StatusOK)
	others[0].kill()
	g.send(orders, "with two")
	g.send(invoices, "to a new queue")
	p := master.session(jms.AutoAcknowledge).CreateProducer()

	others[1].kill()
	fails(t, errorOf(p.Send(g.within(time.Second), orders, jms.NewTextMessage("in doubt"))), jms.ErrOutcomeUnknown)
	master.awaitStandby("no master answers")
	equal(t, "/readyz without a quorum", master.readiness(), http.StatusServiceUnavailable)
	eventually(t, "a send is refused", func() bool {
		err := errorOf(p.WithDeliveryMode(jms.NonPersistent).Send(g.within(200*time.Millisecond), orders, jms.NewTextMessage("refused")))
		if err == nil {
			t.Fatal("a minority confirmed a send")
		}
		return errors.Is(err, jms.ErrUnavailable)
	})

	// What was confirmed is with the majority that does not include the master.
	master.kill()
	others[0].start()
	others[1].start()
	equal(t, "the orders", g.drain(orders), []string{"through a standby", "with two"})
	equal(t, "the invoices", g.drain(invoices), []string{"to a new queue"})
	master.start()
}

func TestC3_NodesRestartOneByOneAndOneThatLostItsDiskRejoins(t *testing.T) {
	t.Parallel()
	g := replicated(t, 3, adapter.Config{MaxDeliveryNum: 2})
	texts := append(numbered(3000), strings.Repeat("x", 9<<20))
	g.fill(backlog, texts)
	g.send(invoices, "poison")
	for range g.nodes {
		g.takesOver((*rig).stop)
		g.awaitReplicas()
	}
	// In the end no disk is left that the messages were first written to.
	for _, node := range g.nodes {
		node.stop()
		ok(t, os.RemoveAll(node.config.DataDir))
		node.start()
		g.awaitReplicas()
		if size := node.storeSize(); size < 9<<20 {
			t.Fatalf("the node counts as current with %d bytes", size)
		}
	}
	if !slices.Equal(g.drain(backlog), texts) {
		t.Error("the backlog has changed")
	}
	session, consumer := g.consumer(jms.Transacted, invoices)
	g.failTimes(session, consumer, "poison", 1, 2)
	equal(t, "the cause of death", g.awaitDead(1)[0].Cause, dmq.MaxDeliveries)
}

func TestC3_AFrozenMasterConfirmsNothingOnceItWakes(t *testing.T) {
	t.Parallel()
	g := replicated(t, 3, adapter.Config{})
	old := g.master()
	g.send(orders, "before")
	wake := old.freezeNode()
	g.master().send(orders, "meanwhile")
	wake()
	old.awaitLog("no longer the master")
	old.send(orders, "through the old master")
	equal(t, "the orders", g.drain(orders), []string{"before", "meanwhile", "through the old master"})
}

// fillUp gives a queue a backlog for which the cluster refuses it a stream.
func (r *rig) fillUp(q jms.Queue) (count int) {
	const megabytes = 30
	for range megabytes {
		must(r.producer().Send(r.ctx, q, jms.NewBytesMessage(make([]byte, 1<<20))))(r)
	}
	r.master().awaitLog("gives a queue no stream")
	return megabytes
}

func TestC3_AMajorityThatRestartsWithoutTheThirdNodeTakesNewQueues(t *testing.T) {
	t.Parallel()
	g := replicated(t, 3, adapter.Config{})
	g.send(backlog, strings.Repeat("x", 13<<20)) // enough for a checkpoint, and so a stream
	eventually(t, "the backlog has its stream", func() bool {
		streams, _ := filepath.Glob(filepath.Join(g.nodes[0].config.DataDir, "jetstream/*/streams/POSTBAG_QUEUE_*"))
		return len(streams) > 0
	})
	// The kill often finds that stream half made, which the other two cannot finish.
	for _, node := range g.nodes {
		node.kill()
	}
	g.nodes[0].start()
	g.nodes[1].start()
	g.master()
	count, consumer := g.fillUp(orders), must(g.operator().CreateConsumer(g.ctx, invoices))(t)
	for range 16 { // more than one checkpoint
		must(g.producer().Send(g.ctx, invoices, jms.NewBytesMessage(make([]byte, 1<<20))))(t)
		g.receive(consumer)
	}
	equal(t, "the backlog", g.info(backlog).Depth, 1)
	g.master().restart()
	equal(t, "the orders", g.info(orders).Depth, count)
	g.nodes[2].start()
	eventually(t, "the queue takes more", func() bool { return g.trySend(g.producer(), orders) == nil })
	g.awaitReplicas()
	g.failOver((*rig).stop)
	equal(t, "the orders", len(g.drain(orders)), count+1)
}

func TestC3_EmbeddedNodesNeedNoSocketForClientsAndOneForTheirRoutes(t *testing.T) {
	t.Parallel()
	config := replicatedConfig(3, adapter.Config{})
	var nodes []*adapter.Broker
	for i := range config.HA.Nodes {
		config.HA.Node, config.DataDir = fmt.Sprint("n", i), t.TempDir()
		ownRoute(i, &config)
		nodes = append(nodes, must(adapter.Start(t.Context(), config))(t))
		t.Cleanup(func() { ok(t, nodes[i].Close()) })
	}
	r := bareRig(t, grouped, adapter.Config{})
	r.own = r.sessionOf(nodes[0].ConnectionFactory(), jms.AutoAcknowledge)
	r.send(orders, "a")
	r.expect(must(r.sessionOf(nodes[1].ConnectionFactory(), jms.AutoAcknowledge).CreateConsumer(r.ctx, orders))(t), 1, "a")
	equal(t, "the URL", nodes[0].URL(), "")
	config.DataDir = t.TempDir()
	if _, err := adapter.Start(r.ctx, config); err == nil || !strings.Contains(err.Error(), "ha.listen") {
		t.Errorf("a port that is taken gave %v", err)
	}
}

func TestAMasterNoticesTheLossOfAnyConnectionToItsCluster(t *testing.T) {
	t.Parallel()
	cluster, way := newNATSCluster(t, 1, "1MB", ""), newProxy(t)
	way.SetTarget(cluster.addresses[0])
	cluster.addresses[0] = way.Address()
	r := newRig(t, ownProcess, cluster.config(adapter.Config{}))
	// The lease's connection comes back by itself. The store has three.
	way.CutOne(2)
	r.awaitLog("a connection to the streams was lost")
	r.send(orders, "a")
}

func TestC3_FiveNodesOutliveTwo(t *testing.T) {
	t.Parallel()
	g := replicated(t, 5, adapter.Config{})
	equal(t, "the replicas", len(g.status().Replicas), 5)
	g.standbys()[0].kill()
	g.takesOver((*rig).kill)
}

func TestC3_ANodeWithAnotherSecretIsKeptOut(t *testing.T) {
	t.Parallel()
	g := replicated(t, 3, adapter.Config{})
	stranger := g.standbys()[0]
	stranger.stop()
	stranger.config.HA.Secret = "another"
	stranger.start()
	stranger.awaitLog("another ha.secret")
	g.send(orders, "a")
	stranger.awaitStandby("no quorum: 1 of the 3")
	if log := stranger.log.String(); strings.Contains(log, "between nodes") {
		t.Error("the secret is in the log")
	}
}

func TestC3_TLSSecuresTheRoutes(t *testing.T) {
	t.Parallel()
	certificates := selfSigned(t)
	config := replicatedConfig(3, adapter.Config{TLS: certificates})
	var nodes []*rig
	for i := range config.HA.Nodes {
		config.HA.Node = fmt.Sprint("n", i)
		ownRoute(i, &config)
		nodes = append(nodes, newRig(t, inProcess, config))
	}
	nodes[0].sendWith(nodes[0].session(jms.AutoAcknowledge).CreateProducer(), orders, "private")
	_, consumer := nodes[1].consumer(jms.AutoAcknowledge, orders)
	nodes[1].expect(consumer, 1, "private")
	greeting := func(own bool) error {
		conn := must(tls.Dial("tcp", config.HA.Listen, clientTLS(t, certificates, own)))(t)
		defer conn.Close()
		return errorOf(conn.Read(make([]byte, 1)))
	}
	ok(t, greeting(true))
	if err := greeting(false); err == nil || !strings.Contains(err.Error(), "certificate") {
		t.Errorf("a route without a certificate got %v", err)
	}
}

func TestC3_ASingleBrokersDirectoryAndAReplicasAreNotMixedUp(t *testing.T) {
	single := parallelRig(t, inProcess, adapter.Config{})
	single.send(orders, "kept")
	single.stop()
	config := replicatedConfig(3, adapter.Config{DataDir: single.config.DataDir})
	config.HA.Node, config.HA.Listen = "n1", config.HA.Nodes[0]
	fails(t, errorOf(adapter.Start(single.ctx, config)), jms.ErrInvalidArgument, "store of a single broker")
	single.start()
	equal(t, "the orders", single.drain(orders), []string{"kept"})

	config.DataDir = t.TempDir()
	ok(t, must(adapter.Start(single.ctx, config))(t).Close())
	fails(t, errorOf(adapter.Start(single.ctx, adapter.Config{DataDir: config.DataDir})), jms.ErrInvalidArgument, "needs ha.mode replicated")
	config.HA.Node = "n2"
	fails(t, errorOf(adapter.Start(single.ctx, config)), jms.ErrInvalidArgument, "ha.node", `"n1"`)
}

func TestProcessesOnAnExternalClusterStandByForEachOther(t *testing.T) {
	t.Parallel()
	cluster := newNATSCluster(t, 3, "1MB", "")
	g := newGroup(t, 2, cluster.config(adapter.Config{}))
	master := g.master()
	for _, term := range []string{"sync_interval: always", "limits the largest message", "free space"} {
		master.awaitLog(term)
	}
	equal(t, "the replicas", len(g.status().Replicas), 3)
	g.standbys()[0].awaitStandby("holds the lease")
	fails(t, errorOf(g.producer().Send(g.ctx, orders, jms.NewBytesMessage(make([]byte, 1<<20)))), jms.ErrLimitExceeded, "max_payload")
	large := slices.Repeat([]string{strings.Repeat("x", 1000<<10)}, 20)
	g.fill(backlog, large)

	g.takesOver((*rig).kill)
	g.takesOver((*rig).stop)
	cluster.servers[0].kill()
	g.send(orders, "with two servers")
	if !slices.Equal(g.drain(backlog), large) {
		t.Error("the backlog has changed")
	}
	if entries, _ := os.ReadDir(master.config.DataDir); len(entries) != 1 || entries[0].Name() != "lock" || strings.Contains(master.log.String(), natsPassword) {
		t.Errorf("the data directory holds %v, or the password is in the log", entries)
	}
}

func TestNodesThatStartTogetherOnAnExternalClusterOutlastAFrozenServer(t *testing.T) {
	t.Parallel()
	cluster := newNATSCluster(t, 3, "1MB", "")
	var children []*process
	var urls []string
	var log logBuffer
	for range 3 {
		children = append(children, spawn(t, role{Broker: &brokerRole{cluster.config(adapter.Config{Listen: "127.0.0.1:0"})}}, &log))
	}
	for _, child := range children {
		urls = append(urls, child.expect("ready"))
	}
	g := bareRig(t, grouped, adapter.Config{})
	g.url = strings.Join(urls, ",")
	g.own = g.session(jms.AutoAcknowledge)
	ok(t, cluster.servers[0].cmd.Process.Signal(syscall.SIGSTOP))
	// It may cost a master, once. Then one must keep its lease for well over its length.
	eventually(t, "a master lasts", func() bool {
		g.send(orders, "m")
		terms := strings.Count(log.String(), "master\"")
		time.Sleep(8 * time.Second)
		return strings.Count(log.String(), "master\"") == terms
	})
}

func TestWithoutAServerOfItsOwnABrokerServesTheClustersClients(t *testing.T) {
	t.Parallel()
	cluster := newNATSCluster(t, 1, "8MB", "")
	ctx, config := t.Context(), cluster.config(adapter.Config{})
	config.HA.Lease = time.Hour // the only takeover here follows a clean stop
	master, standby := must(adapter.Start(ctx, config))(t), must(adapter.Start(ctx, config))(t)
	t.Cleanup(func() { ok(t, errors.Join(master.Close(), standby.Close())) })
	r := bareRig(t, grouped, adapter.Config{})
	r.url, r.own = cluster.url(), r.sessionOf(standby.ConnectionFactory(), jms.AutoAcknowledge)
	// The login is the cluster's, in the URL.
	consumer := must(r.sessionOf(&jms.ConnectionFactory{URL: r.url}, jms.AutoAcknowledge).CreateConsumer(ctx, orders))(t)
	r.send(orders, "a")
	r.expect(consumer, 1, "a")
	equal(t, "the role", must(client.Survey(ctx, client.Options{URL: r.url}))(t)[0].Status.Role, wire.Master)

	config.Name = "another"
	fails(t, errorOf(adapter.Start(ctx, config)), jms.ErrInvalidArgument, "an account of its own")
	config.HA.URL = strings.ReplaceAll(cluster.url(), natsPassword, "wrong")
	fails(t, errorOf(adapter.Start(ctx, config)), jms.ErrUnavailable, "ha.url", "Authorization")
	ok(t, master.Close())
	r.send(orders, "b")
	r.expect(consumer, 1, "b")
}

// invoicesThroughFailovers kills the master while handlers are between their send and their commit.
func (r *rig) invoicesThroughFailovers(kills int) {
	texts := numbered(50 * (kills + 1))
	r.fill(orders, texts)
	sent, killed := make(chan struct{}), make(chan struct{})
	var handled atomic.Int32
	r.handle(mdb.ActivationSpec{Destination: orders, MaxSessions: 4}, func(ctx context.Context, d *mdb.Delivery) error {
		err := forward(ctx, d)
		if n := int(handled.Add(1)); n%40 == 0 && n/40 <= kills {
			sent <- struct{}{}
			<-killed
		}
		return err
	})
	for range kills {
		await(r, sent, "a handler's send")
		master := r.master()
		master.kill()
		killed <- struct{}{}
		r.master()
		master.start()
	}
	r.awaitDepth(orders, 0)
	equal(r, "the invoices", slices.Sorted(slices.Values(r.drain(invoices))), texts)
	equal(r, "the dead", len(r.dead(dmq.Filter{})), 0)
}

func TestU14_AFailoverDuringAHandlerGivesOneInvoiceForEachOrder(t *testing.T) {
	t.Parallel()
	t.Run("shared store", func(t *testing.T) {
		t.Parallel()
		sharedStore(t, adapter.Config{}).invoicesThroughFailovers(5)
	})
	t.Run("replicated", func(t *testing.T) {
		t.Parallel()
		replicated(t, 3, adapter.Config{}).invoicesThroughFailovers(1)
	})
}

func TestABrokerThatIsClosingDoesNotOpenItsStoreAgain(t *testing.T) {
	t.Parallel()
	var log logBuffer
	config := adapter.Config{DataDir: t.TempDir(), Logger: slog.New(slog.NewTextHandler(&log, &slog.HandlerOptions{Level: slog.LevelDebug}))}
	const starts = 10 // a select chooses at random
	for range starts {
		ok(t, must(adapter.Start(t.Context(), config))(t).Close())
	}
	equal(t, "the engine's starts", strings.Count(log.String(), "Starting JetStream"), starts)
}
