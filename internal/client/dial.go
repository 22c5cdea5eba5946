package client

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"crypto/tls"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/url"
	"strconv"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/postbag/postbag/internal/fault"
	"github.com/postbag/postbag/internal/nonblocking"
	"github.com/postbag/postbag/internal/wire"
)

const (
	dialTimeout = 2 * time.Second
	// loginTimeout leaves a busy broker the time to check a hashed password.
	loginTimeout = 5 * time.Second
)

// dial returns a direct transport if the server is the master, or a standby whose master is in
// the URL too. Otherwise the transport goes through NATS.
func (c *Conn) dial(server string) (*transport, error) {
	t := c.newTransport(server)
	var err error
	if c.options.Through != nil {
		t.carrier, err = t.subscribe(t)
	} else {
		t, err = t.open()
	}
	if err != nil {
		return nil, t.failDial(err)
	}
	t.heard = time.Now()
	return t, nil
}

// open returns the transport that it has opened, which may be another.
func (t *transport) open() (*transport, error) {
	g, err := t.greet()
	if err != nil {
		return t, err
	}
	if !g.Direct && g.Group != "" {
		if master := t.conn.findMaster(g); master != nil {
			t.end(nil)
			g = master
		}
	}
	g.transport.carrier, err = g.logIn()
	return g.transport, err
}

// findMaster asks the URL's other servers at once, and briefly, since the standby will do as well. It may return nil.
func (c *Conn) findMaster(standby *greeted) (master *greeted) {
	const timeout = 250 * time.Millisecond
	answers := make(chan *greeted, len(c.options.servers))
	var asked []*transport
	for _, server := range c.options.servers {
		if server != standby.transport.server {
			t := c.newTransport(server)
			asked = append(asked, t)
			go func() {
				cutOff := t.endAfter(timeout)
				g, _ := t.greet() // it has its own turn to say what is wrong
				cutOff.Stop()
				answers <- g
			}()
		}
	}
	for left := len(asked); left > 0 && master == nil; left-- {
		if g := <-answers; g != nil && g.Direct && g.Group == standby.Group {
			master = g
		}
	}
	for _, t := range asked {
		if master == nil || t != master.transport {
			t.end(nil)
		}
	}
	return master
}

func (t *transport) failDial(err error) error {
	if errors.Is(err, nats.ErrAuthorization) {
		err = fault.New(fault.Security, "the server refused the user or the password, or its port is not for clients")
		t.end(err)
		return err
	}
	t.end(err)
	if t.reached && t.conn.options.InProcess != nil { // its server has stopped in mid-greeting
		return ErrRestarting
	}
	return context.Cause(t.ctx)
}

// greeted is a socket whose server has said what it is.
type greeted struct {
	wire.Greeting
	transport *transport
	server    *url.URL
	socket    unread
}

func (t *transport) greet() (*greeted, error) {
	server, err := url.Parse(t.server)
	if err != nil {
		return nil, err
	}
	socket, err := t.Dial("tcp", net.JoinHostPort(server.Hostname(), cmp.Or(server.Port(), strconv.Itoa(nats.DefaultPort))))
	if err != nil {
		return nil, err
	}
	defer t.endAfter(t.greetingTimeout()).Stop()
	reader := bufio.NewReaderSize(socket, wire.MaxLine)
	line, err := reader.ReadSlice('\n')
	if err != nil && !errors.Is(err, bufio.ErrBufferFull) {
		return nil, fmt.Errorf("read the server's greeting: %w", err)
	}
	g := &greeted{transport: t, server: server, socket: unread{socket, io.MultiReader(bytes.NewReader(bytes.Clone(line)), reader)}}
	_ = json.Unmarshal(bytes.TrimPrefix(line, []byte(wire.GreetingPrefix)), &g.Greeting) // nats.go says what is wrong with it
	return g, nil
}

// logIn leaves it to nats.go to refuse a server that lacks the TLS that is wanted.
func (g *greeted) logIn() (carrier, error) {
	t, o := g.transport, &g.transport.conn.options
	wantsTLS := o.TLS != nil || g.server.Scheme == "tls"
	if !g.Direct || (wantsTLS && !g.TLSRequired) {
		return t.subscribe(g.socket)
	}
	defer t.endAfter(t.greetingTimeout()).Stop()
	socket := g.socket.Conn
	if g.TLSRequired {
		config := cmp.Or(o.TLS, new(tls.Config)).Clone()
		config.ServerName = cmp.Or(config.ServerName, g.server.Hostname())
		socket = tls.Client(socket, config)
	}
	_, err := socket.Write(wire.Login{User: o.User, Password: o.Password}.Line())
	return &direct{socket: socket}, err
}

func (t *transport) endAfter(timeout time.Duration) *time.Timer {
	return time.AfterFunc(timeout, func() { t.end(fmt.Errorf("the server did not answer within %v", timeout)) })
}

func (t *transport) greetingTimeout() time.Duration {
	if t.conn.options.Password != "" {
		return loginTimeout
	}
	return dialTimeout
}

// unread is a socket whose first bytes are read again.
type unread struct {
	net.Conn
	reader io.Reader
}

func (u unread) Read(buf []byte) (int, error) { return u.reader.Read(buf) }

// Dial implements nats.CustomDialer, as which a socket that is open already hands itself over.
func (u unread) Dial(string, string) (net.Conn, error) { return u, nil }

// Dial implements nats.CustomDialer. The socket ends with the transport, and a frozen broker cannot block a write to it.
func (t *transport) Dial(network, address string) (net.Conn, error) {
	// This is not a named result, which the return would change while the closing goroutine reads it.
	var socket net.Conn
	var err error
	if inProcess := t.conn.options.InProcess; inProcess == nil {
		socket, err = (&net.Dialer{Timeout: dialTimeout}).DialContext(t.ctx, network, address)
	} else {
		socket, err = inProcess()
		if err != nil {
			t.end(err) // nats.go would replace the cause with its own
		}
	}
	t.reached = err == nil
	if !t.reached {
		return nil, err
	}
	context.AfterFunc(t.ctx, func() { socket.Close() })
	return nonblocking.New(socket, wire.MaxSocketBacklog), nil
}
