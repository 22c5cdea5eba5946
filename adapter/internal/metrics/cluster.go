package metrics

import (
	"github.com/prometheus/client_golang/prometheus"

	"github.com/postbag/postbag/internal/wire"
)

var (
	master         = describe("master", "1 on the node that runs the broker, otherwise 0.")
	ready          = describe("ready", "1 while this node can serve clients, otherwise 0.")
	replicaCurrent = describe("replica_current", "1 while the node's copy of the journal is up to date, otherwise 0.", "node")
	bridgeUp       = describe("bridge_up", "1 while there is a bridge to the neighbour, otherwise 0.", "peer")
	bridgeInDoubt  = describe("bridge_in_doubt", "Forwarded messages that have no verdict yet.", "peer")
	forwarded      = describe("bridge_forwarded_total", "Messages that the neighbour has taken.", "peer")
	received       = describe("bridge_received_total", "Messages taken from the neighbour.", "peer")
	networkBacklog = describe("network_backlog", "Copies and replies that wait here for another broker.", "broker")
)

func describeCluster(descs chan<- *prometheus.Desc) {
	for _, desc := range []*prometheus.Desc{master, ready, replicaCurrent, bridgeUp, bridgeInDoubt, forwarded, received, networkBacklog} {
		descs <- desc
	}
}

func oneIf(holds bool) float64 {
	if holds {
		return 1
	}
	return 0
}

// collectCluster leaves the broker's figures to the master, so that a sum over the nodes is right.
func collectCluster(metrics chan<- prometheus.Metric, s wire.NodeStatus) {
	set := func(desc *prometheus.Desc, kind prometheus.ValueType, value float64, labels ...string) {
		metrics <- prometheus.MustNewConstMetric(desc, kind, value, labels...)
	}
	set(ready, prometheus.GaugeValue, oneIf(s.Ready))
	set(master, prometheus.GaugeValue, oneIf(s.Role != wire.Standby))
	if s.Role == wire.Standby {
		return
	}
	for _, r := range s.Replicas {
		set(replicaCurrent, prometheus.GaugeValue, oneIf(r.Current), r.Node)
	}
	for _, b := range s.Bridges {
		set(bridgeUp, prometheus.GaugeValue, oneIf(b.Up), b.Peer)
		set(bridgeInDoubt, prometheus.GaugeValue, float64(b.InDoubt), b.Peer)
		set(forwarded, prometheus.CounterValue, float64(b.Forwarded), b.Peer)
		set(received, prometheus.CounterValue, float64(b.Received), b.Peer)
	}
	for _, b := range s.Brokers {
		set(networkBacklog, prometheus.GaugeValue, float64(b.Backlog), b.Name)
	}
}
