package integration

import (
	"context"
	"maps"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/testutil"
	"go.opentelemetry.io/otel/trace"

	"github.com/postbag/postbag/adapter"
	"github.com/postbag/postbag/internal/reference"
	"github.com/postbag/postbag/jms"
	"github.com/postbag/postbag/mdb"
)

func TestAnEmbeddedBrokersMetricsAreConventionalAndBounded(t *testing.T) {
	r := parallelRig(t, inProcess, adapter.Config{})
	r.send(orders, "first", "second")
	r.expect(must(r.operator().CreateConsumer(r.ctx, orders))(t), 1, "first")
	r.inBulk(func(p *jms.Producer) {
		for _, name := range numbered(1010) {
			r.sendWith(p.WithDeliveryMode(jms.NonPersistent), jms.Queue(name), "invented")
		}
	})
	equal(t, "problems", must(testutil.CollectAndLint(r.embedded.Collector()))(t), nil)
	registry := prometheus.NewPedanticRegistry()
	ok(t, registry.Register(r.embedded.Collector()))
	values := map[string]map[string]float64{}
	for _, family := range must(registry.Gather())(t) {
		values[family.GetName()] = map[string]float64{}
		for _, m := range family.Metric {
			var label string
			for _, pair := range m.Label {
				label += pair.GetValue()
			}
			values[family.GetName()][label] = m.GetGauge().GetValue() + m.GetCounter().GetValue()
		}
	}
	depths := values["postbag_queue_depth"]
	equal(t, "series, the depth of orders and of the rest", []float64{float64(len(depths)), depths["orders"], depths[""]}, []float64{1001, 1, 12})
	equal(t, "added and removed", []float64{values["postbag_queue_added_total"]["orders"], values["postbag_queue_removed_total"]["orders"]}, []float64{2, 1})
	if free, reserve := values["postbag_disk_free_bytes"][""], values["postbag_disk_reserve_bytes"][""]; reserve <= 0 || free <= reserve {
		t.Errorf("the disk has %v bytes free, and a reserve of %v", free, reserve)
	}
}

var metricDescription = regexp.MustCompile(`fqName: "(.*?)", help: ("(?:[^"\\]|\\.)*").*variableLabels: \{(.*)\}\}`)

func TestTheReferenceOfMetricsIsCurrentAndTheAlertsNameThem(t *testing.T) {
	r := parallelRig(t, inProcess, adapter.Config{})
	descs := make(chan *prometheus.Desc, 1000)
	r.embedded.Collector().Describe(descs)
	close(descs)
	rows := map[string]string{}
	for desc := range descs {
		parts := metricDescription.FindStringSubmatch(desc.String())
		rows[parts[1]] = reference.Row("`"+parts[1]+"`", strings.ReplaceAll(parts[3], ",", ", "), must(strconv.Unquote(parts[2]))(t))
	}
	table := reference.Header("Name", "Labels", "Meaning")
	for _, name := range slices.Sorted(maps.Keys(rows)) {
		table += rows[name]
	}
	reference.Check(t, "../docs/reference/metrics.md", "the help texts in adapter/internal/metrics",
		"# Metrics\n\n[Monitoring](../monitoring.md) says how to scrape them, and what to alert on. A name that ends in `_total` is a counter.\n"+
			"Counters start at zero with the process, and a queue's and a bridge's also with each takeover. Temporary queues and non-durable subscriptions have no series.\n"+table)
	for _, metric := range regexp.MustCompile(`postbag_[a-z_]+`).FindAllString(string(must(os.ReadFile("../deploy/alerts.yml"))(t)), -1) {
		if rows[metric] == "" {
			t.Errorf("there is no metric %s", metric)
		}
	}
}

func TestTraceContextPassesFromASenderThroughHandlers(t *testing.T) {
	r := parallelRig(t, overTCP, adapter.Config{})
	sent := trace.NewSpanContext(trace.SpanContextConfig{
		TraceID: trace.TraceID{15: 1}, SpanID: trace.SpanID{7: 2}, TraceFlags: trace.FlagsSampled, TraceState: must(trace.ParseTraceState("shop=eu"))(t),
	})
	// The handler has a span of its own, and passes the very message on.
	inHandler, inListener := make(chan trace.SpanContext, 1), make(chan trace.SpanContext, 1)
	r.handle(mdb.ActivationSpec{Destination: orders}, func(ctx context.Context, d *mdb.Delivery) error {
		parent := trace.SpanContextFromContext(ctx)
		inHandler <- parent
		return errorOf(d.Producer.Send(trace.ContextWithSpanContext(ctx, parent.WithSpanID(trace.SpanID{7: 3})), invoices, d.Message))
	})
	_, consumer := r.consumer(jms.AutoAcknowledge, invoices)
	r.listen(consumer, func(ctx context.Context, _ *jms.Message) error {
		inListener <- trace.SpanContextFromContext(ctx)
		return nil
	})
	traced, plain := trace.ContextWithSpanContext(r.ctx, sent), r.text("tea")
	byHand := trace.NewSpanContext(trace.SpanContextConfig{TraceID: trace.TraceID{15: 9}, SpanID: trace.SpanID{7: 9}})
	for m, want := range map[*jms.Message]trace.SpanContext{
		plain: sent,
		r.text("set by hand", "traceparent", "00-00000000000000000000000000000009-0000000000000009-00"): byHand,
	} {
		must(r.producer().Send(traced, orders, m))(t)
		equal(t, "the handler's parent", await(t, inHandler, "the handler"), want.WithRemote(true))
		equal(t, "the listener's parent", await(t, inListener, "the listener"), want.WithSpanID(trace.SpanID{7: 3}).WithRemote(true))
	}
	equal(t, "the sent message's properties", plain.Properties(), nil)
	r.post(r.producer(), orders, r.text("malformed", "traceparent", "nonsense"))
	equal(t, "a malformed parent is valid", await(t, inHandler, "the handler").IsValid(), false)
}
