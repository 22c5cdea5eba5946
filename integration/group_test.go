package integration

import (
	"context"
	"fmt"
	"math/rand/v2"
	"net"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/postbag/postbag/adapter"
	"github.com/postbag/postbag/internal/client"
	"github.com/postbag/postbag/internal/wire"
	"github.com/postbag/postbag/jms"
)

// The ports that tests choose are below those that the system hands out, so one
// stays free while its process is down.
var lastPort atomic.Int32

func init() { lastPort.Store(rand.Int32N(20_000)) }

func freeAddress() string {
	for {
		address := fmt.Sprint("127.0.0.1:", 10_000+lastPort.Add(1)%20_000)
		if listener, err := net.Listen("tcp", address); err == nil {
			listener.Close()
			return address
		}
	}
}

// groupOf returns a rig that stands for several nodes. Its clients know them all.
func groupOf(t testing.TB, nodes ...*rig) *rig {
	g := bareRig(t, grouped, adapter.Config{})
	var urls []string
	for _, node := range nodes {
		urls = append(urls, node.proxy.url())
	}
	g.nodes, g.url = nodes, "failover:("+strings.Join(urls, ",")+")"
	g.master()
	g.own = g.session(jms.AutoAcknowledge)
	return g
}

// newGroup starts a process for each node, with what adjust adds to its configuration.
func newGroup(t testing.TB, count int, config adapter.Config, adjust ...func(int, *adapter.Config)) *rig {
	var nodes []*rig
	for i := range count {
		own := config
		own.HA.Node, own.HTTP = fmt.Sprint("n", i+1), "127.0.0.1:0"
		for _, change := range adjust {
			change(i, &own)
		}
		nodes = append(nodes, newRig(t, ownProcess, own))
	}
	return groupOf(t, nodes...)
}

// newStore returns a directory that postbag init has prepared.
func newStore(t testing.TB) string {
	dir := t.TempDir()
	ok(t, adapter.Init(t.Context(), adapter.Config{DataDir: dir}))
	return dir
}

func sharedStore(t testing.TB, config adapter.Config, adjust ...func(int, *adapter.Config)) *rig {
	config.DataDir, config.HA.Mode = newStore(t), adapter.SharedStore
	return newGroup(t, 2, config, adjust...)
}

func replicatedConfig(count int, config adapter.Config) adapter.Config {
	config.HA = adapter.HAConfig{Mode: adapter.Replicated, Secret: "between nodes"}
	for range count {
		config.HA.Nodes = append(config.HA.Nodes, freeAddress())
	}
	return config
}

func ownRoute(i int, c *adapter.Config) { c.HA.Listen = c.HA.Nodes[i] }

// nodeOf returns the configuration of a group's node, counted from 0.
func nodeOf(group adapter.Config, i int) adapter.Config {
	group.HA.Node = fmt.Sprint("n", i+1)
	ownRoute(i, &group)
	return group
}

func replicated(t testing.TB, count int, config adapter.Config) *rig {
	g := newGroup(t, count, replicatedConfig(count, config), ownRoute)
	g.awaitReplicas()
	return g
}

// status is zero for a node that does not answer.
func (r *rig) status() wire.NodeStatus {
	if r.placement == grouped {
		return r.master().status()
	}
	if r.frozen || (r.child == nil && r.embedded == nil) {
		return wire.NodeStatus{}
	}
	ctx, cancel := context.WithTimeout(r.ctx, 5*time.Second)
	defer cancel()
	return must(client.Survey(ctx, client.Options{URL: r.url, User: root, Password: passwordOf(root)}))(r)[0].Status
}

// machines returns a group's nodes, or the one rig that is no group.
func (r *rig) machines() []*rig {
	if r.placement == grouped {
		return r.nodes
	}
	return []*rig{r}
}

// master waits until one of the nodes serves.
func (r *rig) master() (master *rig) {
	r.Helper()
	if r.placement != grouped {
		return r
	}
	eventually(r, "there is a master", func() bool {
		for _, master = range r.nodes {
			if s := master.status(); s.Role == wire.Master && s.Ready {
				return true
			}
		}
		return false
	})
	return master
}

func (r *rig) standbys() []*rig {
	master := r.master()
	return slices.DeleteFunc(slices.Clone(r.nodes), func(node *rig) bool { return node == master })
}

// awaitReplicas waits until every node has all of every stream, and reaches the master.
func (r *rig) awaitReplicas() {
	r.Helper()
	eventually(r, "every replica is current", func() bool {
		return !slices.ContainsFunc(r.nodes, func(node *rig) bool {
			s := node.status()
			return !s.Ready || s.Problem != "" || slices.ContainsFunc(s.Replicas, func(replica wire.ReplicaInfo) bool { return !replica.Current })
		})
	})
}

func (r *rig) awaitStandby(problem string) {
	r.Helper()
	eventually(r, "the node stands by, because "+problem, func() bool {
		s := r.status()
		return s.Role == wire.Standby && strings.Contains(s.Problem, problem)
	})
}

func (r *rig) awaitLog(text string) {
	r.Helper()
	eventually(r, "the log says "+text, func() bool { return strings.Contains(r.log.String(), text) })
}

// within returns a context that ends soon, for a call that must not succeed.
func (r *rig) within(d time.Duration) context.Context {
	ctx, cancel := context.WithTimeout(r.ctx, d)
	r.Cleanup(cancel)
	return ctx
}

// failOver ends the master, and starts it again once another has taken over.
func (r *rig) failOver(end func(*rig)) {
	r.Helper()
	old := r.master()
	end(old)
	r.master()
	old.start()
}
