package jms

import (
	"context"
	"iter"

	"github.com/postbag/postbag/internal/client"
	"github.com/postbag/postbag/internal/wire"
)

// QueueBrowser looks at a queue without consuming from it. It holds nothing on
// the broker, so it needs no closing.
type QueueBrowser struct {
	session *client.Session
	request wire.Browse
}

// CreateBrowser returns a browser of a queue, perhaps [WithSelector]. With a pattern
// it goes through the queues that match, one after the other.
func (s *Session) CreateBrowser(ctx context.Context, queue Queue, options ...ConsumerOption) (*QueueBrowser, error) {
	var spec wire.OpenConsumer
	err := complete(&spec, queue, options)
	if err == nil && spec.Destination.IsPattern() {
		err = s.core.Require(client.Patterns)
	}
	if err == nil {
		_, err = s.core.Ask(ctx, &wire.Browse{Queue: string(queue), Check: true})
	}
	if err != nil {
		return nil, failed("browse "+spec.Destination.String(), err)
	}
	return &QueueBrowser{s.core, wire.Browse{Queue: string(queue), Selector: spec.Selector}}, nil
}

// Messages yields the unsettled messages in order of delivery, a page at a time,
// up to the newest one when it began. Those before their delivery time are left
// out. Each call starts again, and an error is the last item.
func (b *QueueBrowser) Messages(ctx context.Context) iter.Seq2[*Message, error] {
	return func(yield func(*Message, error) bool) {
		for m, err := range b.session.Browse(ctx, b.request) {
			if err != nil {
				yield(nil, failed("browse "+Queue(b.request.Queue).address().String(), err))
			} else if !yield(received(m), nil) {
				return
			}
		}
	}
}
