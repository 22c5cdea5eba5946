// Package console is the HTTP front end: the operator's pages, the metrics and
// the health checks. A page is a client of the broker, under the name of
// whoever has logged in, so rights and the audit are the broker's own.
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
	Queues     func() []wire.QueueInfo
	Metrics    http.Handler
	AllowsHost func(host string) bool
	Logger     *slog.Logger
}

// Console is an http.Handler.
type Console struct {
	Options
	routes  http.Handler
	logins  logins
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
	// pageTimeout is how long a page, or a repair, may take.
	pageTimeout = time.Minute
)

// New returns a console that samples the queues until it is closed.
func New(o Options) *Console {
	c := &Console{Options: o, logins: newLogins(), requests: make(chan struct{}, maxRequests)}
	c.ctx, c.stop = context.WithCancel(context.Background())
	pages := http.NewServeMux()
	for pattern, page := range map[string]func(*pageRequest) error{
		"GET /{$}": c.showQueues, "GET /queue": c.showQueue, "GET /message": c.showMessage, "POST /queue/switch": c.switchQueue,
		"GET /dmq": c.showDead, "GET /dmq/entry": c.showEntry, "GET /dmq/confirm": c.confirmRepair, "POST /dmq/repair": c.repair,
		"GET /links": c.showLinks, "POST /links/switch": c.switchTransfer, "POST /logout": c.logOut,
	} {
		pages.Handle(pattern, c.page(page))
	}
	pages.HandleFunc("POST /login", c.logIn)
	pages.HandleFunc("GET /login", func(w http.ResponseWriter, r *http.Request) { http.Redirect(w, r, "/", http.StatusSeeOther) })
	pages.HandleFunc("GET /style.css", func(w http.ResponseWriter, r *http.Request) { http.ServeFileFS(w, r, files, "pages/style.css") })

	routes := http.NewServeMux()
	routes.Handle("/", c.knownHost(http.NewCrossOriginProtection().Handler(http.MaxBytesHandler(pages, maxForm))))
	routes.HandleFunc("GET /healthz", func(w http.ResponseWriter, _ *http.Request) { fmt.Fprintln(w, "ok") })
	routes.HandleFunc("GET /readyz", c.showReady)
	routes.Handle("GET /metrics", c.guardedMetrics())
	c.routes = routes
	c.sampler.Go(func() { c.history.sample(c.ctx, o.Queues) })
	return c
}

// Close returns once no page is being made.
func (c *Console) Close() {
	c.stop()
	c.sampler.Wait()
	for range maxRequests {
		c.requests <- struct{}{}
	}
}

// ServeHTTP implements http.Handler. No page has a script, or takes anything from elsewhere.
func (c *Console) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	h := w.Header()
	h.Set("Content-Security-Policy", "default-src 'none'; style-src 'self'; img-src data:; form-action 'self'; frame-ancestors 'none'; base-uri 'none'")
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
