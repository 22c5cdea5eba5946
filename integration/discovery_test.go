package integration

import (
	"slices"
	"strings"
	"testing"

	"github.com/postbag/postbag/adapter"
	"github.com/postbag/postbag/internal/wire"
)

func (r *rig) awaitDiscovery(address, state, problem string) {
	r.Helper()
	eventually(r, address+" is "+state+" "+problem, func() bool {
		return slices.ContainsFunc(r.status().Discovered, func(d wire.DiscoveryInfo) bool {
			return d.Address == address && d.State == state && strings.Contains(d.Problem, problem)
		})
	})
}

func TestC6_OneStaticListServesEveryBroker(t *testing.T) {
	t.Parallel()
	configs := []adapter.Config{member("a"), member("b"), member("c")}
	list := "static:(" + configs[0].Link.Listen + ", tcp://" + configs[1].Link.Listen + ",nats://" + configs[2].Link.Listen + ")"
	var m []*rig
	for _, config := range configs {
		config.Network.Discovery = []string{list}
		m = append(m, join(t, config))
	}
	for i, r := range m {
		r.awaitHops(m[(i+1)%3].config.Name, 1)
		r.send(orders, r.config.Name)
	}
	equal(t, "what arrived", slices.Sorted(slices.Values(next(t, m[0].collect(orders), 3))), []string{"a", "b", "c"})
}

func TestC6_DiscoveryGivesAddressesAndNoTrust(t *testing.T) {
	t.Parallel()
	config := member("a")
	config.Network.MaxHops = 1
	config.Link.Peers = []adapter.PeerConfig{{Name: "partner", Secret: "its own"}, {Name: "confined", Queues: []string{"invoices"}}}
	a := join(t, config)
	a.send(orders, "private")
	for name, secret := range map[string]string{"stranger": "another", "partner": linkSecret, "a": linkSecret} {
		config := member(name, a)
		config.Link.Secret = secret
		r := join(t, config)
		r.awaitDiscovery(a.linkProxy.Address(), "retrying", map[bool]string{true: "both brokers are named", false: "refused the link"}[name == "a"])
		r.stop()
	}
	// A peer that is trusted less gets a link, for its transfers, and no bridge.
	for name, secret := range map[string]string{"partner": "its own", "confined": linkSecret} {
		config := member(name, a)
		config.Link.Secret, config.Queues = secret, []adapter.QueueConfig{transferQueue(toOsaka, "a", invoices)}
		r := join(t, config)
		r.collect(orders)
		r.send(toOsaka, name)
		r.awaitDepth(toOsaka, 0)
	}
	equal(t, "the bridges", a.status().Bridges, nil)
	equal(t, "the orders", a.browse(orders), []string{"private"})
}

func TestC7_WhatABrokerDoesWithEachEvent(t *testing.T) {
	t.Parallel()
	peer, late, config := join(t, member("peer")), member("late"), member("a")
	alias := newProxy(t)
	alias.SetTarget(config.Link.Listen)
	withOptions := peer.linkAddress + "?nonsense=1"
	config.Network.Allow = []string{"127.0.0.1", "10.0.0.0/8"}
	config.Network.Discovery = []string{"static:(" + strings.Join([]string{
		"no port", config.Link.Listen, alias.Address(), "127.0.0.2:1", withOptions, withOptions, peer.linkProxy.Address(), late.Link.Listen,
	}, ",") + ")?initialReconnectDelay=20&maxReconnectDelay=200"}
	a := join(t, config)

	a.awaitDiscovery("no port", "malformed", "")
	a.awaitLog("address is malformed")
	a.awaitDiscovery(config.Link.Listen, "self", "")
	a.awaitDiscovery(alias.Address(), "self", "")
	a.awaitDiscovery("127.0.0.2:1", "filtered", "")
	a.awaitLog("connecting without them")
	// The same broker, at the same address twice and at another, has one link that lasts.
	eventually(t, "both of the peer's addresses are connected", func() bool {
		return len(slices.DeleteFunc(a.status().Discovered, func(d wire.DiscoveryInfo) bool { return d.State != "connected" })) == 2 && a.bridge("peer").Up
	})
	equal(t, "the events", len(a.status().Discovered), 7)

	a.awaitDiscovery(late.Link.Listen, "retrying", "refused")
	r := join(t, late)
	for range 2 {
		a.awaitHops("late", 1)
		r.kill()
		a.awaitHops("late", 0)
		a.awaitDiscovery(late.Link.Listen, "retrying", "refused")
		r.start()
	}
}

func TestC7_TheConnectionFilterAlsoKeepsOutThoseWhoDialIn(t *testing.T) {
	t.Parallel()
	config := member("a")
	config.Network.Allow = []string{"10.0.0.0/8"}
	a := join(t, config)
	join(t, member("b", a)).awaitDiscovery(a.linkProxy.Address(), "retrying", "refused the link")
	a.awaitLog("network.allow does not list")
}

func TestC7_ADiscoveredBrokerIsDialledWithTLS(t *testing.T) {
	t.Parallel()
	certificates, config := selfSigned(t), member("a")
	config.TLS = certificates
	config.TLS.OneWay = []string{"links"}
	a := join(t, config)
	join(t, member("plain", a)).awaitDiscovery(a.linkProxy.Address(), "retrying", "certificate")
	config = member("b", a)
	config.TLS, config.Link.Listen = adapter.TLSConfig{CA: certificates.CA}, ""
	join(t, config).awaitHops("a", 1)
}
