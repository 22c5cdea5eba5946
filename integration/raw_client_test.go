package integration

import (
	"fmt"
	"io"
	"net"
	"strings"
	"testing"

	"github.com/nats-io/nats.go"

	"github.com/postbag/postbag/adapter"
	"github.com/postbag/postbag/internal/wire"
)

// rawLink speaks the protocol by hand, under a user's own subject.
type rawLink struct {
	*rig
	conn    *nats.Conn
	address string
	answers *nats.Subscription
	stream  wire.Stream
}

func (r *rig) rawLink(user string, options ...nats.Option) *rawLink {
	l := &rawLink{rig: r, address: wire.NewAddress(user)}
	l.conn = must(nats.Connect(r.url, append(options, nats.UserInfo(user, passwordOf(user)), nats.NoReconnect())...))(r)
	r.Cleanup(l.conn.Close)
	l.answers = must(l.conn.SubscribeSync(wire.ToClient + l.address))(r)
	return l
}

// hello returns the broker's answer. The frame asks for that to go elsewhere.
func (l *rawLink) hello(hello wire.Hello, forged string) *wire.Reply {
	return l.ask(1, &hello, forged)
}

func (l *rawLink) ask(id uint64, command wire.Command, forged string) *wire.Reply {
	l.stream.Write(&wire.Request{ID: id, Command: command})
	ok(l, l.conn.PublishMsg(&nats.Msg{Subject: wire.ToBroker + l.address, Reply: forged, Data: l.stream.AppendFrame(nil)}))
	for {
		frame := must(wire.DecodeFrame(must(l.answers.NextMsg(waitLimit))(l).Data))(l)
		if packets := must(l.stream.Accept(frame, nil))(l); len(packets) > 0 {
			return must(wire.DecodeEvent(packets[0]))(l).(*wire.Reply)
		}
	}
}

func TestARawClientReachesNoStreamAndNoOtherUser(t *testing.T) {
	r := parallelRig(t, overTCP, withUsers(t, adapter.Config{}))
	r.send(invoices, "private")
	violations := make(chan error, 1)
	shop := r.rawLink("shop", nats.ErrorHandler(func(_ *nats.Conn, _ *nats.Subscription, err error) { violations <- err }))
	victim := r.rawLink(root)
	ok(t, victim.conn.Flush())
	for _, subject := range []string{
		">", "postbag.>", wire.ToClient + "*.*", wire.ToBroker + "*.*", wire.ToClient + victim.address, wire.ToBroker + shop.address,
		wire.ToStatus + ">", "_INBOX.>", "$JS.>", "$SYS.>", "POSTBAG_JOURNAL.>",
	} {
		must(shop.conn.QueueSubscribeSync(subject, "spies"))(t)
		fails(t, await(t, violations, "a refusal of "+subject), nats.ErrPermissionViolation, subject)
	}
	for _, subject := range []string{
		"$JS.API.STREAM.LIST", "$JS.API.STREAM.PURGE.POSTBAG_JOURNAL", "$JS.API.DIRECT.GET.POSTBAG_JOURNAL", "POSTBAG_JOURNAL.entry",
		"$SYS.REQ.ACCOUNT.PING.CONNZ", wire.ToClient + victim.address, wire.ToBroker + victim.address, wire.ToBroker + "u.link",
		wire.ToBroker + "tick.tick", wire.ToStatus + "master." + victim.address,
	} {
		ok(t, shop.conn.PublishRequest(subject, shop.answers.Subject, []byte("{}")))
		fails(t, await(t, violations, "a refusal of "+subject), nats.ErrPermissionViolation, subject)
	}
	// The server itself would publish a trace.
	ok(t, shop.conn.PublishMsg(&nats.Msg{Subject: wire.ToBroker + shop.address, Header: nats.Header{"Nats-Trace-Dest": {victim.answers.Subject}}}))
	fails(t, await(t, violations, "a refusal of the trace"), nats.ErrPermissionViolation)

	for i, forged := range []string{victim.answers.Subject, "POSTBAG_JOURNAL.entry"} {
		if reply := r.rawLink("shop").hello(wire.Hello{Connection: fmt.Sprint(i)}, forged); reply.Err != nil {
			t.Fatal(reply.Err)
		}
	}
	ok(t, victim.conn.Flush())
	waiting, _, err := victim.answers.Pending()
	ok(t, err)
	equal(t, "messages to the victim", waiting, 0)
	r.restart()
	equal(t, "invoices", r.drain(invoices), []string{"private"})
}

func TestAConnectionCannotBeResumedByAnotherUser(t *testing.T) {
	r := parallelRig(t, overTCP, withUsers(t, adapter.Config{}))
	r.rawLink("billing").hello(wire.Hello{Connection: "known"}, "")
	for user, refused := range map[string]bool{"shop": true, "billing": false} {
		equal(t, user+" is refused", r.rawLink(user).hello(wire.Hello{Connection: "known", Resume: true}, "").Err != nil, refused)
	}
}

func TestTheLogDoesNotQuoteAMalformedLogin(t *testing.T) {
	r := parallelRig(t, overTCP, withUsers(t, adapter.Config{}))
	for _, line := range []string{
		`CONNECTX {"pass":"hunter2"}`, `CONNECT {"pass":"hunter2` + strings.Repeat(" ", 5000), `CONNECT {"user":"hunter2"}`, `CONNECT {"auth_token":"hunter2"}`,
		`CONNECT {"user":"shop","pass":"` + passwordOf("shop") + `"}` + "\r\n" + `LOGIN hunter2`,
	} {
		conn := must(net.Dial("tcp", strings.TrimPrefix(r.url, "nats://")))(t)
		must(io.WriteString(conn, line+"\r\n"))(t)
		_, _ = io.Copy(io.Discard, conn) // until the broker ends it, one way or another
		conn.Close()
	}
	r.stop()
	if strings.Contains(r.log.String(), "hunter2") {
		t.Error("the password is in the log")
	}
}
