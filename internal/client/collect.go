package client

import (
	"context"

	"github.com/postbag/postbag/internal/fault"
	"github.com/postbag/postbag/internal/logging"
)

// Collect runs send with a transacted session that has no broker, and returns
// the encoded messages that it was given. An envelope with Cancel stands for a cancel. The session ends with the call.
func Collect(ctx context.Context, send func(*Session) error) ([][]byte, error) {
	conn := &Conn{ctx: ctx, collects: true, options: Options{Logger: logging.OrDefault(nil)}}
	s := conn.newSession(Transacted)
	defer func() {
		conn.mu.Lock()
		defer conn.mu.Unlock()
		s.closed = true
		s.discard()
	}()
	if err := send(s); err != nil {
		return nil, err
	}
	conn.mu.Lock()
	defer conn.mu.Unlock()
	// A callback may send too, and what it sends must not be left behind.
	for s.async.completed < s.async.started {
		if err := ctx.Err(); err != nil {
			return nil, fault.New(fault.RolledBack, "a send's callback was still running: %w", err)
		}
		conn.sleep(ctx, &s.async.changed)
	}
	s.closed = true
	return s.pending.sends, nil
}
