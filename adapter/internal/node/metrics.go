package node

import (
	"net/http"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/postbag/postbag/adapter/internal/broker"
	"github.com/postbag/postbag/adapter/internal/metrics"
	"github.com/postbag/postbag/internal/wire"
)

// Collector returns the metrics, which are read afresh at each scrape.
func (n *Node) Collector() prometheus.Collector {
	return metrics.Collector{
		Queues: n.describeQueues, Peers: n.describePeers, Status: n.servingStatus, Node: n.describeNode,
		Waiting: n.waitingProducers, Holdings: n.holdings, Counters: &n.counters,
	}
}

func (n *Node) metricsPage() http.Handler {
	registry := prometheus.NewRegistry()
	registry.MustRegister(n.Collector(), collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	return promhttp.HandlerFor(registry, promhttp.HandlerOpts{})
}

func (n *Node) describeNode() metrics.Node {
	figures := n.backend.describe()
	figures.LoginsRefused = n.users.Refusals()
	figures.ReloadFailed = n.reloads.failed.Load()
	figures.ReloadedAt = n.reloads.succeededAt.Load()
	return figures
}

func (n *Node) describeQueues() []wire.QueueInfo {
	if i := n.current.Load(); i != nil {
		return i.broker.Describe()
	}
	return nil
}

func (n *Node) describePeers() []wire.PeerInfo {
	if i := n.current.Load(); i != nil {
		return i.broker.DescribePeers()
	}
	return nil
}

func (n *Node) waitingProducers() (by map[wire.Resource]int, bytes int64) {
	if i := n.current.Load(); i != nil {
		return i.broker.WaitingProducers()
	}
	return nil, 0
}

func (n *Node) holdings() broker.Holdings {
	if i := n.current.Load(); i != nil {
		return i.broker.Holdings()
	}
	return broker.Holdings{}
}
