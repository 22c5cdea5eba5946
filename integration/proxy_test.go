package integration

import (
	"testing"

	"github.com/postbag/postbag/internal/faultproxy"
)

// proxy gives a broker one address across its restarts, and can spoil the
// connections that pass through it.
type proxy struct{ *faultproxy.Proxy }

func newProxy(t testing.TB) *proxy {
	p := &proxy{must(faultproxy.New(0))(t)}
	t.Cleanup(p.Close)
	return p
}

func (p *proxy) url() string { return "nats://" + p.Address() }
