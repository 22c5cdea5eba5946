package engine

import (
	"bytes"
	"errors"
	"io"
	"log/slog"
	"net"
	"testing"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/postbag/postbag/adapter/internal/access"
	"github.com/postbag/postbag/internal/nonblocking"
	"github.com/postbag/postbag/internal/wire"
)

func TestTheStreamsAreInAnotherAccountThanTheClients(t *testing.T) {
	check := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	e, err := Start(Options{Dir: t.TempDir(), Logger: slog.New(slog.DiscardHandler)})
	check(err)
	defer e.Stop()
	store, err := e.ConnectStore()
	check(err)
	defer store.Close()
	client, err := nats.Connect("", nats.InProcessServer(remoteClient{e}), nats.UserInfo("shop", "any"))
	check(err)
	defer client.Close()

	address := wire.NewAddress("shop")
	heard, err := store.SubscribeSync(wire.ToBroker + address)
	check(errors.Join(err, store.Flush()))
	check(errors.Join(client.Publish(heard.Subject, []byte("the client")), client.Flush()))
	check(store.Publish(heard.Subject, []byte("the store")))
	first, err := heard.NextMsg(time.Minute)
	check(err)
	if string(first.Data) != "the store" {
		t.Errorf("the streams' account has heard %s", first.Data)
	}
}

// slowLog holds up a login for longer than the 2.4 s within which a server would first ping.
type slowLog struct{}

func (slowLog) Write(line []byte) (int, error) {
	time.Sleep(3 * time.Second)
	return len(line), nil
}

func TestASlowLoginStillGetsItsAnswer(t *testing.T) {
	shop := access.Account{Rights: access.Rights{User: "shop"}, Password: "right"}
	users := access.NewUsers([]access.Account{shop}, slog.New(slog.NewTextHandler(slowLog{}, nil)))
	e, err := Start(Options{Users: users, Logger: slog.New(slog.DiscardHandler)})
	if err != nil {
		t.Fatal(err)
	}
	defer e.Stop()
	_, err = nats.Connect("", nats.InProcessServer(remoteClient{e}), nats.UserInfo("shop", "wrong"), nats.Timeout(time.Minute))
	if !errors.Is(err, nats.ErrAuthorization) {
		t.Errorf("got %v, want the refusal", err)
	}
}

// remoteClient connects as the node's port does for a socket.
type remoteClient struct{ engine *Engine }

func (c remoteClient) InProcessConn() (net.Conn, error) {
	conn, err := c.engine.Accept("192.0.2.1:5000")
	return greeted{nonblocking.New(conn, wire.MaxSocketBacklog), io.MultiReader(bytes.NewReader(c.engine.Greeting().Line()), conn)}, err
}

type greeted struct {
	net.Conn
	reader io.Reader
}

func (g greeted) Read(buf []byte) (int, error) { return g.reader.Read(buf) }

func TestAClientWithAnAddressHasNoPrivilegeOfThisProcess(t *testing.T) {
	logger := slog.New(slog.DiscardHandler)
	users := access.NewUsers([]access.Account{{Rights: access.Rights{User: "shop"}, Password: "right"}}, logger)
	e := must(Start(Options{Users: users, Logger: logger}))(t)
	defer e.Stop()
	for user, password := range map[string]string{"": "", "shop": users.Pass(), storeUser: e.auth.secret} {
		if conn, err := nats.Connect("", nats.InProcessServer(remoteClient{e}), nats.UserInfo(user, password)); err == nil {
			conn.Close()
			t.Errorf("user %q was admitted", user)
		}
	}
	if got := users.Refusals(); got != 3 {
		t.Errorf("%d logins were refused, want 3", got)
	}
}
