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
	byID map[uint64]string
}

func (a *clientAddresses) set(id uint64, from string) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.byID[id] = from
}

func (a *clientAddresses) get(id uint64) (from string, isClient bool) {
	a.mu.Lock()
	defer a.mu.Unlock()
	from, isClient = a.byID[id]
	return from, isClient
}

func (a *clientAddresses) forget(id uint64) {
	a.mu.Lock()
	defer a.mu.Unlock()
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
