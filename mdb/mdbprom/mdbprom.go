// Package mdbprom counts and times the calls of handlers, for Prometheus:
//
//	metrics := mdbprom.New()
//	prometheus.MustRegister(metrics)
//	container.Use(metrics.Middleware)
package mdbprom

import (
	"context"
	"strings"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/postbag/postbag/internal/client"
	"github.com/postbag/postbag/internal/hook"
	"github.com/postbag/postbag/mdb"
)

var mdbHook = hook.Open(new(mdb.Container))

// Metrics is a [prometheus.Collector], which several containers may share. The zero value works.
// Each metric has the label handler, which is the spec's Name or else its destination.
//
//   - postbag_handler_calls_total has the label outcome: ok, failed, rejected or snoozed. A panic has failed.
//   - postbag_handler_duration_seconds is a histogram of the calls, without the commit to the broker.
//   - postbag_handler_running is the calls under way.
type Metrics struct {
	made     sync.Once
	calls    *prometheus.CounterVec
	duration *prometheus.HistogramVec
	running  *prometheus.GaugeVec
}

// New returns metrics that are yet to be registered.
func New() *Metrics { return new(Metrics) }

func (m *Metrics) makeVectors() {
	m.calls = prometheus.NewCounterVec(prometheus.CounterOpts{
		Name: "postbag_handler_calls_total", Help: "Calls of a handler that have ended, by outcome.",
	}, []string{"handler", "outcome"})
	m.duration = prometheus.NewHistogramVec(prometheus.HistogramOpts{
		Name: "postbag_handler_duration_seconds", Help: "How long the calls of a handler took.",
		Buckets: []float64{.001, .005, .01, .05, .1, .5, 1, 5, 10, 60, 600},
	}, []string{"handler"})
	m.running = prometheus.NewGaugeVec(prometheus.GaugeOpts{
		Name: "postbag_handler_running", Help: "Calls of a handler that are under way.",
	}, []string{"handler"})
}

// Middleware is for [mdb.Container.Use].
func (m *Metrics) Middleware(next mdb.Handler) mdb.Handler {
	if m == nil {
		return nil // Run reports it
	}
	m.made.Do(m.makeVectors)
	return mdb.HandlerFunc(func(ctx context.Context, d *mdb.Delivery) error {
		name := strings.ToValidUTF8(mdbHook.HandlerName(ctx), "?") // Prometheus panics at any other label
		running := m.running.WithLabelValues(name)
		running.Inc()
		started := time.Now()
		err := client.ErrNoReturn
		defer func() {
			running.Dec()
			m.duration.WithLabelValues(name).Observe(time.Since(started).Seconds())
			m.calls.WithLabelValues(name, string(client.OutcomeOf(err))).Inc()
		}()
		err = next.OnMessage(ctx, d)
		return err
	})
}

// Describe implements [prometheus.Collector].
func (m *Metrics) Describe(descriptions chan<- *prometheus.Desc) {
	m.made.Do(m.makeVectors)
	m.calls.Describe(descriptions)
	m.duration.Describe(descriptions)
	m.running.Describe(descriptions)
}

// Collect implements [prometheus.Collector].
func (m *Metrics) Collect(metrics chan<- prometheus.Metric) {
	m.made.Do(m.makeVectors)
	m.calls.Collect(metrics)
	m.duration.Collect(metrics)
	m.running.Collect(metrics)
}
