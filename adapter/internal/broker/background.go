package broker

import (
	"runtime"
	"sync"
	"time"

	"github.com/postbag/postbag/adapter/internal/core"
)

// background runs the steps of timers and of unfinished work one after the other. However
// many wait, a client's request thus waits for at most one of them.
type background struct {
	mu      sync.Mutex
	waiting []func(*core.Step)
	running bool
}

func (g *background) add(b *Broker, run func(*core.Step)) {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.waiting = append(g.waiting, run)
	if !g.running {
		g.running = true
		go g.runAll(b)
	}
}

// runAll shortens the budget when many wait, so that a timer's turn comes soon.
func (g *background) runAll(b *Broker) {
	const fullBudgets = 8
	for {
		run, others := g.next()
		if run == nil {
			return
		}
		b.stepWithin(stepBudget*fullBudgets/time.Duration(max(others, fullBudgets)), run)
		runtime.Gosched() // a client that the lock has woken gets it first
	}
}

func (g *background) next() (run func(*core.Step), others int) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if len(g.waiting) == 0 {
		g.waiting = nil
		g.running = false
		return nil, 0
	}
	run = g.waiting[0]
	g.waiting[0] = nil
	g.waiting = g.waiting[1:]
	return run, len(g.waiting)
}
