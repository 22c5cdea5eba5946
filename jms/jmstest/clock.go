package jmstest

import (
	"time"

	"github.com/postbag/postbag/internal/fault"
)

// maxAhead keeps the broker's clock far from the end of its range.
const maxAhead = 100 * 365 * 24 * time.Hour

// Advance moves the broker's clock forward, also across a [Broker.Restart]. Delays and retries
// that fall in that time become due, messages expire, and schedules fire. Call [Broker.WaitIdle] before it,
// so that handlers have done what comes earlier, and after it, so that they have done what has become due.
//
// The test's own clock does not move, and so neither does a handler's Timeout, a batch's Wait or a context's deadline.
func (b *Broker) Advance(d time.Duration) {
	b.t.Helper()
	if d < 0 || d > maxAhead-b.ahead {
		b.check(fault.New(fault.InvalidArgument, "Advance(%v): the clock moves only forward, and by 100 years in all", d))
	}
	// A delay runs from its send, so a row must not reach the broker after the move. A database that is down holds nothing up.
	poll(timeout, func() bool {
		waiting, _ := b.hasBacklog()
		return !waiting
	})
	b.check(adapterHook.Advance(b.running, d))
	b.ahead += d
}
