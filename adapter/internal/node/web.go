package node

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

// web is the HTTP listener. It outlives the broker's instances, so it can say that
// there is none.
type web struct {
	server *http.Server
	pages  *console.Console
	done   chan struct{}
}

func (n *Node) serveWeb() (*web, error) {
	listener, err := net.Listen("tcp", n.config.HTTP)
	if err != nil {
		return nil, fmt.Errorf("serve HTTP: %w", err)
	}
	scheme := "http://"
	if config := n.certificates.listening(ForHTTP); config != nil {
		listener = tls.NewListener(listener, config)
		scheme = "https://"
	}
	pages := console.New(console.Options{
		Users: n.users, Factory: n.ConnectionFactory, Status: n.servingStatus, Queues: n.describeQueues,
		DMQ: n.reloads.settings.Load().Broker.DMQ, CanReload: n.config.Source != nil,
		Metrics: n.metricsPage(), AllowsHost: n.allowsHost, Logger: n.config.Logger,
	})
	w := &web{pages: pages, done: make(chan struct{}), server: &http.Server{
		Handler: pages, MaxHeaderBytes: 256 << 10, ReadTimeout: 10 * time.Second, WriteTimeout: 2 * time.Minute,
		IdleTimeout: 2 * time.Minute, ErrorLog: newWebLog(n.config.Logger),
	}}
	go func() {
		defer close(w.done)
		_ = w.server.Serve(listener) // it ends only with close
	}()
	n.config.Logger.Info("serving HTTP", "url", scheme+listener.Addr().String())
	return w, nil
}

func (w *web) close() error {
	err := w.server.Close()
	<-w.done
	w.pages.Close()
	return err
}

// allowsHost keeps a page of another site, whose name has been pointed here, from passing for the console.
func (n *Node) allowsHost(host string) bool {
	own, _, _ := net.SplitHostPort(n.config.HTTP)
	if address := net.ParseIP(host); address != nil && (address.IsLoopback() || n.config.HTTPExposed) {
		return true
	}
	return n.certificates.covers(host) ||
		slices.ContainsFunc(append([]string{"localhost", own}, n.reloads.settings.Load().HTTPHosts...), func(name string) bool { return name != "" && strings.EqualFold(name, host) })
}
