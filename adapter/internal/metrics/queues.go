package metrics

import (
	"cmp"
	"slices"
	"strings"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/postbag/postbag/internal/message"
	"github.com/postbag/postbag/internal/wire"
)

// maxLabelled is how many queues, and how many subscriptions, have series of their
// own. Clients choose the names, and could otherwise invent any number.
const maxLabelled = 1000

// figure is one number, as it is named for a queue and for a subscription.
type figure struct {
	queue, subscription *prometheus.Desc
	kind                prometheus.ValueType
	value               func(wire.QueueInfo) float64
}

func newFigure(name, help string, value func(wire.QueueInfo) float64) figure {
	kind := prometheus.GaugeValue
	if strings.HasSuffix(name, "_total") {
		kind = prometheus.CounterValue
	}
	return figure{describe("queue_"+name, help, "queue"), describe("subscription_"+name, help, "topic", "subscription", "client_id"), kind, value}
}

var figures = []figure{
	newFigure("depth", "Unsettled messages, those in flight and delayed included.", func(q wire.QueueInfo) float64 { return float64(q.Depth) }),
	newFigure("bytes", "Size of the unsettled messages.", func(q wire.QueueInfo) float64 { return float64(q.Bytes) }),
	newFigure("in_flight", "Messages with a consumer, prefetched or being handled.", func(q wire.QueueInfo) float64 { return float64(q.InFlight) }),
	newFigure("delayed", "Messages that wait for their delivery time or for a retry.", func(q wire.QueueInfo) float64 { return float64(q.Delayed) }),
	newFigure("waiting_for_room", "Messages whose handler sent to a full or stopped destination.", func(q wire.QueueInfo) float64 { return float64(q.WaitingForRoom) }),
	newFigure("producers_waiting", "Producers whose send or commit waits for room here.", func(q wire.QueueInfo) float64 { return float64(q.WaitingProducers) }),
	newFigure("oldest_age_seconds", "Time for which the oldest unsettled message has been due.", func(q wire.QueueInfo) float64 { return q.OldestAge.Seconds() }),
	newFigure("longest_hold_seconds", "Time for which a consumer has had the oldest message in flight.", func(q wire.QueueInfo) float64 { return q.LongestHold.Seconds() }),
	newFigure("unattended", "1 if messages are ready and no broker has a consumer for them. Never for the dead message queue or a transfer queue.", func(q wire.QueueInfo) float64 { return oneIf(q.Unattended) }),
	newFigure("consumers", "Open consumers.", func(q wire.QueueInfo) float64 { return float64(q.Consumers) }),
	newFigure("added_total", "Messages that have arrived.", func(q wire.QueueInfo) float64 { return float64(q.Added) }),
	newFigure("removed_total", "Messages that have left: acknowledged, dead, passed on or purged.", func(q wire.QueueInfo) float64 { return float64(q.Removed) }),
}

var dmqDepth = describe("dmq_depth", "Messages in the dead message queue.", "queue")

func describeQueues(descs chan<- *prometheus.Desc) {
	for _, f := range figures {
		descs <- f.queue
		descs <- f.subscription
	}
	descs <- dmqDepth
}

// collectQueues leaves out what comes and goes with a connection, which would leave a trail of series.
func collectQueues(metrics chan<- prometheus.Metric, all []wire.QueueInfo) {
	var queues, subscriptions []wire.QueueInfo
	for _, q := range all {
		if s := q.Subscription; s != nil && s.Durable {
			subscriptions = append(subscriptions, q)
		} else if s == nil && !message.IsTemporary(q.Name) {
			queues = append(queues, q)
		}
		if q.DMQ {
			metrics <- prometheus.MustNewConstMetric(dmqDepth, prometheus.GaugeValue, float64(q.Depth), q.Name)
		}
	}
	for _, q := range slices.Concat(bounded(queues, nil), bounded(subscriptions, new(wire.SubscriptionInfo))) {
		for _, f := range figures {
			switch s := q.Subscription; {
			case q.Name == "" && f.kind == prometheus.CounterValue: // the sum falls when one of them is deleted
			case s != nil:
				metrics <- prometheus.MustNewConstMetric(f.subscription, f.kind, f.value(q), s.Topic, q.Name, s.ClientID)
			default:
				metrics <- prometheus.MustNewConstMetric(f.queue, f.kind, f.value(q), q.Name)
			}
		}
	}
}

// bounded keeps the oldest, so that no series comes and goes, and sums up the rest under no name.
func bounded(queues []wire.QueueInfo, subscription *wire.SubscriptionInfo) []wire.QueueInfo {
	if len(queues) <= maxLabelled {
		return queues
	}
	slices.SortFunc(queues, func(x, y wire.QueueInfo) int { return cmp.Compare(x.ID, y.ID) })
	rest := wire.QueueInfo{Subscription: subscription}
	for _, q := range queues[maxLabelled:] {
		rest.Depth += q.Depth
		rest.Bytes += q.Bytes
		rest.InFlight += q.InFlight
		rest.Delayed += q.Delayed
		rest.WaitingForRoom += q.WaitingForRoom
		rest.WaitingProducers += q.WaitingProducers
		rest.Consumers += q.Consumers
		rest.LongestHold = max(rest.LongestHold, q.LongestHold)
		rest.Unattended = rest.Unattended || q.Unattended
		rest.OldestAge = max(rest.OldestAge, q.OldestAge)
	}
	return append(queues[:maxLabelled], rest)
}
