package client

import (
	"context"
	"encoding/json"
	"errors"
	"sync/atomic"

	"github.com/postbag/postbag/internal/message"
	"github.com/postbag/postbag/internal/wire"
)

type handlerKey struct{}

// handlerCall is what one call of a handler has done, on any session.
type handlerCall struct {
	// sentOutsideTransaction says that it has stored a message outside a transaction.
	sentOutsideTransaction atomic.Bool
}

// ForHandler marks a context as that of one call of a handler.
func ForHandler(ctx context.Context) context.Context {
	return context.WithValue(ctx, handlerKey{}, new(handlerCall))
}

// noteSend takes the outcome of a send outside a transaction.
func noteSend(ctx context.Context, err error) {
	call, inHandler := ctx.Value(handlerKey{}).(*handlerCall)
	if !inHandler {
		return
	}
	if err == nil {
		call.sentOutsideTransaction.Store(true)
	} else if lack, found := errors.AsType[*shortage](err); found {
		lack.retryDoubles = call.sentOutsideTransaction.Load()
	}
}

// isReply reports whether a send answers a received message. If the caller has
// gone, that is no reason for the message to fail.
func (s *Session) isReply(ctx context.Context, e *message.Envelope) bool {
	if !message.IsTemporary(e.Destination.Name) {
		return false
	}
	return ctx.Value(handlerKey{}) != nil || (s.mode == Transacted && len(s.held) > 0) || s.insideListener(ctx)
}

// TransportContext ends with the transport that the message came on. The delivery can then no longer commit.
func (d *Delivery) TransportContext() context.Context { return d.transport.ctx }

// Fingerprint names the session's connection to [Session.FindAbsent].
func (s *Session) Fingerprint() wire.Fingerprint {
	s.conn.mu.Lock()
	defer s.conn.mu.Unlock()
	return wire.FingerprintOf(s.conn.id)
}

// FindAbsent returns those of the connections that the broker has lost.
func (s *Session) FindAbsent(ctx context.Context, connections []wire.Fingerprint) (absent []wire.Fingerprint, err error) {
	result, err := s.Ask(ctx, &wire.FindAbsent{Connections: connections})
	if err != nil {
		return nil, err
	}
	err = json.Unmarshal(result, &absent)
	return absent, err
}
