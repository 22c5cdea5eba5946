package client

import (
	"bufio"
	"context"
	"crypto/tls"
	"net"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/postbag/postbag/internal/wire"
)

// greeter is a server that greets, reports the first word of the answer, and hangs up. Without a greeting it is frozen.
func greeter(t *testing.T, name string, greeting *wire.Greeting, heard chan<- string) (url string) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { listener.Close() })
	go func() {
		for greeting != nil {
			socket, err := listener.Accept()
			if err != nil {
				return
			}
			_, _ = socket.Write(greeting.Line())
			if word, err := bufio.NewReader(socket).ReadString(' '); err == nil {
				heard <- name + " " + strings.TrimSpace(word)
			}
			socket.Close()
		}
	}()
	return "nats://" + listener.Addr().String()
}

func TestAClientLogsInAtTheMasterOfTheFirstServersGroup(t *testing.T) {
	greetings := map[string]*wire.Greeting{
		"master":   {Direct: true, Group: "a"},
		"standby":  {Group: "a"},
		"stranger": {Direct: true, Group: "b"},
		"single":   {Direct: true},
		"nats":     {},
		"frozen":   nil,
	}
	for servers, want := range map[string]string{
		"single master":           "single POSTBAG",
		"nats single":             "nats CONNECT",
		"standby frozen master":   "master POSTBAG",
		"standby stranger frozen": "standby CONNECT",
	} {
		heard := make(chan string, 4)
		var urls []string
		for name := range strings.FieldsSeq(servers) {
			urls = append(urls, greeter(t, name, greetings[name], heard))
		}
		ctx, cancel := context.WithCancel(t.Context())
		c := &Conn{ctx: ctx, options: Options{failover: newFailover(urls...)}}
		_, _ = c.dial(urls[0]) // the server hangs up
		if got := <-heard; got != want {
			t.Errorf("with %s, the login was %q, want %q", servers, got, want)
		}
		cancel()
	}
}

func TestAClientThatWantsTLSSendsNoPasswordWithoutIt(t *testing.T) {
	for scheme, config := range map[string]*tls.Config{"tls": nil, "nats": {}} {
		heard := make(chan string, 1)
		url := scheme + strings.TrimPrefix(greeter(t, "master", &wire.Greeting{Direct: true}, heard), "nats")
		c := &Conn{ctx: t.Context(), options: Options{Password: "secret", TLS: config}}
		if _, err := c.dial(url); err == nil || len(heard) > 0 {
			t.Errorf("%s: it logged in, or failed with %v", url, err)
		}
	}
}

func TestAFrozenServerCostsOneTimeout(t *testing.T) {
	t.Parallel()
	c := &Conn{ctx: t.Context()}
	_, err := c.dial(greeter(t, "frozen", nil, nil))
	if want := "within " + dialTimeout.String(); err == nil || !strings.Contains(err.Error(), want) {
		t.Errorf("got %v, want a failure %s", err, want)
	}
}

// welcomer is a master that welcomes one client, and then ends its transport.
func welcomer(t *testing.T, group string) (url string) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { listener.Close() })
	go func() {
		socket, err := listener.Accept()
		if err != nil {
			return
		}
		defer socket.Close()
		_, _ = socket.Write(wire.Greeting{Direct: true, Group: group}.Line())
		reader := bufio.NewReader(socket)
		_, _ = reader.ReadString('\n')
		var stream wire.Stream
		_ = wire.ReadFrame(reader, func(frame wire.Frame) error {
			packets, _ := stream.Accept(frame, nil)
			hello, _ := wire.DecodeRequest(packets[0])
			stream.Write(&wire.Reply{ID: hello.ID, Result: wire.Result(wire.Welcome{Run: "1"})})
			return nil
		})
		_, _ = socket.Write(wire.AppendWithLength(nil, stream.AppendFrame))
	}()
	return "nats://" + listener.Addr().String()
}

func TestTheOrderOfServersFollowsTheMasterThatServedAndNotItsStandby(t *testing.T) {
	standby, master := greeter(t, "standby", &wire.Greeting{Group: "a"}, nil), welcomer(t, "a")
	c := &Conn{ctx: t.Context(), options: Options{failover: newFailover(standby, master)}, attached: make(chan struct{})}
	servers := c.options.order()
	if a := c.try(servers); !a.served {
		t.Fatal(a.err())
	}
	if want := []string{master, standby}; !slices.Equal(servers, want) {
		t.Errorf("the order is %v, want %v", servers, want)
	}
}

func TestB5_ABrokerIsAliveWhileALargeFrameIsStillArriving(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		broker, socket := net.Pipe()
		defer broker.Close()
		transport := (&Conn{ctx: t.Context()}).newTransport("")
		transport.heard = time.Now()
		go (&direct{socket: socket}).receive(transport)
		for _, b := range wire.AppendWithLength(nil, (&wire.Frame{Data: make([]byte, 100)}).Append)[:20] {
			_, _ = broker.Write([]byte{b})
			time.Sleep(wire.Heartbeat)
		}
		transport.conn.mu.Lock()
		defer transport.conn.mu.Unlock()
		if !transport.alive(time.Now()) {
			t.Errorf("it ended: %v", context.Cause(transport.ctx))
		}
	})
}
