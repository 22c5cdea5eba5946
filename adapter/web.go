package adapter

import (
	"crypto/tls"
	"fmt"
	"net"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/postbag/postbag/adapter/internal/console"
)

// web is the HTTP listener. It outlives the broker's runs, so it can say that
// there is none.
type web struct {
	server *http.Server
	pages  *console.Console
	done   chan struct{}
}

func (b *Broker) serveWeb() (*web, error) {
	listener, err := net.Listen("tcp", b.config.HTTP)
	if err != nil {
		return nil, fmt.Errorf("serve HTTP: %w", err)
	}
	scheme := "http://"
	if config := b.certificates.listening(forHTTP); config != nil {
		listener = tls.NewListener(listener, config)
		scheme = "https://"
	}
	pages := console.New(console.Options{
		Users: b.users, Factory: b.ConnectionFactory, Status: b.service, Queues: b.describe,
		Metrics: b.metricsPage(), AllowsHost: b.allowsHost, Logger: b.config.Logger,
	})
	w := &web{pages: pages, done: make(chan struct{}), server: &http.Server{
		Handler: pages, MaxHeaderBytes: 256 << 10, ReadTimeout: 10 * time.Second, WriteTimeout: 2 * time.Minute,
		IdleTimeout: 2 * time.Minute, ErrorLog: newWebLog(b.config.Logger),
	}}
	go func() {
		defer close(w.done)
		_ = w.server.Serve(listener) // it ends only with close
	}()
	b.config.Logger.Info("serving HTTP", "url", scheme+listener.Addr().String())
	return w, nil
}

func (w *web) close() error {
	err := w.server.Close()
	<-w.done
	w.pages.Close()
	return err
}

// allowsHost keeps a page of another site, whose name has been pointed here, from passing for the console.
func (b *Broker) allowsHost(host string) bool {
	own, _, _ := net.SplitHostPort(b.config.HTTP)
	if address := net.ParseIP(host); address != nil && (address.IsLoopback() || isExposed(b.config.HTTP)) {
		return true
	}
	return b.certificates.covers(host) ||
		slices.ContainsFunc(append([]string{"localhost", own}, b.config.HTTPHosts...), func(name string) bool { return name != "" && strings.EqualFold(name, host) })
}
