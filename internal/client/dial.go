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

// dial returns a direct transport if the server is the master itself, and otherwise one through NATS.
func (c *Conn) dial(server string) (*transport, error) {
	t := c.newTransport(server)
	var err error
	if c.options.Through != nil {
		t.carrier, err = t.subscribe(t)
	} else {
		t.carrier, err = t.greet()
	}
	if err != nil {
		return nil, t.failDial(err)
	}
	t.heard = time.Now()
	return t, nil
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

func (t *transport) greet() (carrier, error) {
	o := &t.conn.options
	server, err := url.Parse(t.server)
	if err != nil {
		return nil, err
	}
	socket, err := t.Dial("tcp", net.JoinHostPort(server.Hostname(), cmp.Or(server.Port(), strconv.Itoa(nats.DefaultPort))))
	if err != nil {
		return nil, err
	}
	cutOff := time.AfterFunc(t.greetingTimeout(), func() { t.end(errNoGreeting) })
	defer cutOff.Stop()
	reader := bufio.NewReaderSize(socket, wire.MaxLine)
	line, err := reader.ReadSlice('\n')
	if err != nil && !errors.Is(err, bufio.ErrBufferFull) {
		return nil, fmt.Errorf("read the server's greeting: %w", err)
	}
	var greeting wire.Greeting
	_ = json.Unmarshal(bytes.TrimPrefix(line, []byte(wire.GreetingPrefix)), &greeting) // nats.go says what is wrong with it
	wantsTLS := o.TLS != nil || server.Scheme == "tls"
	if !greeting.Direct || (wantsTLS && !greeting.TLSRequired) {
		cutOff.Stop()
		return t.subscribe(unread{socket, io.MultiReader(bytes.NewReader(bytes.Clone(line)), reader)})
	}
	if greeting.TLSRequired {
		config := cmp.Or(o.TLS, new(tls.Config)).Clone()
		config.ServerName = cmp.Or(config.ServerName, server.Hostname())
		socket = tls.Client(socket, config)
	}
	_, err = socket.Write(wire.Login{User: o.User, Password: o.Password}.Line())
	return &direct{socket: socket}, err
}

var errNoGreeting = errors.New("the server accepts the socket, but does not answer")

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
func (t *transport) Dial(network, address string) (socket net.Conn, err error) {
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

// connectNATS gets its socket from the dialer.
func (t *transport) connectNATS(dialer nats.CustomDialer) (*nats.Conn, error) {
	o := &t.conn.options
	options := []nats.Option{
		nats.NoReconnect(), nats.SetCustomDialer(dialer), nats.SkipHostLookup(),
		nats.Timeout(t.greetingTimeout()), nats.UserInfo(o.User, o.Password),
		// The transport gathers its own frames, so each is written at once.
		nats.WriteBufferSize(1), nats.FlusherTimeout(0),
		nats.ErrorHandler(func(_ *nats.Conn, _ *nats.Subscription, err error) { t.end(err) }),
		nats.ClosedHandler(func(*nats.Conn) { t.end(errSocketClosed) }),
	}
	if o.TLS != nil {
		options = append(options, nats.Secure(o.TLS))
	}
	if o.Through != nil {
		return o.Through(options...)
	}
	return nats.Connect(t.server, options...)
}
