package native

import (
	"bufio"
	"errors"
	"io"
	"log/slog"
	"net"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/postbag/postbag/internal/wire"
)

// fakeNATS gives its one client conn. Without that it has stopped.
type fakeNATS struct{ conn net.Conn }

func (fakeNATS) Greeting() wire.Greeting { return wire.Greeting{} }

func (n fakeNATS) Accept(string) (net.Conn, error) {
	if n.conn == nil {
		return nil, errors.New("it has stopped")
	}
	return n.conn, nil
}

func openPort(t *testing.T, server fakeNATS, log io.Writer) *Port {
	p, err := OpenPort(PortOptions{NATS: server, Logger: slog.New(slog.NewTextHandler(log, nil))})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(p.Close)
	return p
}

// speakNATS returns a client that has read the greeting and sent its first line.
func speakNATS(t *testing.T, p *Port) net.Conn {
	conn := p.DialInProcess()
	t.Cleanup(func() { conn.Close() })
	if _, err := bufio.NewReader(conn).ReadString('\n'); err != nil {
		t.Fatal(err)
	}
	if _, err := io.WriteString(conn, "CONNECT {}\r\n"); err != nil {
		t.Fatal(err)
	}
	return conn
}

// passedClient returns a client, and the server's end of its connection.
func passedClient(t *testing.T) (conn, server net.Conn) {
	portEnd, server := net.Pipe()
	t.Cleanup(func() { server.Close() })
	conn = speakNATS(t, openPort(t, fakeNATS{portEnd}, io.Discard))
	if _, err := bufio.NewReader(server).ReadString('\n'); err != nil {
		t.Fatal(err)
	}
	return conn, server
}

func TestB5_AFrozenNATSClientLosesItsSocket(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		conn, server := passedClient(t)
		_, _ = io.WriteString(server, "PING\r\n")
		server.Close()
		time.Sleep(time.Hour)
		if n, err := conn.Read(make([]byte, 1)); !errors.Is(err, io.EOF) {
			t.Errorf("the socket is still open: it gave %d bytes and %v", n, err)
		}
	})
}

func TestB5_ASlowOrIdleNATSClientKeepsItsSocket(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		conn, server := passedClient(t)
		for range 10 {
			_, _ = io.WriteString(server, "PING\r\n")
			time.Sleep(10 * time.Second)
			if _, err := conn.Read(make([]byte, 64)); err != nil {
				t.Fatal(err)
			}
			time.Sleep(time.Hour)
		}
	})
}

func TestAClientThatLeavesEarlyOrComesDuringAStopCausesNoWarning(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var log strings.Builder
		p := openPort(t, fakeNATS{}, &log)
		speakNATS(t, p)
		p.DialInProcess().Close()
		time.Sleep(time.Minute)
		p.Close()
		if log.Len() > 0 {
			t.Errorf("the log has %s", &log)
		}
	})
}
