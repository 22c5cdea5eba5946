package link

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"
)

const (
	// redialEvery is the pause between attempts. The engine adds up to as much again.
	redialEvery = 250 * time.Millisecond
	// dialTime bounds each step of connecting, and so how late a link's return is noticed.
	dialTime    = 2 * time.Second
	dialAccount = "LINK"
)

// mismatch is a failure that a quick retry would only repeat, at the cost of a node each time.
type mismatch struct{ error }

// keepDialling dials whenever a peer has no session, whichever side made the last.
func (h *Hub) keepDialling(number int, peer Peer) {
	for h.ctx.Err() == nil {
		if s := h.session(peer.Name); s != nil && s.ctx.Err() == nil {
			<-s.ctx.Done()
			continue
		}
		began, pause := time.Now(), 2*redialEvery
		if err := h.dial(filepath.Join(h.Dir, "dial-"+strconv.Itoa(number)), peer); err != nil {
			h.complain(peer.Name, err)
			if _, settled := errors.AsType[mismatch](err); settled {
				pause = setUpTime
			}
		}
		select {
		case <-time.After(pause - time.Since(began)):
		case <-h.ctx.Done():
		}
	}
}

// dial runs a node for one session. A fresh one is free of the engine's own
// back-offs, and of a connection that has gone silent. It returns an error if
// the session never came up.
func (h *Hub) dial(dir string, peer Peer) error {
	remote := &server.RemoteLeafOpts{
		LocalAccount: dialAccount, IgnoreDiscoveredServers: true, DialTimeout: dialTime, FirstInfoTimeout: dialTime,
		URLs: []*url.URL{{Scheme: "nats-leaf", Host: peer.Address, User: url.UserPassword(h.Name, password(peer.Secret, h.Name))}},
		TLS:  h.DialTLS != nil, TLSConfig: h.DialTLS, TLSTimeout: dialTime.Seconds(),
		Compression: server.CompressionOpts{Mode: server.CompressionOff},
	}
	troubles := make(chan error, 1)
	log := &nodeLog{logger: h.Logger, trouble: func(err error) {
		select {
		case troubles <- err:
		default:
		}
	}}
	n, _, err := newNode(dir, server.LeafNodeOpts{Remotes: []*server.RemoteLeafOpts{remote}, ReconnectInterval: redialEvery}, log)
	if err == nil {
		err = n.start()
	}
	if err != nil {
		return err
	}
	defer n.stop()
	_, conn, err := n.open(dialAccount)
	if err != nil {
		return err
	}
	defer conn.Close()
	s := newSession(h.ctx, h, peer.Name, true)
	defer s.end(nil)
	ours := newHello(h.Name, n)
	if s.streams, err = openStreams(h.ctx, conn, ours.Nonce, true); err != nil {
		return err
	}
	question, answer, err := h.greet(conn, peer, ours, troubles)
	if err != nil {
		return err
	}
	theirs, err := decodeHello(answer, peer.Name)
	if err != nil {
		return mismatch{err}
	}
	s.clock.observe(theirs.Clock, theirs.Lag)
	if err := s.streams.follow(h.ctx, theirs.Domain); err != nil {
		return err
	}
	return s.run(sessionKey(peer.Secret, question, answer), func() bool { return n.NumLeafNodes() > 0 })
}

// greet asks until the leaf-node connection is there to carry the question.
func (h *Hub) greet(conn *nats.Conn, peer Peer, ours hello, troubles <-chan error) (question, answer []byte, err error) {
	const askEvery = 50 * time.Millisecond
	// The engine keeps some failures to itself, such as a TLS handshake that is not answered.
	unexplained := time.NewTimer(setUpTime)
	defer unexplained.Stop()
	for h.session(peer.Name) == nil {
		ctx, cancel := context.WithTimeout(h.ctx, dialTime)
		question = ours.encode()
		reply, err := conn.RequestWithContext(ctx, helloSubject, question)
		if cancel(); err == nil {
			return question, reply.Data, nil
		}
		if !errors.Is(err, nats.ErrNoResponders) {
			return nil, nil, fmt.Errorf("%s does not answer: %w", peer.Address, err)
		}
		select {
		case trouble := <-troubles:
			h.complain(peer.Name, explain(trouble, peer))
			unexplained.Reset(setUpTime)
		case <-unexplained.C:
			h.complain(peer.Name, fmt.Errorf("%s gives no link: check that it is the peer's link.listen, and that both sides use TLS or neither", peer.Address))
		case <-time.After(askEvery):
		}
	}
	return nil, nil, errReplaced
}

func explain(trouble error, peer Peer) error {
	if strings.Contains(trouble.Error(), "Authorization Violation") {
		return fmt.Errorf("%s refused the link: its secret is another, or this broker's name is not among its link.peers", peer.Address)
	}
	if strings.Contains(trouble.Error(), server.ErrConnectedToWrongPort.Error()) {
		return fmt.Errorf("%s is a port for clients: the address must be the peer's link.listen", peer.Address)
	}
	return fmt.Errorf("connect to %s: %w", peer.Address, trouble)
}
