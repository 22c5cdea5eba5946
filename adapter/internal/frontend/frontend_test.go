package frontend

import (
	"bufio"
	"fmt"
	"io"
	"log/slog"
	"net"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/postbag/postbag/adapter/internal/access"
	"github.com/postbag/postbag/adapter/internal/broker"
	"github.com/postbag/postbag/internal/message"
	"github.com/postbag/postbag/internal/wire"
)

var orders = message.Destination{Name: "orders"}

// lines is a protocol of one command to a line, and about the least that a front end can be.
type lines struct {
	conn *Conn
	tx   *Transaction
}

func (*lines) Read(r *Reader) (command string, isLogin bool, err error) {
	command, err = r.ReadString('\n')
	return strings.TrimSpace(command), strings.HasPrefix(command, "login"), err
}

func (l *lines) Handle(command string) {
	var err error
	switch verb, argument, _ := strings.Cut(command, " "); verb {
	case "login":
		login := Login{User: "shop", Password: argument, Hello: wire.Hello{Connection: message.NewID()}}
		err = l.conn.LogIn(login, func(_ wire.Welcome, err error) { l.write("login: ", err) })
	case "begin":
		l.tx, err = l.conn.Begin()
	case "send":
		e := message.Envelope{ID: message.NewID(), Timestamp: time.Now().UnixNano(), Destination: orders, Type: argument}
		err = l.tx.Send(e.Encode())
	case "commit":
		l.tx.End()
		sends, bytes := l.tx.TakeSends()
		request := l.conn.NewRequest(&wire.Commit{Sends: sends})
		for range 2 { // as a failover's replay would
			l.conn.Request(request, bytes, func(_ []byte, err error) { l.write("commit: ", err) })
		}
	case "consume":
		l.conn.Ask(&wire.OpenConsumer{Consumer: 1, Destination: orders}, func([]byte, error) {})
		l.conn.Tell(&wire.Flow{Consumer: 1, UpTo: 10, UpToBytes: 1 << 20})
	case "ping":
		l.conn.Ask(&wire.Ping{}, func([]byte, error) { l.write("pong") })
	}
	if err != nil {
		l.write(err)
	}
}

func (l *lines) HandleEvent(event wire.Event) {
	if delivery, ok := event.(*wire.Delivery); ok {
		e, err := message.Decode(delivery.Envelope)
		if err != nil {
			l.conn.End(err)
			return
		}
		l.write("message: ", e.Type)
	}
}

func (*lines) GrantCredit() {}
func (*lines) KeepAlive()   {}
func (*lines) Close()       {}

func (l *lines) write(words ...any) {
	_ = l.conn.Outbox.Append(func(buf []byte) ([]byte, error) { return append(fmt.Append(buf, words...), '\n'), nil })
}

// client is a socket to a Server of its own.
type client struct {
	t       *testing.T
	server  *Server
	socket  net.Conn
	replies *bufio.Reader
}

func dial(t *testing.T) *client {
	check := func(err error) {
		if err != nil {
			t.Fatal(err)
		}
	}
	logger := slog.New(slog.DiscardHandler)
	users := access.NewUsers([]access.Account{{Rights: access.Rights{User: "shop", Admin: true}, Password: "secret"}}, logger)
	b, err := broker.Start(t.Context(), broker.Options{AutoCreate: true, MaxMemory: 1 << 20, Users: users, Counters: new(broker.Counters), Logger: logger})
	check(err)
	server, err := Listen(Options{Listen: "127.0.0.1:0", Users: users, Broker: b, Logger: logger},
		Protocol{Name: "lines", Serve: func(c *Conn) error { return Run(c, &lines{conn: c}) }})
	check(err)
	socket, err := net.Dial("tcp", server.Addr())
	check(err)
	check(socket.SetDeadline(time.Now().Add(10 * time.Second)))
	t.Cleanup(func() {
		socket.Close()
		server.Close()
		check(b.Close())
	})
	return &client{t, server, socket, bufio.NewReader(socket)}
}

func (c *client) send(commands ...string) {
	fmt.Fprintln(c.socket, strings.Join(commands, "\n"))
}

func (c *client) expect(replies ...string) {
	c.t.Helper()
	for _, want := range replies {
		if got, err := c.replies.ReadString('\n'); got != want+"\n" {
			c.t.Fatalf("got %q and the error %v, want %q", got, err, want)
		}
	}
}

func TestARepeatedCommitIsAnsweredTwiceAndSendsOnce(t *testing.T) {
	c := dial(t)
	c.send("login secret", "begin", "send a", "send b", "commit")
	c.expect("login: <nil>", "commit: <nil>", "commit: <nil>")
	c.send("consume")
	c.expect("message: a", "message: b")
	c.send("ping")
	c.expect("pong")
}

func TestAWrongPasswordIsAnsweredAndEndsTheConnection(t *testing.T) {
	c := dial(t)
	c.send("login guess")
	answer, err := io.ReadAll(c.replies)
	if err != nil || !strings.Contains(string(answer), "refused the user or the password") {
		t.Errorf("got %q and the error %v, want a refusal and then the end", answer, err)
	}
}

func TestALostConnectionFreesItsOpenTransactions(t *testing.T) {
	c := dial(t)
	c.send("login secret", "begin", "send a", "ping")
	c.expect("login: <nil>", "pong")
	if c.server.uncommitted.TryAcquire(maxUncommitted) {
		t.Fatal("the open transaction does not count against the limit")
	}
	c.socket.Close()
	c.server.Close()
	if !c.server.uncommitted.TryAcquire(maxUncommitted) {
		t.Error("the transaction still counts")
	}
}

func TestAHoldDelaysOnlyTheOrdinaryFramesAfterIt(t *testing.T) {
	var o Outbox
	add := func(text string) {
		_ = o.Append(func(buf []byte) ([]byte, error) { return append(buf, text...), nil })
	}
	expect := func(want string) {
		t.Helper()
		frames, _ := o.take(false)
		if got := string(slices.Concat(frames...)); got != want {
			t.Errorf("%q may be written, want %q", got, want)
		}
	}
	released := make(chan struct{})
	add("before")
	o.HoldUntil(released)
	add("held")
	_ = o.AppendShared(func(buf []byte) ([][]byte, []byte, error) {
		return [][]byte{buf, []byte(" shared")}, []byte(" tail"), nil
	})
	o.AppendUrgent(func(buf []byte) []byte { return append(buf, "urgent "...) })
	expect("urgent before")
	close(released)
	expect("held shared tail")
	o.sent()
	if left := o.backlog(); left != 0 {
		t.Errorf("%d bytes still count", left)
	}
}

func TestNothingGoesAheadOfAFrameThatTheSocketHasTakenInPart(t *testing.T) {
	o := Outbox{wake: make(chan struct{}, 1)}
	var socket []byte
	room := 8
	send := func(text string) {
		_ = o.Append(func(buf []byte) ([]byte, error) { return append(buf, text...), nil })
		o.flush(func(data []byte) int {
			taken := min(len(data), room-len(socket))
			socket = append(socket, data[:taken]...)
			return taken
		})
	}
	send("first ")
	if len(o.wake) > 0 {
		t.Error("the writer is woken with nothing to write")
	}
	send("second ")
	o.AppendUrgent(func(buf []byte) []byte { return append(buf, "urgent "...) })
	room = 100
	send("third ")
	frames, _ := o.take(false)
	send("fourth")
	if got := string(socket) + string(slices.Concat(frames...)); got != "first second urgent third " {
		t.Errorf("the client gets %q", got)
	}
}
