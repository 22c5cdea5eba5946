package client

import (
	"context"
	"time"

	"github.com/postbag/postbag/internal/fault"
	"github.com/postbag/postbag/internal/wire"
)

var errRepliesLost = fault.New(fault.OutcomeUnknown, "the broker restarted, or the connection was interrupted for too long, so the reply is lost")

// temporariesLife lasts for as long as the connection's temporary destinations keep their messages.
type temporariesLife struct {
	ctx  context.Context
	end  context.CancelCauseFunc
	lost *time.Timer
}

// temporariesContext ends when the broker may have emptied or deleted them. It needs the lock, and a transport.
func (c *Conn) temporariesContext() context.Context {
	life := &c.temporariesLife
	if life.ctx == nil || life.ctx.Err() != nil {
		life.ctx, life.end = context.WithCancelCause(c.ctx)
	}
	return life.ctx
}

// interrupt follows the end of a transport.
func (l *temporariesLife) interrupt() {
	if end := l.end; end != nil {
		l.lost = time.AfterFunc(wire.ReconnectGrace, func() { end(errRepliesLost) })
	}
}

// resume follows the welcome on the next. Only the broker can say whether it has kept them, since it may have noticed the interruption first.
func (l *temporariesLife) resume(kept bool) {
	if l.lost != nil {
		l.lost.Stop()
	}
	if !kept && l.end != nil {
		l.end(errRepliesLost)
	}
}
