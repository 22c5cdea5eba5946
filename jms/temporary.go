package jms

import "context"

// CreateTemporaryQueue returns a queue for replies. Anyone may send to it, only
// this connection consumes from it, and it ends with the connection. Its
// messages are kept in memory, so a restart of the broker empties it.
func (s *Session) CreateTemporaryQueue(ctx context.Context) (Queue, error) {
	address, err := s.core.CreateTemporary(ctx, false)
	return Queue(address.Name), failed("create a temporary queue", err)
}

// CreateTemporaryTopic is [Session.CreateTemporaryQueue] for a topic.
func (s *Session) CreateTemporaryTopic(ctx context.Context) (Topic, error) {
	address, err := s.core.CreateTemporary(ctx, true)
	return Topic(address.Name), failed("create a temporary topic", err)
}

// DeleteTemporary deletes one of this connection's temporary destinations. It
// fails with [ErrInUse] while there is a consumer.
func (s *Session) DeleteTemporary(ctx context.Context, d Destination) error {
	address, err := addressOf(d)
	if err == nil {
		err = s.core.DeleteTemporary(ctx, address)
	}
	return failed("delete "+address.String(), err)
}
