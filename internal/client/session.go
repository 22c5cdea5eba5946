package client

import (
	"context"
	"errors"
	"maps"
	"slices"
	"sync/atomic"

	"github.com/postbag/postbag/internal/fault"
	"github.com/postbag/postbag/internal/message"
	"github.com/postbag/postbag/internal/wire"
)

// Mode says when a session's messages are acknowledged.
type Mode int

// The modes, in the order of package jms.
const (
	AutoAcknowledge Mode = iota
	ClientAcknowledge
	DupsOKAcknowledge
	Transacted
)

// Session is a unit of acknowledgement, and of order.
type Session struct {
	conn *Conn
	mode Mode
	// listenerLock is held by the one listener that may run.
	listenerLock chan struct{}

	closed, stopped bool
	consumers       map[*Consumer]bool
	requestors      map[*Requestor]bool
	// held is what application code was given and has not settled.
	held    []*Delivery
	pending transaction
	// shortage is the last refusal for lack of room since held was empty, or nil.
	shortage *shortage
	// discards counts the transactions that were dropped.
	discards uint64
	// checked holds the destinations that a transaction need not ask about again.
	checked map[message.Destination]bool
	async   asyncSends
	// running is the listener's call that is under way, or nil.
	running *listenerCall
	// handing counts the receives that have their message and are yet to return.
	handing int
	idle    signal
}

// listenerCall is one call of a listener, and marks its context.
type listenerCall struct {
	listening context.Context
	delays    delays
}

type listenerKey struct{ session *Session }

var errSessionClosed = fault.New(fault.Closed, "the session is closed")

func (c *Conn) newSession(mode Mode) *Session {
	c.sessions++
	return &Session{
		conn: c, mode: mode, listenerLock: make(chan struct{}, 1),
		consumers: map[*Consumer]bool{}, requestors: map[*Requestor]bool{}, checked: map[message.Destination]bool{},
	}
}

// enter takes the lock for an operation, unless the session is closed. A
// running listener may finish its work on a session that is.
func (s *Session) enter(ctx context.Context) error {
	s.conn.mu.Lock()
	if s.closed && !s.insideListener(ctx) {
		s.conn.mu.Unlock()
		return errSessionClosed
	}
	return nil
}

func (s *Session) exit() { s.conn.mu.Unlock() }

func (s *Session) insideListener(ctx context.Context) bool {
	return s.running != nil && (ctx.Value(listenerKey{s}) == s.running || calledFrom(asListener))
}

// finishing reports whether ctx has ended only because it is that of a running
// listener whose Listen is ending. Such a listener may still finish its work.
func (s *Session) finishing(ctx context.Context) bool {
	return s.running != nil && s.running.listening.Err() != nil && ctx.Value(listenerKey{s}) == s.running
}

// expired reports that ctx has ended before anything was done.
func (s *Session) expired(ctx context.Context) error {
	if err := ctx.Err(); err != nil && !s.finishing(ctx) {
		return s.conn.unavailable(err)
	}
	return nil
}

// perform makes a call on the application's behalf.
func (s *Session) perform(ctx context.Context, k *call) error {
	if err := s.expired(ctx); err != nil {
		return err
	}
	k.session = s
	if !s.conn.outlast(ctx, s.conn.start(k)) && s.finishing(ctx) {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(context.Background(), answerTimeout)
		defer cancel()
	}
	err := s.conn.await(ctx, k)
	s.noteShortage(err)
	return err
}

// NewSession returns another session on the same connection.
func (s *Session) NewSession(ctx context.Context, mode Mode) (*Session, error) {
	if err := s.enter(ctx); err != nil {
		return nil, err
	}
	defer s.exit()
	return s.conn.newSession(mode), nil
}

// Ask makes one request, across interruptions, and returns its result.
func (s *Session) Ask(ctx context.Context, command wire.Command) ([]byte, error) {
	if err := s.enter(ctx); err != nil {
		return nil, err
	}
	defer s.exit()
	k := &call{command: command}
	err := s.perform(ctx, k)
	return k.result, err
}

// CreateTemporary returns a new destination that ends with the connection.
func (s *Session) CreateTemporary(ctx context.Context, topic bool) (message.Destination, error) {
	if err := s.enter(ctx); err != nil {
		return message.Destination{}, err
	}
	defer s.exit()
	d := message.Destination{Topic: topic, Name: message.NewTemporaryName(s.conn.options.User)}
	// Listed first, so that a new transport restores it even if the answer is lost.
	s.conn.temporaries[d] = true
	if err := s.perform(ctx, &call{command: &wire.Temporary{Destination: d}}); err != nil {
		delete(s.conn.temporaries, d)
		return message.Destination{}, err
	}
	return d, nil
}

// DeleteTemporary deletes one of the connection's temporary destinations.
func (s *Session) DeleteTemporary(ctx context.Context, d message.Destination) error {
	if err := s.enter(ctx); err != nil {
		return err
	}
	defer s.exit()
	k := &call{command: &wire.Temporary{Destination: d, Delete: true}}
	k.then = func() {
		if k.err == nil {
			delete(s.conn.temporaries, d)
		}
	}
	return s.perform(ctx, k)
}

// Start lets the session deliver again.
func (s *Session) Start(ctx context.Context) error {
	if err := s.enter(ctx); err != nil {
		return err
	}
	defer s.exit()
	s.stopped = false
	for c := range s.consumers {
		c.changed.raise()
	}
	return nil
}

// Stop ends deliveries, gives the prefetch back, and waits for a running
// listener other than the caller.
func (s *Session) Stop(ctx context.Context) error {
	if err := s.enter(ctx); err != nil {
		return err
	}
	defer s.exit()
	s.stopped = true
	s.releasePrefetch()
	for s.stopped && (s.handing > 0 || (s.running != nil && !s.insideListener(ctx))) {
		if err := ctx.Err(); err != nil {
			return err
		}
		s.conn.sleep(ctx, &s.idle)
	}
	return nil
}

func (s *Session) releasePrefetch() {
	for c := range s.consumers {
		c.release()
		c.changed.raise()
	}
}

// Close ends the session. If a listener is running, the rest is left to it.
func (s *Session) Close() {
	s.conn.mu.Lock()
	if s.closed {
		s.conn.mu.Unlock()
		return
	}
	s.closed = true
	for c := range s.consumers {
		c.close()
	}
	s.async.changed.raise()
	listening := s.running != nil
	if listening {
		ctx, cancel := context.WithTimeout(context.Background(), closeTimeout)
		defer cancel()
		s.finishAsync(ctx)
	}
	s.conn.mu.Unlock()
	if !listening {
		s.tearDown()
	}
}

func (s *Session) tearDown() {
	ctx, cancel := context.WithTimeout(context.Background(), closeTimeout)
	defer cancel()
	s.conn.mu.Lock()
	s.discard()
	s.giveBack(s.takeHeld(), s.applyShortage(Verdict{}))
	s.finishAsync(ctx)
	s.conn.flush(ctx)
	s.conn.giveUp(errSessionClosed, func(k *call) bool { return k.session == s })
	requestors := slices.Collect(maps.Keys(s.requestors))
	s.conn.mu.Unlock()
	for _, r := range requestors {
		r.Close()
	}
	s.conn.leave(ctx)
}

// Permit limits a producer to one call of a handler. A nil Permit always holds.
type Permit struct {
	revoked atomic.Bool
	// owner is its delivery's index in a batch, and shortage the last refusal of its sends for lack of room.
	owner    int
	shortage *shortage
}

func (p *Permit) ownerIndex() int {
	if p == nil {
		return 0
	}
	return p.owner
}

func (p *Permit) noteShortage(err error) {
	if lack, found := errors.AsType[*shortage](err); found && p != nil {
		p.shortage = lack
	}
}

// Revoke makes later sends fail, so that they cannot join another message's transaction.
func (p *Permit) Revoke() { p.revoked.Store(true) }

func (p *Permit) check() error {
	if p != nil && p.revoked.Load() {
		return fault.New(fault.IllegalState, "the delivery that this producer belongs to has ended")
	}
	return nil
}
