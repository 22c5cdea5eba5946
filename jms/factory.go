package jms

import (
	"context"
	"crypto/tls"
	"log/slog"

	"github.com/postbag/postbag/internal/client"
	"github.com/postbag/postbag/internal/fault"
	"github.com/postbag/postbag/internal/hook"
)

// ConnectionFactory says how to reach a broker. Its fields are read each time
// it creates a session.
type ConnectionFactory struct {
	// URL is "nats://host:4222", several with commas between them, or
	// "failover:(nats://a:4222,nats://b:4222)?timeout=5000" with ActiveMQ's
	// options. The default is nats://127.0.0.1:4222.
	URL string

	// ClientID, when set, must be unique on the broker, and scopes the names of
	// the connection's subscriptions. User and Password identify its user.
	ClientID, User, Password string

	// TLS, when set, secures the connection.
	TLS *tls.Config

	// OnException is called, on a goroutine of its own, with trouble that no
	// call returns, such as a lost connection or an option of URL that has no
	// effect. The session reconnects regardless.
	OnException func(error)

	// Logger receives the same trouble, and handlers' errors and panics. By default
	// warnings and errors go to [slog.Default].
	Logger *slog.Logger

	inProcess client.Dial
	through   client.Connect
	// outboxes is set in a test's factory.
	outboxes *hook.Outboxes
}

// CreateSession opens a connection with one session on it. It fails at once
// with [ErrUnavailable] when nothing listens at the URL, and waits for a broker
// that is recovering or about to take over. With a failover: URL it waits for
// any. The context applies to this call only.
func (f *ConnectionFactory) CreateSession(ctx context.Context, mode SessionMode) (*Session, error) {
	if f == nil {
		return nil, fault.New(fault.InvalidArgument, "the connection factory is nil")
	}
	if err := mode.check(); err != nil {
		return nil, err
	}
	core, err := client.Open(ctx, f.options(), client.Mode(mode))
	if err != nil {
		return nil, failed("connect", err)
	}
	return &Session{core: core}, nil
}

func (f *ConnectionFactory) options() client.Options {
	return client.Options{
		URL: f.URL, ClientID: f.ClientID, User: f.User, Password: f.Password, TLS: f.TLS,
		OnException: f.OnException, Logger: f.Logger, InProcess: f.inProcess, Through: f.through,
	}
}
