package engine

import (
	"bufio"
	"bytes"
	"encoding/json"
	"fmt"
	"hash/crc32"
	"net"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/nats-io/nats-server/v2/server"

	"github.com/postbag/postbag/internal/wire"
)

// Greeting returns what a client needs of the server's INFO line.
func (e *Engine) Greeting() wire.Greeting {
	greeting := wire.Greeting{ServerID: e.ID(), Version: server.VERSION, Proto: server.PROTO, Headers: true, MaxPayload: maxRecord, AuthRequired: true}
	if e.nodes != nil {
		nodes := strings.Join(slices.Sorted(slices.Values(e.nodes)), ",")
		greeting.Group = fmt.Sprintf("%08x", crc32.ChecksumIEEE([]byte(nodes)))
	}
	return greeting
}

// Accept returns a connection, past its INFO line, for a client at an address. "" is this process.
func (e *Engine) Accept(from string) (net.Conn, error) {
	conn, err := e.server.InProcessConn()
	if err != nil {
		return nil, err
	}
	// The server says nothing more until the client has spoken, so the buffer keeps nothing back.
	line, err := bufio.NewReader(conn).ReadBytes('\n')
	var info server.Info
	if err == nil {
		err = json.Unmarshal(bytes.TrimPrefix(line, []byte(wire.GreetingPrefix)), &info)
	}
	if err != nil {
		conn.Close()
		return nil, fmt.Errorf("connect to the engine: %w", err)
	}
	e.auth.addresses.set(info.CID, from)
	return &clientConn{conn, info.CID, e.auth.addresses}, nil
}

type clientConn struct {
	net.Conn
	id        uint64
	addresses *clientAddresses
}

func (c *clientConn) Close() error {
	c.addresses.forget(c.id)
	return c.Conn.Close()
}

// clientAddresses says where the clients are, by the server's IDs for them. The server sees only pipes.
type clientAddresses struct {
	mu   sync.Mutex
	byID map[uint64]*clientEntry
}

type clientEntry struct {
	from string
	// stopWatchingUser is nil until the login.
	stopWatchingUser func() bool
}

// onForget has the watch on a client's user stopped once the client has gone, or logs in again.
func (a *clientAddresses) onForget(id uint64, stopWatchingUser func() bool) {
	a.mu.Lock()
	defer a.mu.Unlock()
	entry := a.byID[id]
	if entry == nil {
		stopWatchingUser()
		return
	}
	entry.stopWatching()
	entry.stopWatchingUser = stopWatchingUser
}

func (e *clientEntry) stopWatching() {
	if e != nil && e.stopWatchingUser != nil {
		e.stopWatchingUser()
	}
}

func (a *clientAddresses) set(id uint64, from string) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.byID[id] = &clientEntry{from: from}
}

func (a *clientAddresses) get(id uint64) (from string, isClient bool) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if entry := a.byID[id]; entry != nil {
		return entry.from, true
	}
	return "", false
}

func (a *clientAddresses) forget(id uint64) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.byID[id].stopWatching()
	delete(a.byID, id)
}

var clientInLog = regexp.MustCompile(` - cid:(\d+)`)

// ofLogLine returns the address of the client that a line of the server's log is about, or "".
func (a *clientAddresses) ofLogLine(line string) string {
	match := clientInLog.FindStringSubmatch(line)
	if match == nil {
		return ""
	}
	id, _ := strconv.ParseUint(match[1], 10, 64) // 0 is nobody's
	from, _ := a.get(id)
	return from
}
