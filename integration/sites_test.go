package integration

import (
	"encoding/json"
	"slices"
	"testing"

	"github.com/postbag/postbag/adapter"
	"github.com/postbag/postbag/internal/wire"
	"github.com/postbag/postbag/jms"
)

const (
	linkSecret = "between tests"
	toOsaka    = jms.Queue("to.osaka")
)

func transferQueue(name jms.Queue, peer string, to jms.Queue) adapter.QueueConfig {
	return adapter.QueueConfig{Name: string(name), Transfer: adapter.TransferConfig{Peer: peer, Queue: string(to)}}
}

// mesh starts named brokers that all dial each other, each through its linkProxy.
func mesh(t *testing.T, where placement, configs ...adapter.Config) []*rig {
	proxies, rigs := make([]*proxy, len(configs)), make([]*rig, len(configs))
	for i := range configs {
		proxies[i] = newProxy(t)
	}
	for i, config := range configs {
		config.Link.Listen, config.Link.Secret = "127.0.0.1:0", linkSecret
		for j, peer := range configs {
			if j != i {
				config.Link.Peers = append(config.Link.Peers, adapter.PeerConfig{Name: peer.Name, Address: proxies[j].Address()})
			}
		}
		rigs[i] = newRig(t, where, config)
		rigs[i].linkProxy = proxies[i]
		proxies[i].SetTarget(rigs[i].linkAddress)
	}
	return rigs
}

func linkedSites(t *testing.T, where placement, sender, receiver adapter.Config) (tokyo, osaka *rig) {
	sender.Name, receiver.Name = "tokyo", "osaka"
	rigs := mesh(t, where, sender, receiver)
	return rigs[0], rigs[1]
}

// twoSites has toOsaka lead to orders.
func twoSites(t *testing.T, where placement, receiver adapter.Config) (tokyo, osaka *rig) {
	t.Parallel()
	return linkedSites(t, where, adapter.Config{HTTP: "127.0.0.1:0", Queues: []adapter.QueueConfig{transferQueue(toOsaka, "osaka", orders)}}, receiver)
}

func (r *rig) peer(name string) wire.PeerInfo {
	r.Helper()
	var peers []wire.PeerInfo
	ok(r, json.Unmarshal(must(jmsHook.Session(r.operator()).Ask(r.ctx, &wire.TransferStatus{}))(r), &peers))
	if i := slices.IndexFunc(peers, func(p wire.PeerInfo) bool { return p.Name == name }); i >= 0 {
		return peers[i]
	}
	return wire.PeerInfo{}
}

func awaitLink(r *rig, peer string, up bool) {
	r.Helper()
	eventually(r, "the link to "+peer+" changes", func() bool { return r.peer(peer).Up == up })
}

// delivered waits until a transfer queue is empty, and takes what has arrived.
func delivered(tokyo, osaka *rig) []string {
	tokyo.Helper()
	tokyo.awaitDepth(toOsaka, 0)
	return osaka.drain(orders)
}
