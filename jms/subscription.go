package jms

import (
	"context"
	"fmt"

	"github.com/postbag/postbag/internal/wire"
)

// CreateDurableConsumer returns the one consumer of a subscription that keeps a
// topic's messages until [Session.Unsubscribe]. It needs the factory's ClientID.
// Another topic, selector or no-local flag than before starts it afresh, and its messages
// move to the dead message queue; [ErrFull] says that they do not fit there. Another
// user's subscription gives [ErrSecurity].
func (s *Session) CreateDurableConsumer(ctx context.Context, topic Topic, name string, options ...ConsumerOption) (*Consumer, error) {
	return s.consume(ctx, topic, wire.Subscription{Name: name, Durable: true}, options)
}

// CreateSharedConsumer returns a consumer of a subscription whose messages are
// divided among its consumers, and which ends with the last of them.
func (s *Session) CreateSharedConsumer(ctx context.Context, topic Topic, name string, options ...ConsumerOption) (*Consumer, error) {
	return s.consume(ctx, topic, wire.Subscription{Name: name, Shared: true}, options)
}

// CreateSharedDurableConsumer is [Session.CreateDurableConsumer] for any number
// of consumers. It needs no ClientID. While it has a consumer, another topic or
// selector fails with [ErrInUse].
func (s *Session) CreateSharedDurableConsumer(ctx context.Context, topic Topic, name string, options ...ConsumerOption) (*Consumer, error) {
	return s.consume(ctx, topic, wire.Subscription{Name: name, Durable: true, Shared: true}, options)
}

// Unsubscribe deletes a durable subscription and its messages. It fails with
// [ErrInUse] while there is a consumer or an unsettled delivery, and with
// [ErrInvalidDestination] when there is no such subscription.
func (s *Session) Unsubscribe(ctx context.Context, name string) error {
	_, err := s.core.Ask(ctx, &wire.Unsubscribe{Name: name})
	return failed(fmt.Sprintf("unsubscribe %.255q", name), err)
}
