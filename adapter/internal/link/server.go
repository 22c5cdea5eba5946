package link

import (
	"context"
	"crypto/rand"
	"crypto/subtle"
	"fmt"
	"log/slog"
	"math"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"
)

// maxPayload is the largest NATS message that a peer can make this broker read.
const maxPayload = 2 * frameSize

// linkServer is an embedded server that serves links only: the one that listens, or
// one that dials.
type linkServer struct {
	*server.Server
	// domain is how the other end addresses this server's JetStream.
	domain string
	// secret admits the broker's own connections, and never leaves the process.
	secret string
	// admit decides about leaf-node connections. It is nil on a server that dials.
	admit func(server.ClientAuthentication) bool
	log   *serverLog
}

func newLinkServer(dir, domain string, leaf server.LeafNodeOpts, log *serverLog) (*linkServer, *server.Options, error) {
	n := &linkServer{domain: domain, secret: rand.Text(), log: log}
	leaf.Compression.Mode = server.CompressionOff
	options := &server.Options{
		ServerName: n.domain, DontListen: true, NoSigs: true, LeafNode: leaf, CustomClientAuthentication: n,
		MaxPayload: maxPayload, MaxPending: 32 << 20, MaxSubs: 256,
		ConnectErrorReports: 1, ReconnectErrorReports: 1,
		JetStream: true, JetStreamDomain: n.domain, StoreDir: dir, DisableJetStreamBanner: true,
		JetStreamMaxMemory: math.MaxInt64 / 2, JetStreamMaxStore: 1,
	}
	if len(leaf.Remotes) > 0 {
		options.Accounts = []*server.Account{server.NewAccount(leaf.Remotes[0].LocalAccount)}
	}
	var err error
	n.Server, err = server.NewServer(options)
	if err != nil {
		return nil, nil, err
	}
	n.SetLoggerV2(log, false, false, false)
	return n, options, nil
}

func (n *linkServer) start() error {
	n.Start()
	if err := n.log.fatal.Load(); err != nil {
		n.stop()
		return *err
	}
	return nil
}

func (n *linkServer) stop() {
	n.Shutdown()
	n.WaitForShutdown()
}

// Check implements server.Authentication.
func (n *linkServer) Check(client server.ClientAuthentication) bool {
	if client.Kind() == server.LEAF {
		return n.admit != nil && n.admit(client)
	}
	offered := client.GetOpts()
	account, err := n.LookupAccount(offered.Username)
	if err != nil || subtle.ConstantTimeCompare([]byte(offered.Password), []byte(n.secret)) != 1 {
		return false
	}
	client.RegisterUser(&server.User{Username: offered.Username, Account: account})
	return true
}

// open gives an account room for the streams of two sessions, all in memory,
// and connects to it.
func (n *linkServer) open(name string) (*server.Account, *nats.Conn, error) {
	const streams = 2 * streamsPerSession
	account, _ := n.LookupOrRegisterAccount(name)
	limits := server.JetStreamAccountLimits{
		MaxMemory: streams * streamBytes, MaxStreams: streams, MaxConsumers: streams, MaxAckPending: -1, MaxBytesRequired: true,
	}
	if !account.JetStreamEnabled() {
		if err := account.EnableJetStream(map[string]server.JetStreamAccountLimits{"": limits}, nil); err != nil {
			return nil, nil, err
		}
	}
	// Without a handler nats.go prints; a session notices what was dropped.
	quiet := nats.ErrorHandler(func(*nats.Conn, *nats.Subscription, error) {})
	conn, err := nats.Connect("", quiet, nats.InProcessServer(n.Server), nats.UserInfo(name, n.secret),
		nats.NoReconnect(), nats.Timeout(time.Minute))
	return account, conn, err
}

// serverLog keeps a server's log at the debug level, because a stranger can
// cause any line of it. Errors also go to onError, which must not block.
type serverLog struct {
	logger  *slog.Logger
	onError func(error)
	fatal   atomic.Pointer[error]
}

func (l *serverLog) Debugf(format string, args ...any) {
	if l.logger.Enabled(context.Background(), slog.LevelDebug) {
		l.logger.Debug("link engine", "detail", fmt.Sprintf(format, args...))
	}
}

func (l *serverLog) Noticef(format string, args ...any) { l.Debugf(format, args...) }
func (l *serverLog) Warnf(format string, args ...any)   { l.Debugf(format, args...) }
func (l *serverLog) Tracef(format string, args ...any)  { l.Debugf(format, args...) }

func (l *serverLog) Errorf(format string, args ...any) {
	l.Debugf(format, args...)
	l.onError(causeIn(format, args))
}

// Fatalf is the only way in which the server reports that it cannot listen.
func (l *serverLog) Fatalf(format string, args ...any) {
	l.fatal.CompareAndSwap(nil, new(causeIn(format, args)))
}

// causeIn leaves out the engine's own wording, where a line has an error in it.
func causeIn(format string, args []any) error {
	for _, arg := range args {
		if err, ok := arg.(error); ok {
			return err
		}
	}
	return fmt.Errorf(format, args...)
}
