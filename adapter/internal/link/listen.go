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

// listener is the server that peers dial.
type listener struct {
	*linkServer
	hub  *Hub
	addr string

	mu           sync.Mutex
	accounts     map[string]*peerAccount
	sessionLoops sync.WaitGroup
}

// peerAccount is the account of a peer that has dialled in.
type peerAccount struct {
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
	n, options, err := newLinkServer(filepath.Join(h.Dir, "listen"), h.instance, leaf, &serverLog{logger: h.Logger, onError: func(error) {}})
	if err != nil {
		return nil, err
	}
	l := &listener{linkServer: n, hub: h, accounts: map[string]*peerAccount{}}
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
	l.sessionLoops.Wait()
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
		err = l.assignAccount(client, name, secret)
	}
	if err != nil {
		if !listed {
			name = ""
		}
		l.hub.reportProblem(name, err)
	}
	return err == nil
}

func (h *Hub) allows(from net.Addr) bool {
	address, isTCP := from.(*net.TCPAddr)
	return h.Allows == nil || (isTCP && h.Allows(address.AddrPort().Addr()))
}

// assignAccount puts a connection in its peer's account, in place of the last.
func (l *listener) assignAccount(client server.ClientAuthentication, name, secret string) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	peer := l.accounts[name]
	switch {
	case l.hub.ctx.Err() != nil:
		return errShutDown
	case peer != nil:
		_ = l.DisconnectClientByID(peer.leaf) // it may have gone already
	case len(l.accounts) >= MaxPeers:
		return fmt.Errorf("%q dialled in, and %d other brokers have already", name, MaxPeers)
	default:
		var err error
		peer, err = l.openAccount(name, secret)
		if err != nil {
			return err
		}
	}
	peer.leaf = client.GetID()
	client.RegisterUser(&server.User{Username: name, Account: peer.account})
	return nil
}

func (l *listener) openAccount(name, secret string) (peer *peerAccount, err error) {
	peer = &peerAccount{name: name, secret: secret}
	// An account's name becomes a directory's, so it is short and plain.
	peer.account, peer.conn, err = l.open(hex.EncodeToString(derive("", []byte(name))))
	if err != nil {
		return nil, err
	}
	hellos := make(chan *nats.Msg, 4)
	_, err = peer.conn.ChanSubscribe(helloSubject, hellos)
	if err == nil {
		err = peer.conn.Flush()
	}
	if err != nil {
		peer.conn.Close()
		return nil, err
	}
	l.accounts[name] = peer
	l.sessionLoops.Go(func() { l.serveSessions(peer, hellos) })
	return peer, nil
}

var errRedialled = errors.New("the peer has dialled again; if that goes on, two brokers have the same name")

// serveSessions gives a peer one session at a time.
func (l *listener) serveSessions(peer *peerAccount, hellos <-chan *nats.Msg) {
	defer peer.conn.Close()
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
				if err := l.serve(ctx, peer, question); err != nil && ctx.Err() == nil {
					l.hub.reportProblem(peer.name, err)
				}
			})
		}
	}
}

// serve returns an error if the session never came up.
func (l *listener) serve(ctx context.Context, peer *peerAccount, question *nats.Msg) error {
	ours := l.hub.newHello(l.linkServer)
	theirs, err := decodeHello(question.Data, peer.name)
	if err == nil && peer.name == l.hub.Name {
		err = fmt.Errorf("both brokers are named %q; give each its own name", peer.name)
	}
	s := newSession(ctx, l.hub, peer.name, false)
	s.instance = theirs.Instance
	s.envelope = theirs.Envelope
	s.encrypted = theirs.Encrypts
	defer s.end(nil)
	if err == nil {
		s.clock.observe(theirs.Clock, unknownLag)
		s.streams, err = openStreams(ctx, peer.conn, theirs.Nonce, false)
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
	return s.run(sessionKey(peer.secret, question.Data, answer), func() bool { return true })
}
