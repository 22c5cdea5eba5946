package engine

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
)

// External is a JetStream cluster that somebody else runs.
type External struct {
	// URL is one or more, which may hold a user and password or a token.
	URL string
	// Credentials is the content of a NATS credentials file, or nil.
	Credentials []byte
	// TLS returns the present settings, or nil. They apply if the URL or the server asks for TLS.
	TLS func() *tls.Config
}

// Connect returns a connection that ends with its socket, unless an option says otherwise.
func (x *External) Connect(options ...nats.Option) (*nats.Conn, error) {
	all := []nats.Option{quiet, nats.Name("postbag"), nats.NoReconnect(), nats.PingInterval(time.Second), nats.MaxPingsOutstanding(3)}
	all = append(all, options...)
	all = append(all, x.configureTLS)
	if x.Credentials != nil {
		all = append(all, nats.UserCredentialBytes(x.Credentials))
	}
	conn, err := nats.Connect(x.URL, all...)
	if err != nil {
		return nil, fmt.Errorf("connect to ha.url: %w", err)
	}
	return conn, nil
}

// configureTLS has a connection that comes back use the certificates of that time.
func (x *External) configureTLS(o *nats.Options) error {
	o.TLSConfig = x.TLS()
	if o.TLSConfig == nil {
		return nil
	}
	o.RootCAsCB = func() (*x509.CertPool, error) { return x.TLS().RootCAs, nil }
	if len(o.TLSConfig.Certificates) > 0 {
		o.TLSCertCB = func() (tls.Certificate, error) { return x.TLS().Certificates[0], nil }
	}
	return nil
}

// Limits is what a cluster allows an account. A limit that is not positive is none.
type Limits struct {
	Clustered              bool
	MaxPayload, MaxStorage int64
	MaxStreams             int
}

// minPayload holds a frame of the client protocol.
const minPayload = 512 << 10

// ReadLimits returns the limits, or why a broker cannot run within them.
func ReadLimits(ctx context.Context, conn *nats.Conn) (Limits, error) {
	var major, minor int
	version := conn.ConnectedServerVersion()
	if _, err := fmt.Sscanf(version, "%d.%d", &major, &minor); err != nil || (major == 2 && minor < 12) || major < 2 {
		return Limits{}, fmt.Errorf("the server at ha.url is version %.32q, and atomic batches need 2.12 or later", version)
	}
	if conn.MaxPayload() < minPayload {
		return Limits{}, fmt.Errorf("the server at ha.url has a max_payload of %d, and Postbag needs %d", conn.MaxPayload(), minPayload)
	}
	js, err := jetstream.New(conn)
	if err != nil {
		return Limits{}, err
	}
	account, err := js.AccountInfo(ctx)
	switch {
	case err != nil:
		return Limits{}, fmt.Errorf("ask ha.url about the account's JetStream: %w", err)
	case account.Limits.MaxBytesRequired:
		return Limits{}, fmt.Errorf("the account at ha.url has max_bytes_required, and a limit on a stream would lose messages")
	}
	return Limits{conn.ConnectedClusterName() != "", conn.MaxPayload(), account.Limits.MaxStore, account.Limits.MaxStreams}, nil
}

// IsTransient reports whether an error may only mean that the cluster is forming, or electing a leader.
func IsTransient(err error) bool {
	const notAvailable, noPeers jetstream.ErrorCode = 10008, 10005
	answer, answered := errors.AsType[*jetstream.APIError](err)
	unanswered := errors.Is(err, context.DeadlineExceeded) || errors.Is(err, nats.ErrNoResponders) || errors.Is(err, jetstream.ErrNoStreamResponse)
	return unanswered || (answered && (answer.ErrorCode == notAvailable || answer.ErrorCode == noPeers))
}
