package integration

import (
	"bytes"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/postbag/postbag/adapter"
	"github.com/postbag/postbag/dmq"
	"github.com/postbag/postbag/internal/backup"
	"github.com/postbag/postbag/internal/wire"
	"github.com/postbag/postbag/jms"
)

func (r *rig) backUp() []byte {
	r.Helper()
	var file bytes.Buffer
	ok(r, jmsHook.Session(r.operator()).Backup(r.ctx, &file, waitLimit))
	return file.Bytes()
}

// goBackTo kills the broker, and starts it on a backup.
func (r *rig) goBackTo(file []byte) {
	r.Helper()
	r.kill()
	r.config.DataDir = r.TempDir()
	ok(r, adapter.Restore(r.ctx, bytes.NewReader(file), r.config.DataDir))
	r.start()
	r.Cleanup(r.stop) // before that directory is removed
}

func (r *rig) sendMegabytes(q jms.Queue, count int) {
	for range count {
		r.post(r.producer(), q, jms.NewBytesMessage(make([]byte, 1<<20)))
	}
}

func TestABackupHasCountsSubscriptionsStopsAndDeadMessages(t *testing.T) {
	r := parallelRig(t, ownProcess, adapter.Config{MaxDeliveryNum: 3})
	r.send(orders, "failed twice", "second", "third")
	r.sendWith(r.producer().WithDeliveryMode(jms.NonPersistent), orders, "in memory")
	s, c := r.consumer(jms.Transacted, orders)
	r.failTimes(s, c, "failed twice", 1, 2)
	ok(t, s.Close())
	ok(t, must(r.operator().CreateSharedDurableConsumer(r.ctx, news, "audit", jms.WithSelector("n = 1")))(t).Close())
	r.post(r.producer(), news, r.text("published", "n", 1))
	ok(t, r.command(&wire.CreateQueue{Name: "invoices", Settings: wire.QueueSettings{MaxMessages: 7}}))
	ok(t, r.command(&wire.StopQueue{Name: "invoices", Send: true, Stopped: true}))
	dead, deleted := r.perish("quotes", r.text("stale")), r.perish("quotes", r.text("gone"))
	ok(t, r.dmq().Delete(r.ctx, deleted))
	r.post(r.producer(), jms.Queue("scans"), jms.NewBytesMessage(make([]byte, 9<<20)))
	_, holder := r.consumer(jms.ClientAcknowledge, jms.Queue("scans"))
	r.receive(holder)
	ok(t, holder.Close())

	file := r.backUp()
	r.send(orders, "too late")
	header := must(backup.Read(bytes.NewReader(file), nil))(t)
	equal(t, "the header", []int{header.Queues, header.Subscriptions, int(header.Messages)}, []int{5, 1, 6})
	r.goBackTo(file)
	r.crash() // what was loaded stays, and is not loaded again

	s, c = r.consumer(jms.Transacted, orders)
	r.failTimes(s, c, "failed twice", 3, 3)
	equal(t, "the other orders", r.rest(c), []string{"second", "third"})
	entries := r.awaitDead(2)
	if entries[0].ID != dead || entries[0].Cause != dmq.Expired || entries[1].ID == deleted {
		t.Errorf("the DMQ holds %+v and %+v", entries[0], entries[1])
	}
	r.expect(must(r.operator().CreateSharedDurableConsumer(r.ctx, news, "audit", jms.WithSelector("n = 1")))(t), 1, "published")
	if q := r.info(invoices); !q.SendStopped || q.Settings.MaxMessages != 7 {
		t.Errorf("invoices is %+v", q)
	}
	held := r.receive(must(s.CreateConsumer(r.ctx, jms.Queue("scans")))(t))
	equal(t, "the size and count of what was held", []int{len(must(held.Bytes())(t)), held.DeliveryCount()}, []int{9 << 20, 2})
}

// pausingWriter runs a function when the first part of a backup has come.
type pausingWriter struct {
	bytes.Buffer
	pause func()
}

func (w *pausingWriter) Write(part []byte) (int, error) {
	if w.Len() == 0 {
		w.pause()
	}
	return w.Buffer.Write(part)
}

func TestABackupKeepsWhatIsSettledWhileItIsRead(t *testing.T) {
	r := parallelRig(t, inProcess, adapter.Config{})
	r.sendMegabytes("first", 4)
	r.sendMegabytes(orders, 14)
	r.sendMegabytes(invoices, 2)
	file := &pausingWriter{pause: func() {
		ok(t, r.command(&wire.PurgeQueue{Name: "orders"}))
		ok(t, r.command(&wire.DeleteQueue{Name: "invoices"}))
		// A sender cannot get so far without checkpoints, which would reclaim all that.
		r.sendMegabytes("later", 64)
		ok(t, r.command(&wire.DeleteQueue{Name: "later"}))
	}}
	ok(t, r.embedded.Backup(r.ctx, file))
	r.awaitReclaimed(8 << 20)
	r.goBackTo(file.Bytes())
	equal(t, "the depths", []int{r.info(orders).Depth, r.info(invoices).Depth}, []int{14, 2})
	equal(t, "the queues", r.namesSeenBy(root), []string{"DMQ", "first", "invoices", "orders"})
}

func TestARestoredTransferSendsNothingTwiceThatWasInDoubt(t *testing.T) {
	tokyo, osaka := twoSites(t, ownProcess, adapter.Config{})
	tokyo.send(toOsaka, "before")
	equal(t, "what arrived first", delivered(tokyo, osaka), []string{"before"})
	ok(t, osaka.command(&wire.StopQueue{Name: "orders", Send: true, Stopped: true}))
	tokyo.send(toOsaka, "in doubt")
	eventually(t, "it is in doubt", func() bool { return tokyo.peer("osaka").Outbound[0].InDoubt == 1 })
	file := tokyo.backUp()
	ok(t, osaka.command(&wire.StopQueue{Name: "orders", Send: true}))
	tokyo.awaitDepth(toOsaka, 0)

	osaka.goBackTo(osaka.backUp())
	tokyo.goBackTo(file)
	tokyo.send(toOsaka, "after")
	equal(t, "what arrived then", delivered(tokyo, osaka), []string{"in doubt", "after"})
	equal(t, "the dead", len(tokyo.dead(dmq.Filter{})), 0)
}

func TestRestoreRefusesDamageAndADirectoryInUse(t *testing.T) {
	r := parallelRig(t, inProcess, adapter.Config{})
	r.send(orders, "kept")
	file, dir := r.backUp(), t.TempDir()
	for i := range file {
		flipped := slices.Clone(file)
		flipped[i] ^= 1
		for _, damaged := range [][]byte{flipped, file[:i]} {
			fails(t, errorOf(backup.Read(bytes.NewReader(damaged), nil)), jms.ErrInvalidArgument, "damaged")
		}
	}
	fails(t, adapter.Restore(r.ctx, bytes.NewReader(append(slices.Clone(file), 0)), dir), jms.ErrInvalidArgument, "damaged")
	newer := bytes.Replace(file, []byte(`"format":2`), []byte(`"format":3`), 1)
	fails(t, adapter.Restore(r.ctx, bytes.NewReader(newer), dir), jms.ErrInvalidArgument, "format 3")
	ok(t, adapter.Restore(r.ctx, bytes.NewReader(file), dir))
	fails(t, adapter.Restore(r.ctx, bytes.NewReader(file), dir), jms.ErrInUse, "already holds")

	fails(t, adapter.Restore(r.ctx, bytes.NewReader(file), r.config.DataDir), jms.ErrInUse, "locked")
	r.stop()
	fails(t, adapter.Restore(r.ctx, bytes.NewReader(file), r.config.DataDir), jms.ErrInUse, "already holds")
	seed := filepath.Join(r.config.DataDir, "restore.backup")
	ok(t, os.WriteFile(seed, file, 0o600))
	fails(t, errorOf(adapter.Start(r.ctx, r.config)), jms.ErrInUse, "not empty")
	ok(t, os.Remove(seed))
	r.start()
	equal(t, "orders", r.drain(orders), []string{"kept"})
}

func TestARestoreCarriesOnAfterKills(t *testing.T) {
	dir := t.TempDir()
	r := parallelRig(t, ownProcess, adapter.Config{})
	r.sendMegabytes(orders, 24)
	file := r.backUp()
	r.kill()
	r.config.DataDir = dir
	ok(t, adapter.Restore(r.ctx, bytes.NewReader(file), dir))
	for _, size := range []int64{3 << 20, 12 << 20} {
		loading := spawn(t, role{Broker: &brokerRole{r.config}}, &r.log)
		eventually(t, "a part is loaded", func() bool { return r.storeSize() > size })
		loading.kill()
	}
	r.start()
	equal(t, "the depth", r.info(orders).Depth, 24)
	fails(t, errorOf(os.Stat(filepath.Join(dir, "restore.backup"))), fs.ErrNotExist)
}

func TestABackupRestoresIntoAReplicatedGroup(t *testing.T) {
	single := parallelRig(t, inProcess, adapter.Config{})
	single.send(orders, "first", "second")
	file := single.backUp()
	g := newGroup(t, 3, replicatedConfig(3, adapter.Config{}), ownRoute, func(_ int, c *adapter.Config) {
		c.DataDir = t.TempDir()
		ok(t, adapter.Restore(t.Context(), bytes.NewReader(file), c.DataDir))
	})
	_, consumer := g.consumer(jms.AutoAcknowledge, orders)
	g.expect(consumer, 1, "first")
	ok(t, consumer.Close())
	g.awaitReplicas()
	for _, standby := range g.standbys() {
		standby.awaitLog("a standby keeps its copy of the backup")
	}
	g.failOver((*rig).stop) // the next master has the file too, and must not load it
	g.master().awaitLog("the backup was restored already")
	single.goBackTo(g.backUp())
	equal(t, "what the group had left", single.drain(orders), []string{"second"})
}

func TestRestoreRefusesTheDirectoryOfANodeOnAnExternalCluster(t *testing.T) {
	file := parallelRig(t, inProcess, adapter.Config{}).backUp()
	config := newNATSCluster(t, 1, "8MB", "").config(adapter.Config{DataDir: filepath.Join(t.TempDir(), "new")})
	for _, node := range []*rig{newRig(t, inProcess, config), newRig(t, inProcess, config)} {
		fails(t, adapter.Restore(t.Context(), bytes.NewReader(file), config.DataDir), jms.ErrInUse, "locked")
		node.stop()
	}
	ok(t, adapter.Restore(t.Context(), bytes.NewReader(file), config.DataDir))
}

func TestAStoreOfANewerFormatIsRefusedByName(t *testing.T) {
	r := parallelRig(t, inProcess, adapter.Config{})
	r.stop()
	mark := filepath.Join(r.config.DataDir, "format")
	ok(t, os.WriteFile(mark, bytes.Replace(must(os.ReadFile(mark))(t), []byte("2"), []byte("3"), 1), 0o600))
	fails(t, errorOf(adapter.Start(r.ctx, r.config)), jms.ErrInvalidArgument, "format 3", "up to 2", r.config.DataDir)
}

func TestC11_AGroupDoesNotStartUntilEveryNodeHasTheBackup(t *testing.T) {
	single := parallelRig(t, inProcess, adapter.Config{})
	single.send(orders, "kept")
	file, group := single.backUp(), replicatedConfig(3, adapter.Config{})
	var nodes []*rig
	for i := range group.HA.Nodes {
		config := nodeOf(group, i)
		config.DataDir = t.TempDir()
		if i > 0 {
			ok(t, adapter.Restore(t.Context(), bytes.NewReader(file), config.DataDir))
		}
		nodes = append(nodes, newRig(t, ownProcess, config))
	}
	forgotten := nodes[0]
	forgotten.awaitLog("n1 has none")
	forgotten.stop()
	ok(t, os.RemoveAll(forgotten.config.DataDir))
	ok(t, adapter.Restore(t.Context(), bytes.NewReader(file), forgotten.config.DataDir))
	forgotten.start()
	equal(t, "the orders", groupOf(t, nodes...).drain(orders), []string{"kept"})
}
