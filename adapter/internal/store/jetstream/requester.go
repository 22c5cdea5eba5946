package jetstream

import (
	"context"
	"time"

	"github.com/nats-io/nats.go"
)

// maxUnanswered lets the engine read and copy one record while it flushes the one before.
const maxUnanswered = 2

// requester writes the journal on a single server, with fewer goroutines and allocations
// in its way than the connection's own requests. Answers come in order. After an
// error it is not used again, so an answer is never taken for another request's.
type requester struct {
	conn       *nats.Conn
	inbox      string
	answers    chan *nats.Msg
	timeout    *time.Timer
	unanswered int
}

func newRequester(conn *nats.Conn) (*requester, error) {
	r := &requester{conn: conn, inbox: conn.NewInbox(), answers: make(chan *nats.Msg, maxUnanswered), timeout: time.NewTimer(engineTimeout)}
	_, err := conn.ChanSubscribe(r.inbox, r.answers)
	return r, err
}

// request returns once there is room for another, or after a final one once all are answered.
func (r *requester) request(ctx context.Context, request *nats.Msg, final bool) error {
	request.Reply = r.inbox
	if err := r.conn.PublishMsg(request); err != nil {
		return err
	}
	r.unanswered++
	for r.unanswered == maxUnanswered || (final && r.unanswered > 0) {
		if err := r.awaitAnswer(ctx); err != nil {
			return err
		}
		r.unanswered--
	}
	return nil
}

func (r *requester) awaitAnswer(ctx context.Context) error {
	r.timeout.Reset(engineTimeout)
	select {
	case answer := <-r.answers:
		if len(answer.Data) == 0 {
			return nats.ErrNoResponders
		}
		return refusalIn(answer.Data)
	case <-r.timeout.C:
		return nats.ErrTimeout
	case <-ctx.Done():
		return ctx.Err()
	}
}
