package metrics

import (
	"github.com/prometheus/client_golang/prometheus"

	"github.com/postbag/postbag/adapter/internal/broker"
	"github.com/postbag/postbag/internal/wire"
)

var (
	lockHeld          = describe("lock_held_seconds", "A histogram of how long each step held the broker's one lock. Every client waits for a step that is under way.")
	producersWaiting  = describe("producers_waiting", "Producers whose send or commit waits for room: in a queue, on the disk or in memory.", "for")
	parkedBytes       = describe("parked_bytes", "Size of the messages that wait for room, and are not yet stored.")
	parkedLost        = describe("parked_sends_lost_total", "Sends without an answer that waited for room, and were given up.")
	spilled           = describe("messages_spilled_total", "Messages that would have stayed in memory, and went to the store for lack of room.")
	subscribersClosed = describe("slow_subscribers_closed_total", "Non-durable subscriptions that were closed at their limit.")
	schedules         = describe("schedules", "Schedules, and messages that wait in the scheduler for their time.")
	schedulesWaiting  = describe("schedules_waiting", "Schedules that are due, and wait for room in their destination.")
	idempotencyKeys   = describe("idempotency_keys", "Idempotency keys that are remembered, of at most 2,000,000.")
	prepared          = describe("transactions_prepared", "XA branches that are prepared, and wait for their transaction manager.")
	oldestPrepared    = describe("transaction_oldest_prepared_seconds", "For how long the oldest XA branch has been prepared.")
	requestsDropped   = describe("requests_dropped_total", "Requestors' messages that expired or failed, and so were deleted.")
	cancelsTooLate    = describe("cancels_too_late_total", "Cancels whose message no longer waited.")
	policyDeleted     = describe("policy_messages_deleted_total", "Messages that a policy deleted: as expired, or with an idle subscription.", "reason")
)

func describePressure(descs chan<- *prometheus.Desc) {
	for _, desc := range []*prometheus.Desc{
		lockHeld, producersWaiting, parkedBytes, parkedLost, spilled, subscribersClosed, policyDeleted,
		schedules, schedulesWaiting, idempotencyKeys, prepared, oldestPrepared, requestsDropped, cancelsTooLate,
	} {
		descs <- desc
	}
}

func (c Collector) collectPressure(metrics chan<- prometheus.Metric, totals broker.Totals) {
	steps, locked, within := c.Counters.Steps()
	metrics <- prometheus.MustNewConstHistogram(lockHeld, steps, locked.Seconds(), within)

	by, bytes := c.Waiting()
	for resource, count := range map[string]int{
		"queue": by[wire.QueueLimits], "disk": by[wire.Disk], "memory": by[wire.Memory] + by[wire.TransientMemory] + by[wire.Heap],
	} {
		metrics <- prometheus.MustNewConstMetric(producersWaiting, prometheus.GaugeValue, float64(count), resource)
	}
	metrics <- prometheus.MustNewConstMetric(parkedBytes, prometheus.GaugeValue, float64(bytes))

	held := c.Holdings()
	metrics <- prometheus.MustNewConstMetric(schedules, prometheus.GaugeValue, float64(held.Schedules))
	metrics <- prometheus.MustNewConstMetric(schedulesWaiting, prometheus.GaugeValue, float64(held.WaitingSchedules))
	metrics <- prometheus.MustNewConstMetric(idempotencyKeys, prometheus.GaugeValue, float64(held.IdempotencyKeys))
	metrics <- prometheus.MustNewConstMetric(prepared, prometheus.GaugeValue, float64(held.Prepared))
	metrics <- prometheus.MustNewConstMetric(oldestPrepared, prometheus.GaugeValue, held.OldestPrepared.Seconds())

	count := func(desc *prometheus.Desc, value uint64, labels ...string) {
		metrics <- prometheus.MustNewConstMetric(desc, prometheus.CounterValue, float64(value), labels...)
	}
	count(parkedLost, totals.ParkedLost)
	count(requestsDropped, totals.RequestsDropped)
	count(cancelsTooLate, totals.CancelsTooLate)
	count(spilled, totals.Spilled)
	count(subscribersClosed, totals.SubscribersClosed)
	count(policyDeleted, totals.ExpiredByPolicy, "expired")
	count(policyDeleted, totals.IdleDeleted, "idle")
}
