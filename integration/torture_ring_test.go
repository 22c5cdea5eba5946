//go:build unix && torture

package integration

import (
	"slices"
	"testing"
	"time"
)

// Three brokers in a ring, of which the pair has the subscriptions and the sinks.
// Every other client is at one of them at random, and moves each time that it is killed.
func TestTortureOfARing(t *testing.T) {
	a := join(t, tortureConfig(member("a")))
	g, masterSlave := pair(t, tortureConfig(member("pair", a)))
	config := tortureConfig(member("b", a))
	config.Network.Discovery = append(config.Network.Discovery, masterSlave)
	b := join(t, config)
	x := prepareTorture(t, *tortureSeed, g, g, "")
	x.members = []*rig{a, b}
	for _, r := range x.members {
		r.ctx = t.Context()
		r.awaitSubscriptions("pair", 1)
	}
	x.begin()
	anyNode := func() *rig { return slices.Concat(x.members, g.nodes)[x.random.IntN(4)] }
	x.inflict(append([]fault{
		{"member killed", 12, func(x *torture) { x.members[x.random.IntN(2)].crash() }},
		{"member frozen", 2, func(x *torture) { x.freeze(x.members[x.random.IntN(2)].child) }},
		{"client moved", 25, (*torture).killClient},
		{"link cut", 6, func(x *torture) { anyNode().linkProxy.Cut() }},
		{"link cut", 6, func(x *torture) {
			p := anyNode().linkProxy
			[]func(){p.LoseAnswers, p.LoseRequests}[x.random.IntN(2)]()
			x.linger(200 * time.Millisecond)
			p.Cut()
		}},
		{"ring opened", 5, func(x *torture) {
			defer x.master().sever()()
			x.linger(3 * time.Second)
		}},
	}, failoverFaults...), func() bool {
		// Each fault should find the forwarding under way.
		a.awaitHops("b", 1)
		eventually(t, "the pair is in the ring", func() bool { return a.remote("pair").Hops > 0 })
		return x.failovers() >= *tortureFailovers && x.faults["client moved"] >= *tortureFailovers
	})
	x.pass()
}
