package integration

import (
	"net/http"
	"testing"
	"time"
)

// BenchmarkConsole times each page of a big site, from the request to the last byte, and fails if one takes over a second.
func BenchmarkConsole(b *testing.B) {
	s := newSite(b, bigSite)
	largeMessages := sitePage{"list-of-5MB-messages", "/queue?name=scans"}
	pages := append(s.pages(), largeMessages,
		sitePage{"message-of-5MB", "/message?queue=scans&number=1"},
		sitePage{"download-of-5MB", "/message/body?queue=scans&number=1"})
	for _, page := range pages {
		b.Run(page.name, func(b *testing.B) { timePage(b, s, page.path, func() {}) })
	}
	// A broker that has just started has no body in memory, and has yet to index its dead messages.
	for _, page := range []sitePage{{"overview", "/"}, {"dead", "/dmq"}, {"dead-selector", "/dmq?selector=region+%3D+%27JP%27"}, largeMessages} {
		b.Run(page.name+"-after-restart", func(b *testing.B) { timePage(b, s, page.path, s.restart) })
	}
}

func timePage(b *testing.B, s *site, path string, prepare func()) {
	var slowest time.Duration
	for b.Loop() {
		b.StopTimer()
		prepare()
		v := s.in(b).visitorAt(s.webURL()).logIn(root)
		b.StartTimer()
		began := time.Now()
		equal(b, "the status", v.get(path).status, http.StatusOK)
		slowest = max(slowest, time.Since(began))
	}
	b.ReportMetric(slowest.Seconds()*1000, "slowest-ms")
	if slowest > time.Second {
		b.Errorf("%s took %v", path, slowest)
	}
}
