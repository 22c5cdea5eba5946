// Package metrics presents a broker's figures to Prometheus.
package metrics

import (
	"github.com/prometheus/client_golang/prometheus"

	"github.com/postbag/postbag/adapter/internal/broker"
	"github.com/postbag/postbag/internal/wire"
)

// Collector reads the figures afresh at each scrape.
type Collector struct {
	Queues   func() []wire.QueueInfo
	Counters *broker.Counters
}

func describe(name, help string, labels ...string) *prometheus.Desc {
	return prometheus.NewDesc("postbag_"+name, help, labels, nil)
}

var queueGauges = []struct {
	desc  *prometheus.Desc
	value func(wire.QueueInfo) float64
}{
	{
		describe("queue_depth", "Unsettled messages, those in flight and delayed included.", "queue"),
		func(q wire.QueueInfo) float64 { return float64(q.Depth) },
	},
	{
		describe("queue_bytes", "Size of the unsettled messages.", "queue"),
		func(q wire.QueueInfo) float64 { return float64(q.Bytes) },
	},
	{
		describe("queue_in_flight", "Messages with a consumer, prefetched or being handled.", "queue"),
		func(q wire.QueueInfo) float64 { return float64(q.InFlight) },
	},
	{
		describe("queue_oldest_age_seconds", "Time since the oldest unsettled message arrived.", "queue"),
		func(q wire.QueueInfo) float64 { return q.OldestAge.Seconds() },
	},
	{
		describe("queue_consumers", "Open consumers.", "queue"),
		func(q wire.QueueInfo) float64 { return float64(q.Consumers) },
	},
}

var (
	dead           = describe("dead_messages_total", "Messages moved to the dead message queue.", "cause")
	expiredDeleted = describe("expired_messages_deleted_total", "Expired messages deleted because no dead message queue could take them.")
	failedDeleted  = describe("failed_messages_deleted_total", "Failed messages deleted by the non-persistent adapter.")
)

// Describe implements prometheus.Collector.
func (Collector) Describe(descs chan<- *prometheus.Desc) {
	for _, gauge := range queueGauges {
		descs <- gauge.desc
	}
	descs <- dead
	descs <- expiredDeleted
	descs <- failedDeleted
}

// Collect implements prometheus.Collector.
func (c Collector) Collect(metrics chan<- prometheus.Metric) {
	for _, q := range c.Queues() {
		for _, gauge := range queueGauges {
			metrics <- prometheus.MustNewConstMetric(gauge.desc, prometheus.GaugeValue, gauge.value(q), q.Name)
		}
	}
	totals := c.Counters.Totals()
	for cause, count := range totals.Dead {
		metrics <- prometheus.MustNewConstMetric(dead, prometheus.CounterValue, float64(count), string(cause))
	}
	metrics <- prometheus.MustNewConstMetric(expiredDeleted, prometheus.CounterValue, float64(totals.ExpiredDeleted))
	metrics <- prometheus.MustNewConstMetric(failedDeleted, prometheus.CounterValue, float64(totals.FailedDeleted))
}
