package client

import (
	"bufio"
	"context"
	"crypto/tls"
	"net"
	"strings"
	"testing"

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
