package node

import (
	"cmp"
	"context"
	"errors"
	"sync/atomic"

	"github.com/nats-io/nats.go"

	"github.com/postbag/postbag/adapter/internal/broker"
	"github.com/postbag/postbag/adapter/internal/frontend"
	"github.com/postbag/postbag/adapter/internal/frontend/native"
	"github.com/postbag/postbag/adapter/internal/frontend/openwire"
	"github.com/postbag/postbag/adapter/internal/frontend/stomp"
	"github.com/postbag/postbag/adapter/internal/ha"
	"github.com/postbag/postbag/internal/wire"
)

// instance is a broker with its front ends and links. They start together
// and, if the store fails or the term is over, stop together.
type instance struct {
	term   *ha.Term
	broker *broker.Broker
	links  *links
	// frontends are closed in this order.
	frontends []interface{ Close() }
}

// startInstance releases the term if it fails. With acceptGaps it carries on past gaps in a cluster's streams.
func (n *Node) startInstance(ctx context.Context, term *ha.Term, acceptGaps bool) (*instance, error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(term, cancel)()
	i := &instance{term: term}
	if err := n.startParts(ctx, i, acceptGaps); err != nil {
		cause := cmp.Or(context.Cause(term), err)
		return nil, errors.Join(cause, n.stopInstance(i))
	}
	return i, nil
}

func (n *Node) startParts(ctx context.Context, i *instance, acceptGaps bool) (err error) {
	if err := n.backend.beginTerm(i.term); err != nil {
		return err
	}
	// The directory may have gone while the engine started, and the store would be created anew.
	if err := i.term.Check(); err != nil {
		return err
	}
	settings := n.reloads.settings.Load()
	i.broker, err = broker.Start(ctx, n.brokerOptions(settings, i.term, acceptGaps))
	if err != nil {
		return err
	}
	context.AfterFunc(i.term, func() { i.broker.Abort(context.Cause(i.term)) })
	if err := n.followReloads(ctx, i.broker, settings); err != nil {
		return err
	}
	if n.config.Links != nil {
		i.links, err = n.startLinks(i.broker)
		if err != nil {
			return err
		}
	}
	if err := n.startProtocols(i); err != nil {
		return err
	}
	return n.startNative(i)
}

func (n *Node) brokerOptions(settings *Settings, term *ha.Term, acceptGaps bool) broker.Options {
	s := n.backend.storage(term, acceptGaps)
	o := settings.Broker
	o.Faults = n.config.Faults
	o.FollowsOutage = term.FollowsOutage
	o.Store = s.open
	o.CountFailures = s.countFailures
	o.Users = n.users
	o.Counters = &n.counters
	o.Logger = n.config.Logger
	return o
}

// startProtocols opens the sockets of the other languages' clients. A later instance takes the same ports.
func (n *Node) startProtocols(i *instance) error {
	origins := stomp.Origins{Allowed: n.config.StompOrigins, IsOwnHost: n.allowsHost}
	listenWebSocket := func(o frontend.Options) (*frontend.Server, error) { return stomp.ListenWebSocket(o, origins) }
	for _, p := range []struct {
		setting, clients string
		address          *atomic.Pointer[string]
		listen           func(frontend.Options) (*frontend.Server, error)
	}{
		{ForOpenWire, "Java clients", &n.openWireAddress, openwire.Listen},
		{ForStomp, "STOMP clients", &n.stompAddress, stomp.Listen},
		{ForStompWebSocket, "STOMP clients over WebSocket", &n.stompWebSocketAddress, listenWebSocket},
	} {
		address := *p.address.Load()
		if address == "" {
			continue
		}
		server, err := p.listen(frontend.Options{Listen: address, TLS: n.certificates.listening(p.setting), Users: n.users, Broker: i.broker, Logger: n.config.Logger})
		if err != nil {
			return err
		}
		i.frontends = append(i.frontends, server)
		p.address.Store(new(server.Addr()))
		n.config.Logger.Info("listening for "+p.clients, p.setting, server.Addr())
	}
	return nil
}

var errFrontendLost = errors.New("the connection that serves the clients was lost")

func (n *Node) startNative(i *instance) error {
	conn, err := n.backend.clients().connectFrontend(nats.ClosedHandler(func(*nats.Conn) { i.term.End(errFrontendLost) }))
	if err != nil {
		return err
	}
	server, err := native.Open(conn, i.broker, n.config.Logger)
	if err != nil {
		return err
	}
	i.frontends = append(i.frontends, server)
	n.backend.clients().offer(server)
	return n.serveEndpoints(conn, wire.MasterEndpoint, func() wire.NodeStatus { return n.statusOf(i) })
}

// stopInstance closes the broker before the front ends, because its last events go
// through them, and releases the term only when nothing more can be written.
func (n *Node) stopInstance(i *instance) (err error) {
	if i.links != nil {
		i.links.close()
	}
	if i.broker != nil {
		err = i.broker.Close()
		n.stopFollowingReloads()
	}
	for _, f := range i.frontends {
		f.Close()
	}
	n.backend.endTerm()
	i.term.Release()
	return err
}
