// Package client is the client's side of the protocol: one connection that
// outlives its links, and the sessions and consumers on it.
//
// One lock per connection guards all of them. Nothing blocks, and no
// application code runs, while it is held.
package client

import (
	"cmp"
	"crypto/tls"
	"log/slog"
	"net"
	"net/url"
	"strings"

	"github.com/postbag/postbag/internal/fault"
)

// DefaultURL is where postbag serve listens by default.
const DefaultURL = "nats://127.0.0.1:4222"

// Dial opens a connection to a broker in this process. An error that is
// fault.Closed says that the broker will not come back.
type Dial func() (net.Conn, error)

// Options describe a connection.
type Options struct {
	URL                      string
	ClientID, User, Password string
	TLS                      *tls.Config
	OnException              func(error)
	Logger                   *slog.Logger
	// InProcess, when set, is used instead of URL.
	InProcess Dial
}

// resolved fills in the defaults, and moves credentials out of the URL, so
// that it can be shown in errors.
func (o Options) resolved() (Options, error) {
	o.Logger = cmp.Or(o.Logger, slog.New(slog.DiscardHandler))
	if o.InProcess != nil {
		o.URL, o.TLS = "nats://in-process", nil
		return o, nil
	}
	list := cmp.Or(strings.TrimSpace(o.URL), DefaultURL)
	if strings.HasPrefix(strings.ToLower(list), "failover:") {
		return o, fault.New(fault.InvalidArgument, "this version has no failover: URLs; list the brokers' URLs with commas")
	}
	var servers []string
	for server := range strings.SplitSeq(list, ",") {
		if server = strings.TrimSpace(server); !strings.Contains(server, "://") {
			server = "nats://" + server
		}
		u, err := url.Parse(server)
		if err != nil || u.Hostname() == "" {
			return o, fault.New(fault.InvalidArgument, "URL %d is not of the form %s", len(servers)+1, DefaultURL)
		}
		if u.Scheme != "nats" && u.Scheme != "tls" {
			return o, fault.New(fault.InvalidArgument, "the URL %q does not start with nats://", u.Redacted())
		}
		if u.User != nil && o.User == "" {
			o.User = u.User.Username()
			o.Password, _ = u.User.Password()
		}
		servers = append(servers, u.Scheme+"://"+u.Host)
	}
	o.URL = strings.Join(servers, ",")
	return o, nil
}
