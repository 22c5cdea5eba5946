package integration

import (
	"context"
	"slices"
	"strings"
	"testing"

	"github.com/postbag/postbag/adapter"
	"github.com/postbag/postbag/internal/wire"
	"github.com/postbag/postbag/jms"
)

// member returns the configuration of a network's broker that dials the given ones.
func member(name string, dials ...*rig) adapter.Config {
	config := adapter.Config{Name: name, Link: adapter.LinkConfig{Listen: freeAddress(), Secret: linkSecret}}
	var addresses []string
	for _, r := range dials {
		addresses = append(addresses, r.linkProxy.Address())
	}
	if len(dials) > 0 {
		config.Network.Discovery = []string{"static:(" + strings.Join(addresses, ",") + ")"}
	}
	return config
}

// join starts a member in a process of its own, behind a linkProxy.
func join(t testing.TB, config adapter.Config) *rig {
	return newRig(t, ownProcess, config).withLinkProxy()
}

func (r *rig) withLinkProxy() *rig {
	r.linkProxy = newProxy(r)
	r.linkProxy.SetTarget(r.linkAddress)
	return r
}

// chain links each member to the one before, and waits until the ends know each other.
func chain(t *testing.T, count int, adjust ...func(int, *adapter.Config)) (members []*rig) {
	t.Parallel()
	for i := range count {
		config := member(string(rune('a'+i)), members[max(i-1, 0):]...)
		for _, change := range adjust {
			change(i, &config)
		}
		members = append(members, join(t, config))
	}
	members[0].awaitHops(members[count-1].config.Name, count-1)
	members[count-1].awaitHops("a", count-1)
	return members
}

func (r *rig) remote(name string) wire.RemoteInfo {
	brokers := append(r.status().Brokers, wire.RemoteInfo{Name: name})
	return brokers[slices.IndexFunc(brokers, func(b wire.RemoteInfo) bool { return b.Name == name })]
}

func (r *rig) bridge(peer string) wire.BridgeInfo {
	bridges := append(r.status().Bridges, wire.BridgeInfo{Peer: peer})
	return bridges[slices.IndexFunc(bridges, func(b wire.BridgeInfo) bool { return b.Peer == peer })]
}

func (r *rig) awaitHops(name string, hops int) {
	r.Helper()
	eventually(r, "the way to "+name+" changes", func() bool { return r.remote(name).Hops == hops })
}

func (r *rig) awaitSubscriptions(at string, count int) {
	r.Helper()
	eventually(r, "the subscriptions at "+at+" are known", func() bool { return r.remote(at).Subscriptions == count })
}

func (r *rig) awaitWant(peer string, q jms.Queue, wanted bool) {
	r.Helper()
	eventually(r, peer+"'s want changes", func() bool { return slices.Contains(r.bridge(peer).Wanted, string(q)) == wanted })
}

// sever keeps the members that dial this one from it, until the result is called.
func (r *rig) sever() (mend func()) {
	r.linkProxy.SetTarget("")
	r.linkProxy.Cut()
	return func() { r.linkProxy.SetTarget(r.linkAddress) }
}

// collect has a listener pass on each text.
func (r *rig) collect(from jms.Destination, options ...jms.ConsumerOption) <-chan string {
	texts := make(chan string, 1<<16)
	_, consumer := r.consumer(jms.AutoAcknowledge, from, options...)
	r.listen(consumer, func(_ context.Context, m *jms.Message) error { texts <- textOf(m); return nil })
	return texts
}

func next(t testing.TB, texts <-chan string, count int) (got []string) {
	t.Helper()
	for range count {
		got = append(got, await(t, texts, "a message"))
	}
	return got
}
