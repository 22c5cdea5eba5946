//go:build namespaces

package integration

import (
	"fmt"
	"testing"

	"github.com/postbag/postbag/adapter"
	"github.com/postbag/postbag/jms"
)

func replicatedOnHosts(t *testing.T, config adapter.Config) (g *rig, hostOf map[*rig]*host) {
	hosts, hostOf := newHosts(t, 3), map[*rig]*host{}
	config.HA = adapter.HAConfig{Mode: adapter.Replicated, Secret: "between nodes", Listen: "0.0.0.0:6222"}
	for _, h := range hosts {
		config.HA.Nodes = append(config.HA.Nodes, h.forPeers+":6222")
	}
	var nodes []*rig
	for i, h := range hosts {
		config.HA.Node = fmt.Sprint("n", i+1)
		nodes = append(nodes, h.run(config))
		hostOf[nodes[i]] = h
	}
	g = groupOf(t, nodes...)
	g.awaitReplicas()
	return g, hostOf
}

func TestC3_AMasterInAPartitionConfirmsNothingAndItsClientsMoveOn(t *testing.T) {
	t.Parallel()
	g, hostOf := replicatedOnHosts(t, adapter.Config{})
	old, others := g.master(), g.standbys()
	loyal := old.session(jms.AutoAcknowledge).CreateProducer()
	mobile := g.sessionOf(&jms.ConnectionFactory{URL: old.url + "," + others[0].url}, jms.AutoAcknowledge).CreateProducer()
	g.sendWith(mobile, orders, "before")
	mend := hostOf[old].cutOff()
	stuck := background(func() error { return g.trySend(loyal, invoices) })
	g.sendWith(mobile, orders, "during")
	select {
	case err := <-stuck:
		t.Fatalf("the send to the minority ended with %v", err)
	default:
	}
	old.awaitStandby("no quorum")
	mend()
	ok(t, await(t, stuck, "the send that was in doubt"))
	equal(t, "the orders", g.drain(orders), []string{"before", "during"})
	equal(t, "the invoices", g.drain(invoices), []string{"attempt"})
}

func TestC6_MulticastFindsTheBrokersOfOneGroup(t *testing.T) {
	t.Parallel()
	hosts := newHosts(t, 4)
	run := func(h *host, name, listen, options, secret string) *rig {
		return h.run(adapter.Config{
			Name: name, Link: adapter.LinkConfig{Listen: listen, Secret: secret},
			Network: adapter.NetworkConfig{Discovery: []string{"multicast://default?" + options}},
		})
	}
	other := run(hosts[0], "other", "0.0.0.0:7422", "group=another", linkSecret)
	silent := hosts[0].run(adapter.Config{Name: "silent", Link: adapter.LinkConfig{Listen: "0.0.0.0:7423", Secret: linkSecret}})
	stranger := run(hosts[3], "stranger", "0.0.0.0:7422", "group=倉庫", "another secret")
	a := run(hosts[1], "a", "0.0.0.0:7422", "group=倉庫", linkSecret)
	neighbour := run(hosts[1], "same-host", "", "group=倉庫", linkSecret)
	b := run(hosts[2], "b", hosts[2].forPeers+":0", "group=倉庫&interface=peers", linkSecret)

	a.awaitHops("b", 1)
	a.awaitHops(neighbour.config.Name, 1)
	a.awaitDiscovery(hosts[3].forPeers+":7422", "retrying", "refused the link")
	a.send(orders, "found")
	equal(t, "at b", next(t, b.collect(orders), 1), []string{"found"})
	b.crash()
	a.send(invoices, "found again")
	equal(t, "at b", next(t, b.collect(invoices), 1), []string{"found again"})
	for _, r := range []*rig{other, silent, stranger} {
		equal(t, "the bridges of "+r.config.Name, r.status().Bridges, nil)
	}
	equal(t, "what the other group found", other.status().Discovered, nil)
}
