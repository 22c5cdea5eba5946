package metrics

import (
	"github.com/prometheus/client_golang/prometheus"

	"github.com/postbag/postbag/internal/wire"
)

var (
	linkUp    = describe("link_up", "1 while there is a link to the peer, otherwise 0.", "peer")
	backlog   = describe("transfer_backlog", "Messages in a transfer queue, those in doubt and stuck included.", "peer", "queue")
	oldestAge = describe("transfer_oldest_age_seconds", "Time since the oldest message of a transfer queue was sent.", "peer", "queue")
	inDoubt   = describe("transfer_in_doubt", "Transmitted messages that have no verdict yet.", "peer", "queue")
	held      = describe("transfer_held", "Messages from the peer that wait here for a predecessor.", "peer")
	stuck     = describe("transfer_stuck", "Messages whose transfer failed, either way, and which no dead message queue has taken.", "peer")
)

func describeTransfers(descs chan<- *prometheus.Desc) {
	for _, desc := range []*prometheus.Desc{linkUp, backlog, oldestAge, inDoubt, held, stuck} {
		descs <- desc
	}
}

// collectTransfers sums up what arrives, because a peer chooses those names and could invent any number.
func collectTransfers(metrics chan<- prometheus.Metric, peers []wire.PeerInfo) {
	set := func(desc *prometheus.Desc, value float64, labels ...string) {
		metrics <- prometheus.MustNewConstMetric(desc, prometheus.GaugeValue, value, labels...)
	}
	for _, peer := range peers {
		var allHeld, allStuck int
		for _, out := range peer.Outbound {
			set(backlog, float64(out.Backlog), peer.Name, out.Source)
			set(oldestAge, out.OldestAge.Seconds(), peer.Name, out.Source)
			set(inDoubt, float64(out.InDoubt), peer.Name, out.Source)
			allStuck += out.Stuck
		}
		for _, in := range peer.Inbound {
			allHeld += in.Held
			allStuck += in.Stuck
		}
		set(linkUp, oneIf(peer.Up), peer.Name)
		set(held, float64(allHeld), peer.Name)
		set(stuck, float64(allStuck), peer.Name)
	}
}
