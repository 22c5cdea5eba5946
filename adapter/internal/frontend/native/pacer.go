package native

import (
	"maps"
	"sync"
	"time"

	"github.com/postbag/postbag/internal/wire"
)

const (
	// freeWindow is how much a transport may have in flight without asking the pacer.
	freeWindow = 64 << 10
	// pacedBytes is how much the transports past that may have in flight together.
	pacedBytes = 12 << 20
	// chargeTimeout is how long bytes count, so that frozen or slow clients cannot use up pacedBytes.
	chargeTimeout = 100 * time.Millisecond
)

// pacer bounds the frames that wait inside NATS, which copies them for each client. When many
// transports have much to send, they take turns. Its lock comes after a transport's.
type pacer struct {
	wake chan struct{}

	mu      sync.Mutex
	charges map[*transport]charge
	total   int
	waiting []*transport
}

type charge struct {
	bytes int
	since time.Time
}

func newPacer() *pacer {
	return &pacer{wake: make(chan struct{}, 1), charges: map[*transport]charge{}}
}

// ask returns the window that a transport may fill now, or 0 if it must wait for its turn.
func (p *pacer) ask(t *transport, inFlight, backlog int, isItsTurn bool) (window int) {
	p.mu.Lock()
	defer p.mu.Unlock()
	others := p.total - p.charges[t].bytes
	window = wire.MinWindow
	if len(p.waiting) == 0 && others+wire.MaxWindow <= pacedBytes {
		window = wire.MaxWindow
	}
	switch {
	case inFlight >= window: // the client's acknowledgement makes it ask again
	case isItsTurn || (len(p.waiting) == 0 && others < pacedBytes):
		bytes := min(window, inFlight+backlog)
		p.charges[t] = charge{bytes, time.Now()}
		p.total = others + bytes
	default:
		p.waiting = append(p.waiting, t)
		p.wakeUp()
		return 0
	}
	return window
}

// settle lowers a transport's charge to what it still has in flight, and reports whether any is left.
func (p *pacer) settle(t *transport, inFlight int) (charged bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	c := p.charges[t]
	if inFlight < c.bytes {
		p.total -= c.bytes - inFlight
		c.bytes = inFlight
		p.charges[t] = c
		if len(p.waiting) > 0 {
			p.wakeUp()
		}
	}
	if c.bytes == 0 {
		delete(p.charges, t)
	}
	return c.bytes > 0
}

func (p *pacer) wakeUp() {
	select {
	case p.wake <- struct{}{}:
	default:
	}
}

// run gives the waiting transports their turns, in order.
func (p *pacer) run(quit <-chan struct{}) {
	for {
		t, anyWaits := p.next()
		if t != nil {
			t.takeTurn()
			continue
		}
		var timeout <-chan time.Time
		if anyWaits {
			timeout = time.After(chargeTimeout / 4)
		}
		select {
		case <-quit:
			return
		case <-p.wake:
		case <-timeout:
		}
	}
}

func (p *pacer) next() (t *transport, anyWaits bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if len(p.waiting) == 0 {
		return nil, false
	}
	if p.total >= pacedBytes {
		p.forgetOldCharges()
	}
	if p.total >= pacedBytes {
		return nil, true
	}
	t = p.waiting[0]
	p.waiting[0] = nil
	p.waiting = p.waiting[1:]
	return t, true
}

func (p *pacer) forgetOldCharges() {
	oldest := time.Now().Add(-chargeTimeout)
	maps.DeleteFunc(p.charges, func(_ *transport, c charge) bool {
		isOld := c.since.Before(oldest)
		if isOld {
			p.total -= c.bytes
		}
		return isOld
	})
}
