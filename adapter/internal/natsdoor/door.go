// Package natsdoor is the front door for Postbag's own clients: it turns NATS
// messages into links, and links into broker connections.
package natsdoor

import (
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/postbag/postbag/adapter/internal/broker"
	"github.com/postbag/postbag/internal/fault"
	"github.com/postbag/postbag/internal/wire"
)

const (
	tickEvery = wire.Heartbeat / 2
	// tickSubject is one that no client may publish to.
	tickSubject = wire.ToBroker + "tick.tick"
	maxLinks    = 65_536
	// maxPartial bounds the unfinished requests of all clients together.
	maxPartial = 1 << 30
	// maxInbound bounds the frames that wait their turn. A link that loses one
	// is reset, and its client asks again.
	maxInbound = 512 << 20
)

// Door serves clients until it is closed.
type Door struct {
	conn   *nats.Conn
	broker *broker.Broker
	logger *slog.Logger
	quit   chan struct{}
	ticker sync.WaitGroup

	mu      sync.Mutex
	links   map[string]*link
	partial int
}

// Open serves the clients that reach conn's account, and owns conn.
func Open(conn *nats.Conn, b *broker.Broker, logger *slog.Logger) (*Door, error) {
	d := &Door{conn: conn, broker: b, logger: logger, quit: make(chan struct{}), links: map[string]*link{}}
	subscription, err := conn.Subscribe(wire.ToBroker+"*.*", d.receive)
	if err == nil {
		err = errors.Join(subscription.SetPendingLimits(-1, maxInbound), conn.Flush())
	}
	if err != nil {
		conn.Close()
		return nil, fmt.Errorf("open the door to clients: %w", err)
	}
	d.ticker.Go(d.beat)
	return d, nil
}

// Close sends what is buffered, and stops.
func (d *Door) Close() {
	close(d.quit)
	d.ticker.Wait()
	_ = d.conn.FlushTimeout(time.Second) // clients retry whatever they do not hear
	d.conn.Close()
}

// beat keeps clients assured even while the broker is busy.
func (d *Door) beat() {
	ticker := time.NewTicker(tickEvery)
	defer ticker.Stop()
	for {
		select {
		case <-d.quit:
			return
		case <-ticker.C:
		}
		links := d.allLinks()
		for _, l := range links {
			l.heartbeat()
		}
		// Silence is counted in the same queue as the clients' frames, so a
		// broker that was slow or frozen does not blame them for it.
		if len(links) > 0 {
			_ = d.conn.Publish(tickSubject, nil)
		}
	}
}

func (d *Door) allLinks() []*link {
	d.mu.Lock()
	defer d.mu.Unlock()
	links := make([]*link, 0, len(d.links))
	for _, l := range d.links {
		links = append(links, l)
	}
	return links
}

func (d *Door) receive(m *nats.Msg) {
	if m.Subject == tickSubject {
		for _, l := range d.allLinks() {
			l.silentTicks++
			if time.Duration(l.silentTicks)*tickEvery >= wire.Lease {
				l.lose(fault.New(fault.Unavailable, "the client was silent for %v", wire.Lease))
			}
		}
		return
	}
	address := wire.Address(m.Subject)
	d.mu.Lock()
	l := d.links[address]
	d.mu.Unlock()
	if m.Header.Get("Status") == "503" { // nobody heard the last frame to this client
		if l != nil {
			l.lose(fault.New(fault.Unavailable, "the client's socket has closed"))
		}
		return
	}
	frame, err := wire.DecodeFrame(m.Data)
	gaveUp := err == nil && frame.Reset != nil
	if gaveUp {
		err = fault.New(fault.Unavailable, "the client gave up the link")
	}
	if err == nil && l == nil {
		l, err = d.open(address, frame)
	}
	if err == nil {
		err = l.accept(frame)
	}
	switch {
	case err == nil:
	case l != nil:
		l.lose(err)
	case !gaveUp:
		d.reset(address, err)
	}
}

func (d *Door) open(address string, first wire.Frame) (*link, error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if !first.Opens() {
		return nil, fault.New(fault.Unavailable, "the broker does not know this link")
	}
	if len(d.links) >= maxLinks {
		return nil, fault.New(fault.Unavailable|fault.LimitExceeded, "the broker has its maximum of %d connections", maxLinks)
	}
	l := &link{door: d, address: address, inbox: wire.ToClient + address, outbox: wire.ToBroker + address}
	l.conn = d.broker.Attach(l, wire.UserOf(address))
	d.links[address] = l
	return l, nil
}

// growPartial accounts for unfinished requests, and reports whether they fit.
func (d *Door) growPartial(bytes int) bool {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.partial += bytes
	return bytes <= 0 || d.partial <= maxPartial
}

// reset tells a client that its link has ended. The answer goes to the link's
// own inbox: a reply subject is never used, since a client can forge it.
func (d *Door) reset(address string, cause error) {
	frame := wire.Frame{Reset: fault.Flatten(cause)}
	_ = d.conn.Publish(wire.ToClient+address, frame.Append(nil)) // else the client notices the silence
}
