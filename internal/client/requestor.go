package client

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/postbag/postbag/internal/fault"
	"github.com/postbag/postbag/internal/message"
	"github.com/postbag/postbag/internal/wire"
)

// Requestor makes calls on a session of its own, and so outside any transaction.
type Requestor struct {
	parent, session *Session
	replies         *replyQueue
	// ctx ends, with the cause, once no reply can come.
	ctx     context.Context
	stop    context.CancelCauseFunc
	routing sync.WaitGroup
	closing sync.Once

	mu sync.Mutex
	// waiting holds the calls by their requests' IDs.
	waiting map[string]chan<- Stored
}

// replyQueue is a temporary queue with its consumer.
type replyQueue struct {
	address  message.Destination
	consumer *Consumer
}

var errRequestorClosed = fault.New(fault.Closed, "the requestor is closed")

// NewRequestor returns one that is closed with the session.
func (s *Session) NewRequestor(ctx context.Context) (*Requestor, error) {
	if err := s.Require(requests); err != nil {
		return nil, err
	}
	own, err := s.NewSession(ctx, DupsOKAcknowledge)
	if err != nil {
		return nil, err
	}
	replies, err := own.newReplyQueue(ctx)
	if err != nil {
		own.Close()
		return nil, err
	}
	r := &Requestor{parent: s, session: own, replies: replies, waiting: map[string]chan<- Stored{}}
	r.ctx, r.stop = context.WithCancelCause(context.Background())
	r.routing.Go(r.routeReplies)
	if err := s.enter(ctx); err != nil {
		r.Close()
		return nil, err
	}
	defer s.exit()
	s.requestors[r] = true
	return r, nil
}

func (s *Session) newReplyQueue(ctx context.Context) (*replyQueue, error) {
	address, err := s.CreateTemporary(ctx, false)
	if err != nil {
		return nil, err
	}
	q := &replyQueue{address: address}
	q.consumer, err = s.NewConsumer(ctx, wire.OpenConsumer{Destination: address})
	if err != nil {
		s.deleteReplyQueue(q)
		return nil, err
	}
	return q, nil
}

// deleteReplyQueue does not wait for the broker. If that does not hear of it, no later transport brings the queue back.
func (s *Session) deleteReplyQueue(q *replyQueue) {
	s.conn.mu.Lock()
	defer s.conn.mu.Unlock()
	if q.consumer != nil {
		q.consumer.close()
	}
	delete(s.conn.temporaries, q.address)
	s.conn.start(&call{command: &wire.Temporary{Destination: q.address, Delete: true}, onlyNow: true})
}

// routeReplies receives instead of listening, since a listener could wait for the very handler that has made a call.
func (r *Requestor) routeReplies() {
	for r.ctx.Err() == nil {
		d, err := r.replies.consumer.Receive(r.ctx)
		if err != nil {
			r.pauseAfter(err)
			continue
		}
		r.mu.Lock()
		reply := r.waiting[d.CorrelationID]
		delete(r.waiting, d.CorrelationID)
		r.mu.Unlock()
		if reply != nil {
			reply <- d.Stored
		} else if d.CorrelationID == "" {
			r.session.conn.options.Logger.Warn("a reply is dropped, because it has no correlation ID: its sender must copy the request's", "id", d.ID)
		}
	}
}

// pauseAfter outlasts a consumer that the broker has refused after an interruption, which asks again by itself.
func (r *Requestor) pauseAfter(err error) {
	if ended := context.Cause(r.session.conn.ctx); ended != nil || errors.Is(err, fault.Closed) {
		r.stop(err)
	}
	select {
	case <-r.ctx.Done():
	case <-time.After(reopenEvery):
	}
}

// Session returns the one that the requests are sent on.
func (r *Requestor) Session() *Session { return r.session }

// Request sends a checked message, which lives until the deadline of ctx, and waits for its reply.
func (r *Requestor) Request(ctx context.Context, e *message.Envelope) (Stored, error) {
	if err := context.Cause(r.ctx); err != nil {
		return Stored{}, err
	}
	ctx, stop := context.WithCancelCause(context.WithValue(ctx, handlerKey{}, nil)) // a request is no effect of its handler's
	defer stop(nil)
	defer context.AfterFunc(r.ctx, func() { stop(context.Cause(r.ctx)) })()
	request := r.requestShared
	if e.CorrelationID != "" {
		request = r.requestAlone
	}
	reply, err := request(ctx, stop, e)
	if cause := context.Cause(ctx); err != nil && errors.Is(cause, fault.Closed|fault.OutcomeUnknown) {
		return Stored{}, cause
	}
	return reply, err
}

// requestShared has the reply come to the requestor's own queue.
func (r *Requestor) requestShared(ctx context.Context, stop context.CancelCauseFunc, e *message.Envelope) (Stored, error) {
	// A responder answers with the one or the other.
	e.CorrelationID, e.ReplyTo = e.ID, r.replies.address
	reply := make(chan Stored, 1)
	r.mu.Lock()
	r.waiting[e.ID] = reply
	r.mu.Unlock()
	defer func() {
		r.mu.Lock()
		defer r.mu.Unlock()
		delete(r.waiting, e.ID)
	}()
	return r.call(ctx, stop, e, func() (Stored, error) {
		select {
		case m := <-reply:
			return m, nil
		case <-ctx.Done():
			return Stored{}, ctx.Err()
		}
	})
}

// requestAlone gives a call a queue of its own, since the application's correlation ID need not be unique.
func (r *Requestor) requestAlone(ctx context.Context, stop context.CancelCauseFunc, e *message.Envelope) (Stored, error) {
	replies, err := r.session.newReplyQueue(ctx)
	if err != nil {
		return Stored{}, err
	}
	defer r.session.deleteReplyQueue(replies)
	e.ReplyTo = replies.address
	return r.call(ctx, stop, e, func() (Stored, error) {
		d, err := replies.consumer.Receive(ctx)
		if err != nil {
			return Stored{}, err
		}
		return d.Stored, nil
	})
}

func (r *Requestor) call(ctx context.Context, stop context.CancelCauseFunc, e *message.Envelope, awaitReply func() (Stored, error)) (Stored, error) {
	deadline, hasDeadline := ctx.Deadline()
	if hasDeadline {
		now := time.Now()
		sent, err := r.session.BrokerTime(ctx, now)
		if err != nil {
			return Stored{}, err
		}
		e.Timestamp, e.TTL = sent.UnixNano(), max(deadline.Sub(now), 1)
	}
	reply, err := r.exchange(ctx, stop, e, awaitReply)
	if err != nil && !hasDeadline && (ctx.Err() != nil || errors.Is(err, fault.OutcomeUnknown)) {
		r.withdraw(e)
	}
	return reply, err
}

func (r *Requestor) exchange(ctx context.Context, stop context.CancelCauseFunc, e *message.Envelope, awaitReply func() (Stored, error)) (Stored, error) {
	data := e.Encode()
	if err := r.session.enter(ctx); err != nil {
		return Stored{}, err
	}
	k := r.session.sendCall(ctx, e, data)
	err := r.session.perform(ctx, k)
	r.session.exit()
	if err != nil {
		return Stored{}, err
	}
	defer context.AfterFunc(k.replies, func() { stop(context.Cause(k.replies)) })()
	reply, err := awaitReply()
	if err != nil && ctx.Err() != nil {
		return Stored{}, fmt.Errorf("no reply came: %w", ctx.Err())
	}
	return reply, err
}

// withdraw removes a request that would never expire, if it still waits.
func (r *Requestor) withdraw(e *message.Envelope) {
	conn := r.session.conn
	conn.mu.Lock()
	defer conn.mu.Unlock()
	conn.start(&call{command: &wire.Cancel{Destination: e.Destination, MessageID: e.ID}, onlyNow: true})
}

// Close ends the calls that are under way.
func (r *Requestor) Close() {
	r.closing.Do(func() {
		r.stop(errRequestorClosed)
		r.routing.Wait()
		r.session.deleteReplyQueue(r.replies)
		r.session.Close()
		r.parent.conn.mu.Lock()
		defer r.parent.conn.mu.Unlock()
		delete(r.parent.requestors, r)
	})
}
