//go:build unix && torture

package integration

import (
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/postbag/postbag/adapter"
	"github.com/postbag/postbag/internal/wire"
)

// frozenMaster wakes it at any moment of its successor's start, or later.
var frozenMaster = fault{masterFrozen, 10, func(x *torture) {
	wake := x.master().freezeNode()
	defer wake()
	eventually(x, "a successor has started", func() bool {
		return slices.ContainsFunc(x.nodes, func(node *rig) bool {
			s := node.status()
			return s.Role == wire.Master || strings.HasSuffix(s.Problem, "is recovering")
		})
	})
	if x.random.IntN(2) == 0 {
		x.linger(3 * time.Second)
	}
}}

var replicaFaults = append([]fault{
	frozenMaster,
	{"standby's disk lost", 3, func(x *torture) {
		standby := x.standbys()[x.random.IntN(2)]
		standby.kill()
		ok(x, os.RemoveAll(standby.config.DataDir))
		standby.start()
	}},
	{"all killed", 1, func(x *torture) {
		for _, node := range x.nodes {
			node.kill()
		}
		for _, node := range x.nodes {
			node.start()
		}
	}},
}, failoverFaults...)

func TestTortureOfFailoverAmongReplicas(t *testing.T) {
	x := tortureGroup(t, replicated(t, 3, tortureConfig(adapter.Config{})))
	x.inflict(replicaFaults, x.untilFailovers(*tortureFailovers, masterFrozen))
	x.pass()
}

func TestTortureOfFailoverOnAnExternalCluster(t *testing.T) {
	cluster := newNATSCluster(t, 3, "8MB", "")
	x := tortureGroup(t, newGroup(t, 2, cluster.config(tortureConfig(adapter.Config{})), func(_ int, c *adapter.Config) { c.HA.Lease = 2 * time.Second }))
	serverKilled := fault{"NATS server killed", 5, func(x *torture) {
		i := x.random.IntN(len(cluster.servers))
		cluster.servers[i].kill()
		x.linger(2 * time.Second)
		cluster.start(i)
		x.awaitLeaders()
	}}
	x.inflict(append([]fault{frozenMaster, serverKilled}, failoverFaults...), x.untilFailovers(*tortureFailovers, masterFrozen, serverKilled.name))
	x.pass()
}

func (x *torture) awaitLeaders() {
	eventually(x, "every replica is current", func() bool {
		return !slices.ContainsFunc(x.status().Replicas, func(r wire.ReplicaInfo) bool { return !r.Current })
	})
}
