package link

import (
	"context"
	"crypto/rand"
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"net/netip"
	"os"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/time/rate"
)

// MaxPeers bounds the brokers that one links to.
const MaxPeers = 256

// Options describe a broker's links.
type Options struct {
	// Name is this broker's.
	Name string
	// Listen is the address that peers dial, or "".
	Listen string
	Peers  []Peer
	// OpenSecret, if set, admits brokers that are not among Peers.
	OpenSecret string
	// Allows, if set, says from where they may dial in.
	Allows func(netip.Addr) bool
	// ListenTLS is nil for no encryption, and so is what DialTLS returns. That stays the same until a certificate is renewed.
	ListenTLS *tls.Config
	DialTLS   func() *tls.Config
	// Dir is scratch space, which the engine insists on. It is emptied.
	Dir     string
	Handler Handler
	Logger  *slog.Logger
}

// Peer is another broker. It has several addresses if it has standbys, and none if it dials in.
type Peer struct {
	Name, Secret string
	Addresses    []string
}

// Handler is told of links. Its methods must not call the Hub.
type Handler interface {
	// Up replaces the peer's earlier session, if there is one.
	Up(peer string, s *Session) Receiver
	// Problem says why a peer has no link.
	Problem(peer, problem string)
}

// Receiver takes what one session brings. An error ends the session.
type Receiver interface {
	// Batches comes with how far the peer's clock is behind ours, in nanoseconds.
	Batches(packets [][]byte, skew int64) error
	Reports(packets [][]byte) error
	Down(cause error)
}

// Hub keeps a broker's links up.
type Hub struct {
	Options
	ctx      context.Context
	stop     context.CancelCauseFunc
	workers  sync.WaitGroup
	listener *listener
	// instance tells this hub from all others. It is also its listener's server name.
	instance string
	dials    atomic.Uint64

	mu      sync.Mutex
	current map[string]*Session
	// problemLogs keeps a peer that stays down from filling the log.
	problemLogs map[string]*rate.Sometimes
}

var errShutDown = errors.New("the broker is shutting down")

// Start listens and begins to dial. It does not wait for any peer.
func Start(o Options) (*Hub, error) {
	h := &Hub{Options: o, instance: rand.Text(), current: map[string]*Session{}, problemLogs: map[string]*rate.Sometimes{}}
	h.ctx, h.stop = context.WithCancelCause(context.Background())
	err := os.RemoveAll(o.Dir)
	if err == nil && o.Listen != "" {
		h.listener, err = h.listen()
	}
	if err != nil {
		h.stop(err)
		return nil, fmt.Errorf("link.listen %s: %w", o.Listen, err)
	}
	for _, peer := range o.Peers {
		if len(peer.Addresses) > 0 {
			h.workers.Go(func() { h.keepDialling(peer) })
		} else {
			h.Handler.Problem(peer.Name, "it has not dialled in")
		}
	}
	return h, nil
}

// Addr returns the address that peers dial, or "".
func (h *Hub) Addr() string {
	if h.listener == nil {
		return ""
	}
	return h.listener.addr
}

// Close ends every link.
func (h *Hub) Close() {
	h.stop(errShutDown)
	if h.listener != nil {
		h.listener.close()
	}
	h.workers.Wait()
}

// secretOf returns "" for a broker that may not link.
func (h *Hub) secretOf(name string) (secret string, listed bool) {
	for _, peer := range h.Peers {
		if peer.Name == name {
			return peer.Secret, true
		}
	}
	return h.OpenSecret, false
}

var errReplaced = errors.New("another link between the two brokers is in use")

// activate puts a session in use, once the peer has proved itself. When both sides
// have dialled, both keep the session that the lower name dialled.
func (h *Hub) activate(s *Session) (Receiver, error) {
	h.mu.Lock()
	defer h.mu.Unlock()
	old := h.current[s.peer]
	if old != nil && old.ctx.Err() == nil && old.dialled != s.dialled && old.dialled == (h.Name < s.peer) {
		return nil, errReplaced
	}
	if old != nil {
		old.end(errReplaced)
	}
	h.current[s.peer] = s
	delete(h.problemLogs, s.peer)
	h.Logger.Info("a link is up", "peer", s.peer)
	return h.Handler.Up(s.peer, s), nil
}

func (h *Hub) deactivate(s *Session, receiver Receiver, cause error) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.current[s.peer] != s {
		return
	}
	delete(h.current, s.peer)
	receiver.Down(cause)
	if h.ctx.Err() == nil && !errors.Is(cause, errReplaced) {
		h.Logger.Warn("a link is down", "peer", s.peer, "cause", cause)
	}
}

func (h *Hub) session(peer string) *Session {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.current[peer]
}

// reportProblem reports why there is no link to a peer, or with "" to strangers.
func (h *Hub) reportProblem(peer string, problem error) {
	h.mu.Lock()
	if h.current[peer] != nil || h.ctx.Err() != nil || errors.Is(problem, errReplaced) {
		h.mu.Unlock()
		return
	}
	if h.problemLogs[peer] == nil {
		h.problemLogs[peer] = &rate.Sometimes{Interval: time.Minute}
	}
	h.problemLogs[peer].Do(func() { h.Logger.Warn("a link cannot be made", "peer", peer, "cause", problem) })
	h.mu.Unlock()
	h.Handler.Problem(peer, problem.Error())
}
