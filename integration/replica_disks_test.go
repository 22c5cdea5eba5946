//go:build disks

package integration

import (
	"fmt"
	"math/rand/v2"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/postbag/postbag/adapter"
	"github.com/postbag/postbag/jms"
)

func replicatedOnDisks(t *testing.T, config adapter.Config) (*rig, []*disk) {
	disks := []*disk{newDisk(t, 1<<30), newDisk(t, 1<<30), newDisk(t, 1<<30)}
	g := newGroup(t, len(disks), replicatedConfig(len(disks), config), ownRoute,
		func(i int, c *adapter.Config) { c.DataDir = disks[i].dataDir() })
	g.awaitReplicas()
	return g, disks
}

func (r *rig) cutPowerOf(disks []*disk, nodes ...int) {
	for _, i := range nodes {
		r.nodes[i].kill()
	}
	for _, i := range nodes {
		disks[i].cutPower()
	}
	for _, i := range nodes {
		r.nodes[i].start()
	}
}

// A replica flushes its Raft log at each write, but not its streams. If the cut keeps a purge
// and takes all that followed, each node waits for the others to tell it how far the stream had got.
func TestC3_ReplicasServeAfterAPowerCutForAllThatFollowsAPurge(t *testing.T) {
	g, disks := replicatedOnDisks(t, adapter.Config{})
	stream := "POSTBAG_QUEUE_*"
	await := func(what, file string, there bool) {
		eventually(t, what, func() bool {
			return !slices.ContainsFunc(disks, func(d *disk) bool { return (len(streamFiles(d, stream, file)) > 0) != there })
		})
	}
	// This much, if it does not compress, fills a file and leads to a Raft snapshot.
	noise := make([]byte, 9<<20)
	must(rand.NewChaCha8([32]byte{}).Read(noise))(t)
	must(g.producer().Send(g.ctx, orders, jms.NewBytesMessage(noise)))(t)
	await("the first message is in the queue's stream", "1.blk", true)
	stream = filepath.Base(filepath.Dir(streamFiles(disks[0], stream, "")[0]))
	g.send(orders, "second")
	await("the second has begun another file", "2.blk", true)
	equal(t, "the messages", len(g.drain(orders)), 2)
	g.send(invoices, strings.Repeat(".", 13<<20)) // starts a checkpoint at once
	await("the first file is purged", "1.blk", false)
	g.send(orders, "its flush makes the purge durable")
	g.cutPowerOf(disks, 0, 1, 2)
	g.awaitReplicas()
	g.send(orders, "after the cut")
	equal(t, "the queue", g.drain(orders), []string{"its flush makes the purge durable", "after the cut"})
}

func TestU13_ReplicasOnFullDisksRefuseSendsAndConsumersStillDrain(t *testing.T) {
	g, disks := replicatedOnDisks(t, adapter.Config{})
	for _, d := range disks {
		d.run("fallocate", "--length", "780M", filepath.Join(d.mount, "others"))
	}
	noise, random := make([]byte, 256<<10), rand.NewChaCha8([32]byte{})
	send := func() error {
		must(random.Read(noise))(t)
		return errorOf(g.producer().Send(g.ctx, orders, jms.NewBytesMessage(noise)))
	}
	var sent int
	err := send()
	for ; err == nil; err = send() {
		sent++
	}
	fails(t, err, jms.ErrFull, "disk")
	if sent < 100 {
		t.Fatalf("the disks took only %d messages", sent)
	}
	equal(t, "the messages", len(g.drain(orders)), sent)
	eventually(t, "the space is reclaimed", func() bool { return send() == nil })
	g.awaitReplicas()
}

func TestU13_AStandbysFullDiskStopsSendsUntilThatNodeIsStopped(t *testing.T) {
	t.Parallel()
	g, disks := replicatedOnDisks(t, adapter.Config{})
	g.send(orders, "before")
	standby := g.standbys()[0]
	d := disks[slices.Index(g.nodes, standby)]
	var usage syscall.Statfs_t
	ok(t, syscall.Statfs(d.mount, &usage))
	const left = 40 << 20 // less than the reserve
	d.run("fallocate", "--length", fmt.Sprint(int64(usage.Bavail)*usage.Bsize-left), filepath.Join(d.mount, "others"))
	var refusal error
	eventually(t, "sends are refused", func() bool {
		refusal = g.trySend(g.producer(), invoices)
		return refusal != nil
	})
	fails(t, refusal, jms.ErrFull, "disk", standby.config.HA.Node)
	equal(t, "the orders", g.drain(orders), []string{"before"})
	standby.stop()
	eventually(t, "the other two take sends", func() bool { return g.trySend(g.producer(), invoices) == nil })
}
