package jetstream

import (
	"context"
	"time"

	"github.com/nats-io/nats.go"
)

// requester makes one request at a time, with fewer goroutines and allocations in
// its way than the connection's own requests. After an error it is not used
// again, so an answer is never taken for another request's.
type requester struct {
	inbox   string
	answers chan *nats.Msg
	timeout *time.Timer
}

func newRequester(conn *nats.Conn) (*requester, error) {
	r := &requester{inbox: conn.NewInbox(), answers: make(chan *nats.Msg, 1), timeout: time.NewTimer(engineTimeout)}
	_, err := conn.ChanSubscribe(r.inbox, r.answers)
	return r, err
}

func (r *requester) request(ctx context.Context, conn *nats.Conn, request *nats.Msg) (*nats.Msg, error) {
	request.Reply = r.inbox
	if err := conn.PublishMsg(request); err != nil {
		return nil, err
	}
	r.timeout.Reset(engineTimeout)
	select {
	case answer := <-r.answers:
		if len(answer.Data) == 0 {
			return nil, nats.ErrNoResponders
		}
		return answer, nil
	case <-r.timeout.C:
		return nil, nats.ErrTimeout
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}
