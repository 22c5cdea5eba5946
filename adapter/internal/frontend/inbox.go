package frontend

import (
	"sync"

	"github.com/postbag/postbag/internal/wire"
)

// inbox is work for a connection from other goroutines.
type inbox struct {
	wake chan struct{}
	mu   sync.Mutex
	work []func()
}

func (i *inbox) add(work func()) {
	i.mu.Lock()
	defer i.mu.Unlock()
	i.work = append(i.work, work)
}

func (i *inbox) runAll() {
	i.mu.Lock()
	all := i.work
	i.work = nil
	i.mu.Unlock()
	for _, work := range all {
		work()
	}
}

func signal(c chan struct{}) {
	select {
	case c <- struct{}{}:
	default:
	}
}

// brokerSide is a Conn as the broker sees it. The broker must not be
// blocked or called back, so each call becomes work in the inbox.
type brokerSide struct{ conn *Conn }

func (b brokerSide) Send(events []wire.Event) {
	b.conn.inbox.add(func() { b.conn.handleEvents(events) })
}

func (b brokerSide) Flush() { signal(b.conn.inbox.wake) }

// Drop leaves the socket open after a logout, or the client would take its end for a failure.
func (b brokerSide) Drop(cause error) {
	b.conn.Post(func() {
		if b.conn.loggedIn {
			b.conn.End(cause)
		}
	})
}
