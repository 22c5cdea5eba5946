package link

import (
	"context"
	"crypto/subtle"
	"encoding/hex"
	"errors"
	"fmt"
	"net"
	"path/filepath"
	"strconv"
	"sync"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"

	"github.com/postbag/postbag/internal/message"
)

// listener is the node that peers dial.
type listener struct {
	*node
	hub  *Hub
	addr string

	mu     sync.Mutex
	guests map[string]*guest
	hosts  sync.WaitGroup
}

// guest is the account of a peer that has dialled in.
type guest struct {
	name, secret string
	account      *server.Account
	conn         *nats.Conn
	// leaf is the ID of its connection.
	leaf uint64
}

func (h *Hub) listen() (*listener, error) {
	host, portText, err := net.SplitHostPort(h.Listen)
	if err != nil {
		return nil, err
	}
	port, err := strconv.Atoi(portText)
	if err != nil {
		return nil, err
	}
	if port == 0 {
		port = server.RANDOM_PORT
	}
	leaf := server.LeafNodeOpts{
		Host: host, Port: port, NoAdvertise: true,
		TLSConfig: h.ListenTLS, TLSTimeout: setUpTime.Seconds(), AuthTimeout: setUpTime.Seconds(),
	}
	n, options, err := newNode(filepath.Join(h.Dir, "listen"), h.instance, leaf, &nodeLog{logger: h.Logger, trouble: func(error) {}})
	if err != nil {
		return nil, err
	}
	l := &listener{node: n, hub: h, guests: map[string]*guest{}}
	n.admit = l.admit
	if err := n.start(); err != nil {
		return nil, err
	}
	l.addr = net.JoinHostPort(options.LeafNode.Host, strconv.Itoa(options.LeafNode.Port))
	return l, nil
}

// close follows the end of the hub's context.
func (l *listener) close() {
	l.mu.Lock() // whoever is being admitted now is the last
	l.hosts.Wait()
	l.mu.Unlock()
	l.stop()
}

func (l *listener) admit(client server.ClientAuthentication) bool {
	offered := client.GetOpts()
	from := client.RemoteAddress()
	name := offered.Username
	secret, listed := l.hub.secretOf(name)
	var err error
	switch {
	case secret == "" || message.CheckName(name) != nil:
		err = fmt.Errorf("%.255q dialled in from %v, and is not among link.peers", name, from)
	case !listed && !l.hub.allows(from):
		err = fmt.Errorf("%q dialled in from %v, which network.allow does not list", name, from)
	case subtle.ConstantTimeCompare([]byte(offered.Password), []byte(password(secret, name))) != 1:
		err = fmt.Errorf("%q dialled in from %v with another secret", name, from)
	default:
		err = l.seat(client, name, secret)
	}
	if err != nil {
		if !listed {
			name = ""
		}
		l.hub.complain(name, err)
	}
	return err == nil
}

func (h *Hub) allows(from net.Addr) bool {
	address, isTCP := from.(*net.TCPAddr)
	return h.Allows == nil || (isTCP && h.Allows(address.AddrPort().Addr()))
}

// seat puts a connection in its peer's account, in place of the last.
func (l *listener) seat(client server.ClientAuthentication, name, secret string) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	g := l.guests[name]
	switch {
	case l.hub.ctx.Err() != nil:
		return errShutDown
	case g != nil:
		_ = l.DisconnectClientByID(g.leaf) // it may have gone already
	case len(l.guests) >= MaxPeers:
		return fmt.Errorf("%q dialled in, and %d other brokers have already", name, MaxPeers)
	default:
		var err error
		g, err = l.welcome(name, secret)
		if err != nil {
			return err
		}
	}
	g.leaf = client.GetID()
	client.RegisterUser(&server.User{Username: name, Account: g.account})
	return nil
}

func (l *listener) welcome(name, secret string) (g *guest, err error) {
	g = &guest{name: name, secret: secret}
	// An account's name becomes a directory's, so it is short and plain.
	g.account, g.conn, err = l.open(hex.EncodeToString(derive("", []byte(name))))
	if err != nil {
		return nil, err
	}
	hellos := make(chan *nats.Msg, 4)
	_, err = g.conn.ChanSubscribe(helloSubject, hellos)
	if err == nil {
		err = g.conn.Flush()
	}
	if err != nil {
		g.conn.Close()
		return nil, err
	}
	l.guests[name] = g
	l.hosts.Go(func() { l.host(g, hellos) })
	return g, nil
}

var errRedialled = errors.New("the peer has dialled again; if that goes on, two brokers have the same name")

// host gives a guest one session at a time.
func (l *listener) host(g *guest, hellos <-chan *nats.Msg) {
	defer g.conn.Close()
	var sessions sync.WaitGroup
	defer sessions.Wait()
	endLast := func(error) {}
	for {
		select {
		case <-l.hub.ctx.Done():
			return
		case question := <-hellos:
			endLast(errRedialled)
			sessions.Wait()
			ctx, end := context.WithCancelCause(l.hub.ctx)
			endLast = end
			sessions.Go(func() {
				defer end(nil)
				if err := l.serve(ctx, g, question); err != nil && ctx.Err() == nil {
					l.hub.complain(g.name, err)
				}
			})
		}
	}
}

// serve returns an error if the session never came up.
func (l *listener) serve(ctx context.Context, g *guest, question *nats.Msg) error {
	ours := l.hub.newHello(l.node)
	theirs, err := decodeHello(question.Data, g.name)
	if err == nil && g.name == l.hub.Name {
		err = fmt.Errorf("both brokers are named %q; give each its own name", g.name)
	}
	s := newSession(ctx, l.hub, g.name, false)
	s.instance = theirs.Instance
	s.envelope = theirs.Envelope
	s.encrypted = theirs.Encrypts
	defer s.end(nil)
	if err == nil {
		s.clock.observe(theirs.Clock, unknownLag)
		s.streams, err = openStreams(ctx, g.conn, theirs.Nonce, false)
	}
	if err == nil {
		defer s.streams.remove()
		err = s.streams.follow(ctx, theirs.Domain)
	}
	ours.Lag = s.clock.lag()
	if err != nil {
		ours.Refusal = err.Error()
	}
	answer := ours.encode()
	err = errors.Join(err, question.Respond(answer))
	if err != nil {
		return err
	}
	return s.run(sessionKey(g.secret, question.Data, answer), func() bool { return true })
}
