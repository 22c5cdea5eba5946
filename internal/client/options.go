package client

import (
	"cmp"
	"crypto/tls"
	"log/slog"
	"net"
	"strings"

	"github.com/nats-io/nats.go"

	"github.com/postbag/postbag/internal/fault"
	"github.com/postbag/postbag/internal/logging"
)

// DefaultURL is where postbag serve listens by default.
const DefaultURL = "nats://127.0.0.1:4222"

// Dial opens a connection to a broker in this process. An error that is
// fault.Closed says that the broker will not come back.
type Dial func() (net.Conn, error)

// ErrRestarting is a Dial's error for a broker that is worth waiting for.
var ErrRestarting = fault.New(fault.Unavailable, "the embedded broker is restarting")

// Connect reaches such a broker when it has no server of its own, through the
// NATS cluster that it runs on. Its errors are read as Dial's are.
type Connect func(...nats.Option) (*nats.Conn, error)

// Options describe a connection.
type Options struct {
	URL                      string
	ClientID, User, Password string
	TLS                      *tls.Config
	OnException              func(error)
	Logger                   *slog.Logger
	// InProcess or Through, when set, is used instead of URL.
	InProcess Dial
	Through   Connect

	failover
}

// resolved fills in the defaults, and moves credentials out of the URL, so
// that it can be shown in errors.
func (o Options) resolved() (_ Options, err error) {
	o.Logger = logging.OrDefault(o.Logger)
	if o.InProcess != nil || o.Through != nil {
		o.failover = newFailover("nats://in-process")
		o.TLS = nil
	} else {
		o.failover, err = parseURLs(cmp.Or(strings.TrimSpace(o.URL), DefaultURL))
		if err != nil {
			return o, fault.New(fault.InvalidArgument, "%w", err)
		}
	}
	if o.user != nil && o.User == "" {
		o.User = o.user.Username()
		o.Password, _ = o.user.Password()
	}
	o.URL = strings.Join(o.servers, ",")
	return o, nil
}
