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
	Peers    func() []wire.PeerInfo
	Status   func() wire.NodeStatus
	Counters *broker.Counters
	Node     func() Node
	// Waiting counts the producers that wait for room, and gives the size of their messages.
	Waiting  func() (by map[wire.Resource]int, bytes int64)
	Holdings func() broker.Holdings
}

func describe(name, help string, labels ...string) *prometheus.Desc {
	return prometheus.NewDesc("postbag_"+name, help, labels, nil)
}

var (
	denied           = describe("requests_denied_total", "Requests that their user had no right to.")
	dead             = describe("dead_messages_total", "Messages moved to the dead message queue.", "cause")
	expiredDeleted   = describe("expired_messages_deleted_total", "Expired messages deleted because no dead message queue could take them.")
	failedDeleted    = describe("failed_messages_deleted_total", "Failed messages deleted by the non-persistent adapter, or by auto_delete_message.")
	changedDeleted   = describe("backlog_messages_deleted_total", "Messages of changed subscriptions, deleted because there is no dead message queue.")
	transientExpired = describe("transient_messages_expired_total", "Expired messages of temporary queues and non-durable subscriptions.")
	repliesDropped   = describe("replies_dropped_total", "Handlers' replies to temporary destinations that had ended.")
	movesStarted     = describe("dead_moves_started_total", "Messages at their delivery limit, by what started their move: the engine's advisory, or the sweep that stands in for a lost one. If only sweep rises, the advisory is not working.", "by")
	missed           = describe("topic_messages_missed_total", "Messages that subscriptions went without, because they were full.")
)

// Describe implements prometheus.Collector.
func (Collector) Describe(descs chan<- *prometheus.Desc) {
	describeQueues(descs)
	describeNode(descs)
	describeTransfers(descs)
	describeCluster(descs)
	describePressure(descs)
	descs <- denied
	descs <- missed
	descs <- dead
	descs <- movesStarted
	descs <- expiredDeleted
	descs <- failedDeleted
	descs <- changedDeleted
	descs <- transientExpired
	descs <- repliesDropped
}

// Collect implements prometheus.Collector.
func (c Collector) Collect(metrics chan<- prometheus.Metric) {
	collectQueues(metrics, c.Queues())
	collectNode(metrics, c.Node())
	collectTransfers(metrics, c.Peers())
	collectCluster(metrics, c.Status())
	totals := c.Counters.Totals()
	c.collectPressure(metrics, totals)
	for cause, count := range totals.Dead {
		metrics <- prometheus.MustNewConstMetric(dead, prometheus.CounterValue, float64(count), string(cause))
	}
	metrics <- prometheus.MustNewConstMetric(expiredDeleted, prometheus.CounterValue, float64(totals.ExpiredDeleted))
	metrics <- prometheus.MustNewConstMetric(failedDeleted, prometheus.CounterValue, float64(totals.FailedDeleted))
	metrics <- prometheus.MustNewConstMetric(changedDeleted, prometheus.CounterValue, float64(totals.ChangedDeleted))
	metrics <- prometheus.MustNewConstMetric(transientExpired, prometheus.CounterValue, float64(totals.TransientExpired))
	metrics <- prometheus.MustNewConstMetric(repliesDropped, prometheus.CounterValue, float64(totals.RepliesDropped))
	metrics <- prometheus.MustNewConstMetric(movesStarted, prometheus.CounterValue, float64(totals.MovesByAdvisory), "advisory")
	metrics <- prometheus.MustNewConstMetric(movesStarted, prometheus.CounterValue, float64(totals.MovesBySweep), "sweep")
	metrics <- prometheus.MustNewConstMetric(missed, prometheus.CounterValue, float64(totals.Missed))
	metrics <- prometheus.MustNewConstMetric(denied, prometheus.CounterValue, float64(totals.Denied))
}
