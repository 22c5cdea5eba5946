// Package faultproxy is a TCP proxy on loopback that can delay, lose and cut
// what passes through it, for the tests and the benchmarks.
package faultproxy

import (
	"bytes"
	"net"
	"slices"
	"sync"
	"time"
)

// Proxy is safe for concurrent use.
type Proxy struct {
	listener net.Listener
	delay    time.Duration
	workers  sync.WaitGroup

	mu     sync.Mutex
	target string
	// connections holds the open ones, oldest first.
	connections []*connection
	perByte     time.Duration
	silent      bool
	lost        int
}

type connection struct {
	client, server net.Conn
	// These are guarded by the proxy's lock.
	losesRequests, losesAnswers bool
}

func (c *connection) close() {
	c.client.Close()
	c.server.Close()
}

// New returns a proxy that refuses connections until it has a target. It holds
// data back for delay in each direction.
func New(delay time.Duration) (*Proxy, error) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return nil, err
	}
	p := &Proxy{listener: listener, delay: delay}
	p.workers.Go(p.accept)
	return p, nil
}

// Address is the host:port that clients dial.
func (p *Proxy) Address() string { return p.listener.Addr().String() }

// Close cuts every connection, and returns when the proxy's goroutines have ended.
func (p *Proxy) Close() {
	p.listener.Close()
	p.SetTarget("")
	p.Cut()
	p.workers.Wait()
}

// SetTarget sends new connections to an address, or with "" refuses them.
func (p *Proxy) SetTarget(address string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.target = address
}

// Throttle limits each direction of each connection.
func (p *Proxy) Throttle(bytesPerSecond int) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.perByte = time.Second / time.Duration(bytesPerSecond)
}

// Cut closes the connections that are open now.
func (p *Proxy) Cut() { p.each((*connection).close) }

// CutOne closes one of the open connections. The oldest has the index 0.
func (p *Proxy) CutOne(index int) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.connections[index].close()
}

// LoseAnswers discards what the server writes to the connections that are open now.
func (p *Proxy) LoseAnswers() { p.each(func(c *connection) { c.losesAnswers = true }) }

// LoseRequests discards what clients write to the connections that are open now.
func (p *Proxy) LoseRequests() { p.each(func(c *connection) { c.losesRequests = true }) }

// Lost returns how many bytes have been discarded.
func (p *Proxy) Lost() int {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.lost
}

// Silence loses all data, also that of new connections, until restore is called.
// The connections that it has met stay silent.
func (p *Proxy) Silence() (restore func()) {
	p.setSilent(true)
	p.LoseRequests()
	p.LoseAnswers()
	return func() { p.setSilent(false) }
}

func (p *Proxy) setSilent(silent bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.silent = silent
}

func (p *Proxy) each(change func(*connection)) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, c := range p.connections {
		change(c)
	}
}

func (p *Proxy) accept() {
	for {
		client, err := p.listener.Accept()
		if err != nil {
			return
		}
		p.connect(client)
	}
}

func (p *Proxy) connect(client net.Conn) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.target == "" {
		client.Close()
		return
	}
	server, err := net.Dial("tcp", p.target)
	if err != nil {
		client.Close()
		return
	}
	c := &connection{client: client, server: server, losesRequests: p.silent, losesAnswers: p.silent}
	p.connections = append(p.connections, c)
	p.workers.Go(func() { p.forward(c, server, client, &c.losesRequests) })
	p.workers.Go(func() { p.forward(c, client, server, &c.losesAnswers) })
}

// forward copies one direction, and closes the connection when that ends.
func (p *Proxy) forward(c *connection, to, from net.Conn, loses *bool) {
	defer c.close()
	write, flush := p.writerTo(to)
	defer flush()
	buf := make([]byte, 64<<10)
	for {
		n, err := from.Read(buf)
		p.mu.Lock()
		lost := *loses
		if lost {
			p.lost += n
		}
		pause := time.Duration(n) * p.perByte
		if err != nil {
			p.connections = slices.DeleteFunc(p.connections, func(open *connection) bool { return open == c })
		}
		p.mu.Unlock()
		time.Sleep(pause)
		if !lost {
			write(buf[:n])
		}
		if err != nil {
			return
		}
	}
}

// writerTo ignores a failed write, which the other direction notices. Without a
// delay it buffers nothing, so a reader that stalls holds up the writer.
func (p *Proxy) writerTo(to net.Conn) (write func([]byte), flush func()) {
	if p.delay == 0 {
		return func(data []byte) { _, _ = to.Write(data) }, func() {}
	}
	type chunk struct {
		due  time.Time
		data []byte
	}
	delayed := make(chan chunk, 1024)
	var writing sync.WaitGroup
	writing.Go(func() {
		for c := range delayed {
			time.Sleep(time.Until(c.due))
			_, _ = to.Write(c.data)
		}
	})
	write = func(data []byte) { delayed <- chunk{time.Now().Add(p.delay), bytes.Clone(data)} }
	flush = func() {
		close(delayed)
		writing.Wait()
	}
	return write, flush
}
