//go:build unix

package integration

import (
	"archive/zip"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/gofrs/flock"
	"golang.org/x/sync/errgroup"

	"github.com/postbag/postbag/adapter"
	"github.com/postbag/postbag/jms"
)

func sharing(dir string) adapter.Config {
	return adapter.Config{DataDir: dir, HA: adapter.HAConfig{Mode: adapter.SharedStore}}
}

// filesIn returns the content of each file under a directory, which need not exist.
func filesIn(t testing.TB, dir string) map[string]string {
	files := map[string]string{}
	err := fs.WalkDir(os.DirFS(dir), ".", func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		content, err := os.ReadFile(filepath.Join(dir, path))
		files[path] = string(content)
		return err
	})
	if !os.IsNotExist(err) {
		ok(t, err)
	}
	return files
}

// releasedStore returns a directory that the first release wrote.
func releasedStore(t testing.TB) string {
	archive := must(zip.OpenReader(filepath.Join("testdata", "format1.zip")))(t)
	defer archive.Close()
	dir := t.TempDir()
	ok(t, os.CopyFS(dir, archive))
	return dir
}

// refusal returns why a broker does not start.
func refusal(t testing.TB, config adapter.Config) error {
	broker, err := adapter.Start(t.Context(), config)
	if err == nil {
		ok(t, broker.Close())
	}
	return err
}

func TestS3_ANodeThatFindsNoStoreCreatesNone(t *testing.T) {
	t.Parallel()
	empty := t.TempDir()
	for _, dir := range []string{empty, filepath.Join(empty, "absent")} {
		fails(t, refusal(t, sharing(dir)), jms.ErrInvalidArgument, dir, "postbag init", "mounted")
	}
	equal(t, "what the nodes left", len(must(os.ReadDir(empty))(t)), 0)
}

func TestS3_InitCreatesTheStoreOnce(t *testing.T) {
	t.Parallel()
	config := sharing(filepath.Join(t.TempDir(), "new"))
	var together errgroup.Group
	for range 3 {
		together.Go(func() error { return adapter.Init(t.Context(), config) })
	}
	ok(t, together.Wait())
	r := newRig(t, inProcess, config)
	r.send(orders, "kept")
	ok(t, adapter.Init(r.ctx, config))
	r.stop()
	before := filesIn(t, config.DataDir)
	ok(t, adapter.Init(r.ctx, config))
	equal(t, "the files", filesIn(t, config.DataDir), before)
	r.start()
	equal(t, "the orders", r.drain(orders), []string{"kept"})
}

func TestS3_InitLeavesAReplicasDirectoryFitForIt(t *testing.T) {
	t.Parallel()
	config := replicatedConfig(3, adapter.Config{DataDir: t.TempDir()})
	config.HA.Node, config.HA.Listen = "n1", config.HA.Nodes[0]
	ok(t, adapter.Init(t.Context(), config))
	ok(t, refusal(t, config))
}

func TestS3_AReleasedOrRestoredStoreNeedsNoInit(t *testing.T) {
	t.Parallel()
	file := must(os.ReadFile(filepath.Join("testdata", "format1.backup")))(t)
	for _, dir := range []string{releasedStore(t), restored(t, file)} {
		equal(t, "the depth", newRig(t, inProcess, sharing(dir)).info(orders).Depth, 4)
	}
}

func TestS3_AStandbyLeavesTheStoreOfAnOlderMasterAsItIs(t *testing.T) {
	t.Parallel()
	dir := releasedStore(t)
	olderMaster := flock.New(filepath.Join(dir, "lock"))
	ok(t, olderMaster.Lock())
	before := filesIn(t, dir)
	standby := newRig(t, inProcess, sharing(dir))
	standby.awaitLog("this node is a standby")
	after := filesIn(t, dir)
	delete(after, "mark")
	equal(t, "the files", after, before)
	ok(t, olderMaster.Close())
	standby.awaitLog("this node is the master")
}

func TestS3_NoNodeServesWhileTheDirectoryIsGoneOrAnother(t *testing.T) {
	t.Parallel()
	g := sharedStore(t, adapter.Config{})
	g.send(orders, "before")
	dir, away := g.nodes[0].config.DataDir, filepath.Join(t.TempDir(), "away")
	awaitAll := func(problem string) {
		for _, node := range g.nodes {
			node.awaitStandby(problem)
			node.awaitLog(problem)
		}
	}
	ok(t, os.Rename(dir, away))
	awaitAll("postbag init")
	equal(t, "what is in its place", filesIn(t, dir), nil)

	// Such a store lies under a mount point if a node once ran without the volume.
	ok(t, os.Rename(newStore(t), dir))
	awaitAll("is not the store")
	ok(t, os.RemoveAll(dir))
	ok(t, os.Rename(away, dir))
	equal(t, "the orders", g.drain(orders), []string{"before"})
}

func TestS3_ReplacingTheLockFileDoesNotMakeTwoMasters(t *testing.T) {
	t.Parallel()
	g := sharedStore(t, adapter.Config{})
	master, standby := g.master(), g.standbys()[0]
	g.send(orders, "before")
	lock := filepath.Join(master.config.DataDir, "lock")
	wake := master.freezeNode()
	ok(t, os.WriteFile(lock+".new", nil, 0o600))
	ok(t, os.Rename(lock+".new", lock))
	eventually(t, "the standby has seen the new file", func() bool {
		return strings.Contains(standby.log.String(), "replaced") || strings.Contains(standby.log.String(), "this node is the master")
	})
	tookOver := standby.status().Ready
	wake()
	equal(t, "whether the standby serves beside the master", tookOver, false)
	master.awaitLog("no longer the master")
	g.send(orders, "after")
	equal(t, "the orders", g.drain(orders), []string{"before", "after"})
}

func TestS3_ASingleBrokerWaitsForItsDirectoryAndCreatesNoOther(t *testing.T) {
	r := parallelRig(t, inProcess, adapter.Config{})
	r.send(orders, "before")
	dir, away := r.config.DataDir, filepath.Join(t.TempDir(), "away")
	ok(t, os.Rename(dir, away))
	r.awaitLog("no longer holds the store")
	equal(t, "what is in its place", filesIn(t, dir), nil)
	ok(t, os.Rename(away, dir))
	equal(t, "the orders", r.drain(orders), []string{"before"})
}

func TestS3_ASingleBrokerLocksItsDirectoryAgainWhenTheLockFileIsRemoved(t *testing.T) {
	r := parallelRig(t, inProcess, adapter.Config{})
	r.sendWith(r.producer().WithDeliveryMode(jms.NonPersistent), orders, "in memory")
	ok(t, os.Remove(filepath.Join(r.config.DataDir, "lock")))
	r.awaitLog("locked it again")
	fails(t, refusal(t, adapter.Config{DataDir: r.config.DataDir}), jms.ErrInUse, "locked")
	equal(t, "the orders", r.drain(orders), []string{"in memory"})
}
