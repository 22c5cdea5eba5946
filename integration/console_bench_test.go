package integration

import (
	"net/http"
	"testing"
	"time"
)

// BenchmarkConsole times each page of a big site, from the request to the last byte, and fails if one takes over a second.
func BenchmarkConsole(b *testing.B) {
	s := newSite(b, bigSite)
	pages := append(s.pages(),
		sitePage{"list-of-5MB-messages", "/queue?name=scans"},
		sitePage{"message-of-5MB", "/message?queue=scans&number=1"},
		sitePage{"download-of-5MB", "/message/body?queue=scans&number=1"})
	address := s.webURL()
	for _, page := range pages {
		b.Run(page.name, func(b *testing.B) {
			v := s.in(b).visitorAt(address).logIn(root)
			var slowest time.Duration
			for b.Loop() {
				began := time.Now()
				equal(b, "the status", v.open(page.path, nil).status, http.StatusOK)
				slowest = max(slowest, time.Since(began))
			}
			b.ReportMetric(slowest.Seconds()*1000, "slowest-ms")
			if slowest > time.Second {
				b.Errorf("%s took %v", page.path, slowest)
			}
		})
	}
}
