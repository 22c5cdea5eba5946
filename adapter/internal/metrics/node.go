package metrics

import (
	"github.com/prometheus/client_golang/prometheus"

	"github.com/postbag/postbag/internal/version"
	"github.com/postbag/postbag/internal/wire"
)

// Node is what a process knows of itself, whether or not it is the master.
type Node struct {
	// DiskReserve is 0 if the store's disk cannot be seen.
	DiskFree, DiskReserve int64
	// OtherDisks are the other replicas'. They are for the status: each node has metrics of its own.
	OtherDisks []wire.DiskInfo
	// Nodes is 0 unless it is a replica.
	Nodes, Reachable int
	LoginsRefused    uint64
	// ReloadedAt is in seconds since 1970. The start counts as a reload that has succeeded.
	ReloadFailed bool
	ReloadedAt   int64
}

var (
	buildInfo     = describe("build_info", "1, with the version of Postbag.", "version")
	diskFree      = describe("disk_free_bytes", "Free space under the data directory. An external cluster has none, and a database only while its disk is full.")
	diskReserve   = describe("disk_reserve_bytes", "The free space at which sends are refused.")
	nodes         = describe("replica_nodes", "Nodes of the replicated group.")
	reachable     = describe("replica_nodes_reachable", "Nodes that this one is connected to, itself included.")
	loginsRefused = describe("logins_refused_total", "Logins with a wrong user or password.")
	reloadOK      = describe("config_last_reload_successful", "0 if the last reload was refused, and otherwise 1.")
	reloadedAt    = describe("config_last_reload_success_timestamp_seconds", "When the settings in force were read, at the start or by a reload.")
)

func describeNode(descs chan<- *prometheus.Desc) {
	for _, desc := range []*prometheus.Desc{buildInfo, diskFree, diskReserve, nodes, reachable, loginsRefused, reloadOK, reloadedAt} {
		descs <- desc
	}
}

func collectNode(metrics chan<- prometheus.Metric, n Node) {
	metrics <- prometheus.MustNewConstMetric(buildInfo, prometheus.GaugeValue, 1, version.String())
	metrics <- prometheus.MustNewConstMetric(loginsRefused, prometheus.CounterValue, float64(n.LoginsRefused))
	succeeded := 1.0
	if n.ReloadFailed {
		succeeded = 0
	}
	metrics <- prometheus.MustNewConstMetric(reloadOK, prometheus.GaugeValue, succeeded)
	metrics <- prometheus.MustNewConstMetric(reloadedAt, prometheus.GaugeValue, float64(n.ReloadedAt))
	if n.DiskReserve > 0 {
		metrics <- prometheus.MustNewConstMetric(diskFree, prometheus.GaugeValue, float64(n.DiskFree))
		metrics <- prometheus.MustNewConstMetric(diskReserve, prometheus.GaugeValue, float64(n.DiskReserve))
	}
	if n.Nodes > 0 {
		metrics <- prometheus.MustNewConstMetric(nodes, prometheus.GaugeValue, float64(n.Nodes))
		metrics <- prometheus.MustNewConstMetric(reachable, prometheus.GaugeValue, float64(n.Reachable))
	}
}
