package link

import (
	"context"
	"crypto/rand"
	"crypto/tls"
	"errors"
	"fmt"
	"net/url"
	"os"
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

// mismatch is a failure that a quick retry would only repeat, at the cost of a server each time.
type mismatch struct{ error }

// keepDialling dials whenever a peer has no session, whichever side made the last.
func (h *Hub) keepDialling(peer Peer) {
	for h.ctx.Err() == nil {
		if h.awaitSessionEnd(peer.Name) {
			continue
		}
		began := time.Now()
		pause := 2 * redialEvery
		if err := h.dial(&dialAttempt{Peer: peer, timeout: dialTime}); err != nil {
			h.reportProblem(peer.Name, err)
			if _, isMismatch := errors.AsType[mismatch](err); isMismatch {
				pause = setUpTime
			}
		}
		select {
		case <-time.After(pause - time.Since(began)):
		case <-h.ctx.Done():
		}
	}
}

// awaitSessionEnd waits for the end of a peer's session, and reports whether it had one.
func (h *Hub) awaitSessionEnd(peer string) bool {
	s := h.session(peer)
	if s == nil || s.ctx.Err() != nil {
		return false
	}
	<-s.ctx.Done()
	return true
}

// dialAttempt is one attempt to link to a peer. A discovered peer has no Name until it answers, and gets one try.
type dialAttempt struct {
	Peer
	timeout  time.Duration
	answered func()
	tls      *tls.Config
}

func (c *dialAttempt) address() string { return strings.Join(c.Addresses, " or ") }

// dial runs a server for one session. A fresh one is free of the engine's own
// back-offs, and of a connection that has gone silent. It returns an error if
// the session never came up.
func (h *Hub) dial(c *dialAttempt) error {
	c.tls = h.DialTLS()
	remote := &server.RemoteLeafOpts{
		LocalAccount: dialAccount, IgnoreDiscoveredServers: true, NoRandomize: true, DialTimeout: c.timeout, FirstInfoTimeout: c.timeout,
		TLS: c.tls != nil, TLSConfig: c.tls, TLSTimeout: c.timeout.Seconds(),
		Compression: server.CompressionOpts{Mode: server.CompressionOff},
	}
	for _, address := range c.Addresses {
		remote.URLs = append(remote.URLs, &url.URL{Scheme: "nats-leaf", Host: address, User: url.UserPassword(h.Name, password(c.Secret, h.Name))})
	}
	dir := filepath.Join(h.Dir, "dial-"+strconv.FormatUint(h.dials.Add(1), 10))
	defer os.RemoveAll(dir) //nolint:errcheck // the next start empties it too
	engineErrors := make(chan error, 1)
	log := &serverLog{logger: h.Logger, onError: func(err error) {
		select {
		case engineErrors <- err:
		default:
		}
	}}
	n, _, err := newLinkServer(dir, rand.Text(), server.LeafNodeOpts{Remotes: []*server.RemoteLeafOpts{remote}, ReconnectInterval: redialEvery}, log)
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
	s := newSession(h.ctx, h, c.Name, true)
	defer s.end(nil)
	ours := h.newHello(n)
	s.streams, err = openStreams(h.ctx, conn, ours.Nonce, true)
	if err != nil {
		return err
	}
	question, answer, err := h.greet(conn, c, ours, engineErrors)
	if err != nil {
		return err
	}
	theirs, err := decodeHello(answer, c.Name)
	switch secret, _ := h.secretOf(theirs.Name); {
	case err != nil:
		return mismatch{err}
	case secret != c.Secret || theirs.Name == h.Name:
		return mismatch{fmt.Errorf("the broker at %s calls itself %q, which has another secret here", c.address(), theirs.Name)}
	}
	s.peer = theirs.Name
	s.instance = theirs.Instance
	s.encrypted = theirs.Encrypts
	if c.answered != nil {
		c.answered()
	}
	s.envelope = theirs.Envelope
	s.clock.observe(theirs.Clock, theirs.Lag)
	if err := s.streams.follow(h.ctx, theirs.Domain); err != nil {
		return err
	}
	return s.run(sessionKey(c.Secret, question, answer), func() bool { return n.NumLeafNodes() > 0 })
}

// greet asks until the leaf-node connection is there to carry the question.
func (h *Hub) greet(conn *nats.Conn, c *dialAttempt, ours hello, engineErrors <-chan error) (question, answer []byte, err error) {
	const askEvery = 50 * time.Millisecond
	// The engine keeps some failures to itself, such as a TLS handshake that is not answered.
	timeout := setUpTime - dialTime + c.timeout
	unexplained := time.NewTimer(timeout)
	defer unexplained.Stop()
	for h.session(c.Name) == nil {
		ctx, cancel := context.WithTimeout(h.ctx, c.timeout)
		question = ours.encode()
		reply, err := conn.RequestWithContext(ctx, helloSubject, question)
		cancel()
		if err == nil {
			return question, reply.Data, nil
		}
		if !errors.Is(err, nats.ErrNoResponders) {
			return nil, nil, fmt.Errorf("%s does not answer: %w", c.address(), err)
		}
		select {
		case cause := <-engineErrors:
			err = explain(cause, c.address())
			unexplained.Reset(timeout)
		case <-unexplained.C:
			err = fmt.Errorf("%s gives no link: check that it is the peer's link.listen, that both sides use TLS or neither, and that the peer's tls.ca accepts this broker's certificate", c.address())
		case <-time.After(askEvery):
			continue
		}
		if c.Name == "" || h.DialTLS() != c.tls { // the engine would go on with the old certificates
			return nil, nil, err
		}
		h.reportProblem(c.Name, err)
	}
	return nil, nil, errReplaced
}

func explain(cause error, address string) error {
	if strings.Contains(cause.Error(), "Authorization Violation") {
		return fmt.Errorf("%s refused the link: its secret is another, or its link.peers or network.allow leave this broker out", address)
	}
	if strings.Contains(cause.Error(), server.ErrConnectedToWrongPort.Error()) {
		return fmt.Errorf("%s is a port for clients: the address must be the peer's link.listen", address)
	}
	return fmt.Errorf("connect to %s: %w", address, cause)
}
