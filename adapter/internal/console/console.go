package console

import (
	"context"
	"fmt"
	"log/slog"
	"net/http"
	"net/url"
	"sync"
	"time"

	"github.com/postbag/postbag/adapter/internal/access"
	"github.com/postbag/postbag/internal/wire"
	"github.com/postbag/postbag/jms"
)

// Options describe a console.
type Options struct {
	Users   *access.Users
	Factory func() *jms.ConnectionFactory
	Status  func() wire.NodeStatus
	// Queues feeds the graphs.
	Queues func() []wire.QueueInfo
	// DMQ is the dead message queue's name, or "".
	DMQ string
	// CanReload says that the node has a file to read again.
	CanReload  bool
	Metrics    http.Handler
	AllowsHost func(host string) bool
	Logger     *slog.Logger
}

// Console is an http.Handler.
type Console struct {
	Options
	routes  http.Handler
	pages   *http.ServeMux
	logins  logins
	jobs    jobs
	history history
	// requests bounds the pages that are being made.
	requests chan struct{}
	// ctx ends with the console, and so does every request.
	ctx     context.Context
	stop    context.CancelFunc
	sampler sync.WaitGroup
}

const (
	maxRequests = 16
	maxForm     = 256 << 10
	// pageTimeout is how long a page may take. Longer work is a job.
	pageTimeout = time.Minute
	// refreshEvery is how often the script renews a page of figures.
	refreshEvery = sampleEvery
)

// New returns a console that samples the queues until it is closed.
func New(o Options) *Console {
	c := &Console{Options: o, logins: newLogins(), requests: make(chan struct{}, maxRequests)}
	c.ctx, c.stop = context.WithCancel(context.Background())
	c.pages = c.routePages()
	routes := http.NewServeMux()
	routes.Handle("/", c.knownHost(http.NewCrossOriginProtection().Handler(http.MaxBytesHandler(c.pages, maxForm))))
	routes.HandleFunc("GET /healthz", func(w http.ResponseWriter, _ *http.Request) { fmt.Fprintln(w, "ok") })
	routes.HandleFunc("GET /readyz", c.showReady)
	routes.Handle("GET /metrics", c.guardedMetrics())
	c.routes = routes
	c.sampler.Go(func() { c.history.sample(c.ctx, o) })
	return c
}

// Close stops the jobs. It returns once they have ended, and no page is being made.
func (c *Console) Close() {
	c.stop()
	c.sampler.Wait()
	for range maxRequests {
		c.requests <- struct{}{}
	}
	c.jobs.workers.Wait()
}

// ServeHTTP implements http.Handler. No page takes anything from elsewhere, or runs any script but the console's own file.
func (c *Console) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	h := w.Header()
	h.Set("Content-Security-Policy", "default-src 'none'; script-src 'self'; connect-src 'self'; style-src 'self'; img-src data:; "+
		"form-action 'self'; frame-ancestors 'none'; base-uri 'none'")
	h.Set("X-Content-Type-Options", "nosniff")
	h.Set("X-Frame-Options", "DENY")
	h.Set("Referrer-Policy", "same-origin")
	h.Set("Cache-Control", "no-store")
	c.routes.ServeHTTP(w, r)
}

func (c *Console) knownHost(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if !c.AllowsHost((&url.URL{Host: r.Host}).Hostname()) {
			http.Error(w, "this broker does not go by that host name: if it should, add it to http_hosts", http.StatusForbidden)
			return
		}
		next.ServeHTTP(w, r)
	})
}

// showReady keeps the reason, which names paths and nodes, from strangers.
func (c *Console) showReady(w http.ResponseWriter, r *http.Request) {
	status := c.Status()
	switch {
	case status.Ready:
		fmt.Fprintln(w, "ok")
	case c.identify(r) == nil:
		http.Error(w, "not serving", http.StatusServiceUnavailable)
	default:
		http.Error(w, "not serving: "+status.Problem, http.StatusServiceUnavailable)
	}
}

// guardedMetrics takes any host name if there is a password, which another site does not have.
func (c *Console) guardedMetrics() http.Handler {
	if !c.Users.Required() {
		return c.knownHost(c.Metrics)
	}
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch rights := c.identify(r); {
		case rights == nil:
			w.Header().Set("WWW-Authenticate", `Basic realm="postbag", charset="UTF-8"`)
			http.Error(w, "a login is required", http.StatusUnauthorized)
		case !rights.SeesAll():
			http.Error(w, "the user needs monitor: true", http.StatusForbidden)
		default:
			c.Metrics.ServeHTTP(w, r)
		}
	})
}
