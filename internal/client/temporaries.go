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

// temporariesContext ends when the broker may have emptied or deleted them.
func (c *Conn) temporariesContext() context.Context {
	c.mu.Lock()
	defer c.mu.Unlock()
	life := &c.temporariesLife
	if life.ctx == nil || life.ctx.Err() != nil {
		life.ctx, life.end = context.WithCancelCause(c.ctx)
		if c.transport == nil {
			life.interrupt()
		}
	}
	return life.ctx
}

// interrupt follows the end of a transport.
func (l *temporariesLife) interrupt() {
	if end := l.end; end != nil {
		l.lost = time.AfterFunc(wire.ReconnectGrace, func() { end(errRepliesLost) })
	}
}

// resume follows the welcome on the next.
func (l *temporariesLife) resume(restarted bool) {
	if l.lost != nil {
		l.lost.Stop()
	}
	if restarted && l.end != nil {
		l.end(errRepliesLost)
	}
}
