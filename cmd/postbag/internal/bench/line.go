package bench

import (
	"bytes"
	"context"
	"net"
	"sync"
	"time"
)

type lineState string

const (
	open lineState = "open"
	// A refusing line closes its connections. A silent one loses what they carry,
	// and they stay lost.
	refusing lineState = "refusing"
	silent   lineState = "silent"
)

// line is a long wire on loopback: it delays what passes, and can fail.
type line struct {
	listener net.Listener
	target   string
	delay    time.Duration
	workers  sync.WaitGroup
	ctx      context.Context
	stop     context.CancelFunc

	mu    sync.Mutex
	state lineState
	// era counts the changes of state. A connection works only in the one it was made in.
	era int
}

func newLine(target string, delay time.Duration) (*line, error) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return nil, err
	}
	l := &line{listener: listener, target: target, delay: delay, state: open}
	l.ctx, l.stop = context.WithCancel(context.Background())
	l.workers.Go(func() {
		for near, err := listener.Accept(); err == nil; near, err = listener.Accept() {
			l.workers.Go(func() { l.join(near) })
		}
	})
	return l, nil
}

func (l *line) address() string { return l.listener.Addr().String() }

func (l *line) close() {
	l.stop()
	l.listener.Close()
	l.workers.Wait()
}

func (l *line) set(state lineState) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.state = state
	l.era++
}

func (l *line) now() (lineState, int) {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.state, l.era
}

func (l *line) join(near net.Conn) {
	defer near.Close()
	far, err := net.Dial("tcp", l.target)
	if err != nil {
		return
	}
	defer far.Close()
	_, era := l.now()
	ctx, end := context.WithCancel(l.ctx)
	l.workers.Go(func() { defer end(); l.carry(ctx, near, far, era) })
	l.workers.Go(func() { defer end(); l.carry(ctx, far, near, era) })
	<-ctx.Done()
}

func (l *line) carry(ctx context.Context, to, from net.Conn, era int) {
	type chunk struct {
		due  time.Time
		data []byte
	}
	flying := make(chan chunk, 1024)
	defer close(flying)
	l.workers.Go(func() {
		for c := range flying {
			time.Sleep(time.Until(c.due))
			_, _ = to.Write(c.data) // the other direction notices
		}
	})
	for buf := make([]byte, 64<<10); ctx.Err() == nil; {
		n, err := from.Read(buf)
		switch state, now := l.now(); {
		case err != nil || state == refusing:
			return
		case state == open && now == era:
			flying <- chunk{time.Now().Add(l.delay), bytes.Clone(buf[:n])}
		}
	}
}
