package engine

import (
	"errors"
	"log/slog"
	"testing"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/postbag/postbag/adapter/internal/access"
	"github.com/postbag/postbag/internal/wire"
)

func TestTheStreamsAreInAnotherAccountThanTheClients(t *testing.T) {
	check := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	e, err := Start(Options{Dir: t.TempDir(), Listen: "127.0.0.1:0", Logger: slog.New(slog.DiscardHandler)})
	check(err)
	defer e.Stop()
	store, err := e.ConnectStore()
	check(err)
	defer store.Close()
	client, err := nats.Connect("nats://"+e.Addr(), nats.UserInfo("shop", "any"))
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
	e, err := Start(Options{Listen: "127.0.0.1:0", Users: users, Logger: slog.New(slog.DiscardHandler)})
	if err != nil {
		t.Fatal(err)
	}
	defer e.Stop()
	_, err = nats.Connect("nats://"+e.Addr(), nats.UserInfo("shop", "wrong"), nats.Timeout(time.Minute))
	if !errors.Is(err, nats.ErrAuthorization) {
		t.Errorf("got %v, want the refusal", err)
	}
}
