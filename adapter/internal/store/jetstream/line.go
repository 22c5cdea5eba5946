package jetstream

import (
	"context"
	"time"

	"github.com/nats-io/nats.go"
)

// line makes one request at a time, with fewer goroutines and allocations in
// its way than the connection's own requests. After an error it is not used
// again, so an answer is never taken for another request's.
type line struct {
	inbox   string
	answers chan *nats.Msg
	timeout *time.Timer
}

func openLine(conn *nats.Conn) (*line, error) {
	l := &line{inbox: conn.NewInbox(), answers: make(chan *nats.Msg, 1), timeout: time.NewTimer(engineTimeout)}
	_, err := conn.ChanSubscribe(l.inbox, l.answers)
	return l, err
}

func (l *line) request(ctx context.Context, conn *nats.Conn, request *nats.Msg) (*nats.Msg, error) {
	request.Reply = l.inbox
	if err := conn.PublishMsg(request); err != nil {
		return nil, err
	}
	l.timeout.Reset(engineTimeout)
	select {
	case answer := <-l.answers:
		if len(answer.Data) == 0 {
			return nil, nats.ErrNoResponders
		}
		return answer, nil
	case <-l.timeout.C:
		return nil, nats.ErrTimeout
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}
