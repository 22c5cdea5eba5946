package client

import (
	"context"
	"sync"
	"time"
)

// gatePatience bounds each wait at the gate. A listener may take ten minutes,
// or need another listener's reply.
const gatePatience = 5 * time.Second

// listeners is shared by the whole process, because a crash is.
var listeners gate

// gate lets a message that may crash the process run with no other beside it,
// so that only it is charged.
type gate struct {
	mu      sync.Mutex
	running int
	// epoch rises when those that are running have outlasted the patience, so
	// that nobody waits for them again.
	epoch uint64
	// empty, if set, is closed when running reaches zero.
	empty chan struct{}
	// reserved, if set, is closed when the message that runs alone is done.
	reserved chan struct{}
}

// enter waits for a listener's turn, or for ctx to end.
func (g *gate) enter(ctx context.Context, alone bool) (leave func()) {
	g.mu.Lock()
	for g.reserved != nil {
		reserved := g.reserved
		g.mu.Unlock()
		select {
		case <-reserved:
		case <-ctx.Done():
			return func() {}
		}
		g.mu.Lock()
	}
	if !alone {
		g.running++
		epoch := g.epoch
		g.mu.Unlock()
		return func() { g.leave(epoch) }
	}
	empty := make(chan struct{})
	if g.reserved, g.empty = make(chan struct{}), empty; g.running == 0 {
		g.closeEmpty()
	}
	g.mu.Unlock()
	select {
	case <-empty:
	case <-time.After(gatePatience):
		g.mu.Lock()
		g.running, g.empty = 0, nil
		g.epoch++
		g.mu.Unlock()
	case <-ctx.Done():
	}
	reopen := sync.OnceFunc(g.reopen)
	timer := time.AfterFunc(gatePatience, reopen)
	return func() {
		timer.Stop()
		reopen()
	}
}

func (g *gate) leave(epoch uint64) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if epoch != g.epoch {
		return
	}
	if g.running--; g.running == 0 && g.empty != nil {
		g.closeEmpty()
	}
}

func (g *gate) closeEmpty() {
	close(g.empty)
	g.empty = nil
}

func (g *gate) reopen() {
	g.mu.Lock()
	defer g.mu.Unlock()
	close(g.reserved)
	g.reserved = nil
}
