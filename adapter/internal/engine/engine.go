// Package engine runs the embedded nats-server, or reaches a cluster that stands in for it.
package engine

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"math"
	"net"
	"path/filepath"
	"strconv"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"

	"github.com/postbag/postbag/adapter/internal/access"
)

const (
	// maxRecord is the engine's largest record.
	maxRecord = 32 << 20
	// maxPending holds a read of several large messages; the default drops
	// the reader instead.
	maxPending = 512 << 20
	// PeriodicFlush is how often the engine flushes without SyncAlways. A replica
	// flushes its streams no more often even with it: only its Raft log is flushed at each write.
	PeriodicFlush = time.Second
	// compactInterval is how often partly settled blocks shrink.
	compactInterval = 20 * time.Second
	handshakeTime   = 5 * time.Second
)

// Options describe a server.
type Options struct {
	// Dir is where JetStream stores. Empty runs without JetStream.
	Dir        string
	Users      *access.Users
	SyncAlways bool
	// Replica, if set, joins the server to others.
	Replica *Replica
	Logger  *slog.Logger
}

// Engine is a running server.
type Engine struct {
	server *server.Server
	auth   *authenticator
	log    *serverLog
	// routes is nil unless the server is a replica.
	routes *routes
	nodes  []string
}

// Start runs a server and returns once it has recovered its streams.
func Start(o Options) (_ *Engine, err error) {
	var routes *routes
	if o.Replica != nil {
		routes, err = newRoutes(o.Replica)
		if err != nil {
			return nil, err
		}
		// First, so that the directory is not tied to a name that is taken.
		if err := routes.checkName(); err != nil {
			return nil, err
		}
	}
	if o.Dir != "" {
		if err := claimDir(o.Dir, o.Replica); err != nil {
			return nil, err
		}
		if err := cmp.Or(dropDoubtfulIndexes(StoreDir(o.Dir), o.Logger), flushTree(StoreDir(o.Dir))); err != nil {
			return nil, err
		}
	}
	auth := newAuthenticator(o.Users)
	options, err := serverOptions(o, auth, routes)
	if err != nil {
		return nil, err
	}
	s, err := server.NewServer(options)
	if err != nil {
		return nil, fmt.Errorf("configure the engine: %w", err)
	}
	log := newServerLog(o.Logger, auth.addresses, o.Replica)
	s.SetLoggerV2(log, false, false, false)
	e := &Engine{server: s, auth: auth, log: log, routes: routes, nodes: log.nodes}
	if err := auth.findAccounts(s); err != nil {
		return nil, fmt.Errorf("configure the engine: %w", err)
	}
	s.Start()
	// The routes' socket is opened in the background.
	for o.Replica != nil && log.fatal() == nil && s.ClusterAddr() == nil {
		time.Sleep(time.Millisecond)
	}
	if err := log.fatal(); err != nil {
		if o.Replica != nil && s.Addr() != nil {
			err = fmt.Errorf("ha.listen %s: %w", o.Replica.Listen, err)
		}
		e.Stop()
		return nil, err
	}
	return e, nil
}

// StoreDir returns where the streams are, in a data directory.
func StoreDir(dir string) string { return filepath.Join(dir, server.JetStreamStoreDir) }

func streamsDir(dir string) string { return filepath.Join(StoreDir(dir), storeAccount, "streams") }

// StreamFile returns a file that a data directory has once a stream was created there.
func StreamFile(dir, stream string) string {
	return filepath.Join(streamsDir(dir), stream, server.JetStreamMetaFile)
}

func serverOptions(o Options, auth *authenticator, routes *routes) (*server.Options, error) {
	options := &server.Options{
		DontListen:                 o.Replica == nil,
		NoSigs:                     true,
		MaxPayload:                 maxRecord,
		MaxPending:                 maxPending,
		CustomClientAuthentication: auth,
		JetStream:                  o.Dir != "",
		StoreDir:                   o.Dir,
		DisableJetStreamBanner:     true,
		// nats.go gives up if it is pinged while its password is being checked.
		DisableShortFirstPing: true,
		// The broker checks free space itself: a limit here would refuse
		// acknowledgements as well as sends.
		JetStreamMaxStore:  math.MaxInt64 / 2,
		JetStreamMaxMemory: math.MaxInt64 / 2,
		SyncAlways:         o.SyncAlways,
		SyncInterval:       PeriodicFlush,
	}
	if o.SyncAlways && o.Replica == nil {
		options.SyncInterval = compactInterval
	}
	// Only a configuration can give an account JetStream before a cluster needs it.
	accounts := fmt.Sprintf("accounts { %s {}, %s { jetstream: %t } }", clientAccount, storeAccount, o.Dir != "")
	err := options.ProcessConfigString(accounts)
	if err != nil || routes == nil {
		return options, err
	}
	// A server opens its routes only after its clients' socket, so it gets one that admits nobody.
	options.Host = "127.0.0.1"
	options.Port = server.RANDOM_PORT
	return options, routes.configure(options)
}

func splitAddress(address string) (host string, port int, err error) {
	host, portText, err := net.SplitHostPort(address)
	if err == nil {
		port, err = strconv.Atoi(portText)
	}
	if err != nil {
		return "", 0, fmt.Errorf("listen on %q: %w", address, err)
	}
	return host, cmp.Or(port, server.RANDOM_PORT), nil
}

// ID returns what clients know the server by.
func (e *Engine) ID() string { return e.server.ID() }

// ConnectStore returns a connection to the account that holds the streams.
func (e *Engine) ConnectStore(options ...nats.Option) (*nats.Conn, error) {
	return e.connect(storeUser, options)
}

// ConnectFrontend returns the broker's connection to the clients' account.
func (e *Engine) ConnectFrontend(options ...nats.Option) (*nats.Conn, error) {
	return e.connect(frontendUser, options)
}

// quiet keeps nats.go from printing; whoever waits notices the loss.
var quiet = nats.ErrorHandler(func(*nats.Conn, *nats.Subscription, error) {})

func (e *Engine) connect(user string, options []nats.Option) (*nats.Conn, error) {
	options = append(options, quiet, nats.InProcessServer(e.server), nats.UserInfo(user, e.auth.secret),
		nats.NoReconnect(), nats.FlusherTimeout(0), nats.Timeout(time.Minute))
	conn, err := nats.Connect("", options...)
	if err != nil {
		return nil, fmt.Errorf("connect to the engine: %w", err)
	}
	return conn, nil
}

// Stop flushes the streams and closes every connection.
func (e *Engine) Stop() {
	e.server.Shutdown()
	e.server.WaitForShutdown()
}

// StopWhenIdle first lets the server finish the requests of connections that were closed. A stream
// that it creates while it stops is never closed, and would go on writing to the directory.
func (e *Engine) StopWhenIdle() {
	const longestWait = 5 * time.Second
	for began := time.Now(); e.server.NumClients() > 0 && time.Since(began) < longestWait; {
		time.Sleep(time.Millisecond)
	}
	e.Stop()
}

// OnWriteFailure calls a function when a write to the disk has failed. Its request is never answered.
func (e *Engine) OnWriteFailure(failed func(error)) {
	context.AfterFunc(e.log.writable, func() { failed(context.Cause(e.log.writable)) })
}
