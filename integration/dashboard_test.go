package integration

import (
	"encoding/json"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/postbag/postbag/adapter"
)

// metricLabels returns the labels of each metric, also of those that have no series yet.
func (r *rig) metricLabels() map[string][]string {
	// Prometheus' own collector gives this one, though not on every system.
	labels := map[string][]string{"process_resident_memory_bytes": nil}
	descs := make(chan *prometheus.Desc, 1000)
	r.embedded.Collector().Describe(descs)
	close(descs)
	described := regexp.MustCompile(`fqName: "(\w+)".*variableLabels: \{(.*)\}\}`)
	for desc := range descs {
		match := described.FindStringSubmatch(desc.String())
		labels[match[1]] = strings.Split(match[2], ",")
	}
	_, page := r.get("/metrics")
	for _, match := range regexp.MustCompile(`# TYPE (\w+) histogram`).FindAllStringSubmatch(page, -1) {
		labels[match[1]+"_bucket"] = append(labels[match[1]], "le")
		delete(labels, match[1])
	}
	return labels
}

func TestTheDashboardNamesOnlyMetricsAndLabelsThatExist(t *testing.T) {
	labels := parallelRig(t, inProcess, adapter.Config{HTTP: anyPort}).metricLabels()
	var dashboard struct {
		Templating struct {
			List []struct{ Type, Query string }
		}
		Panels []struct {
			Type, Title string
			Targets     []struct{ Expr, LegendFormat string }
		}
	}
	ok(t, json.Unmarshal(must(os.ReadFile("../deploy/dashboard.json"))(t), &dashboard))
	// What is left of a query without these is its metrics and labels.
	syntax := regexp.MustCompile(`"[^"]*"|\[[^]]*\]|\b(sum|max|topk|rate|by|unless|histogram_quantile|label_values|job|instance)\b`)
	check := func(query string) {
		var metrics, known []string
		names := regexp.MustCompile(`[a-zA-Z_]\w*`).FindAllString(syntax.ReplaceAllString(query, " "), -1)
		for _, name := range names {
			if own, isMetric := labels[name]; isMetric {
				metrics, known = append(metrics, name), append(known, own...)
			}
		}
		for _, name := range names {
			if !slices.Contains(metrics, name) && !slices.Contains(known, name) {
				t.Errorf("%s is neither a metric, nor a label of %v, in %s", name, metrics, query)
			}
		}
		if len(metrics) == 0 {
			t.Errorf("there is no metric in %q", query)
		}
	}
	for _, variable := range dashboard.Templating.List {
		if variable.Type == "query" {
			check(variable.Query)
		}
	}
	if len(dashboard.Panels) == 0 {
		t.Error("there are no panels")
	}
	for _, panel := range dashboard.Panels {
		if panel.Type != "row" && len(panel.Targets) == 0 {
			t.Errorf("the panel %q has no query", panel.Title)
		}
		for _, target := range panel.Targets {
			inLegend := regexp.MustCompile(`\{\{\w+\}\}`).FindAllString(target.LegendFormat, -1)
			check(target.Expr + strings.Join(inLegend, ""))
		}
	}
}
