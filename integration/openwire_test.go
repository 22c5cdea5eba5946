package integration

import (
	"crypto/tls"
	"fmt"
	"io"
	"net"
	"strings"
	"testing"
	"time"

	"github.com/postbag/postbag/adapter"
	"github.com/postbag/postbag/internal/message"
	"github.com/postbag/postbag/internal/openwire"
	"github.com/postbag/postbag/jms"
)

// frames is a client that says just what a test wants. The stock one is in the Java suite.
type frames struct {
	testing.TB
	net.Conn
	name       string
	lastID     int32
	deliveries []*openwire.Message
}

var wireOrders = openwire.Destination{Kind: openwire.Queue, Name: string(orders)}

func withOpenWire(config adapter.Config) adapter.Config {
	config.OpenWire = freeAddress()
	return config
}

func (r *rig) dialFrames(name string) *frames {
	socket := must(net.Dial("tcp", r.config.OpenWire))(r)
	r.Cleanup(func() { socket.Close() })
	ok(r, socket.SetDeadline(time.Now().Add(waitLimit)))
	return &frames{TB: r, Conn: socket, name: "ID:" + name}
}

func (f *frames) write(s openwire.Structure) {
	must(f.Write(must(openwire.Append(nil, s, openwire.MaxFrame))(f)))(f)
}

func (f *frames) read() openwire.Structure {
	f.Helper()
	s := must(openwire.ReadFrame(f, must(openwire.ReadSize(f, openwire.MaxFrame))(f)))(f)
	if dispatch, is := s.(*openwire.MessageDispatch); is {
		f.deliveries = append(f.deliveries, dispatch.Message)
	}
	return s
}

// call returns the class of the exception, or "". A command that has an ID is a replay.
func (f *frames) call(command openwire.Command) string {
	f.Helper()
	if command.Head().ID == 0 {
		f.lastID++
		*command.Head() = openwire.Header{ID: f.lastID, WantsResponse: true}
	}
	for f.write(command); ; {
		if response, is := f.read().(*openwire.Response); is && response.Failure != nil {
			return response.Failure.Class
		} else if is {
			return ""
		}
	}
}

func (f *frames) greet(silence time.Duration) *frames {
	f.write(&openwire.WireFormatInfo{Version: openwire.Version, Silence: silence})
	return f
}

func (f *frames) login(password string) *openwire.ConnectionInfo {
	return &openwire.ConnectionInfo{Connection: openwire.ConnectionID{Name: f.name}, User: root, Password: password, Failover: true}
}

func (f *frames) logIn() *frames {
	f.Helper()
	equal(f, "the login", f.call(f.login(passwordOf(root))), "")
	return f
}

func (f *frames) order(text string) *openwire.Message {
	return must(openwire.FromEnvelope(&message.Envelope{ID: message.NewID(), Destination: wireOrders.Address(), Kind: message.TextBody, Body: []byte(text)}))(f)
}

func (f *frames) consume(prefetch int32, count int) openwire.ConsumerID {
	f.Helper()
	id := openwire.ConsumerID{SessionID: openwire.SessionID{Connection: f.name, Session: 1}, Consumer: 1}
	equal(f, "the consumer", f.call(&openwire.ConsumerInfo{Consumer: id, Destination: wireOrders, Prefetch: prefetch}), "")
	for len(f.deliveries) < count {
		f.read()
	}
	return id
}

func (f *frames) awaitEnd() {
	f.Helper()
	if _, err := io.Copy(io.Discard, f); err != nil && strings.Contains(err.Error(), "timeout") {
		f.Fatal("the broker kept the connection open")
	}
}

func TestABadFrameClosesOnlyItsConnection(t *testing.T) {
	r := parallelRig(t, overTCP, withOpenWire(adapter.Config{}))
	good := r.dialFrames("good").greet(0).logIn()
	for i, c := range []struct {
		loggedIn      bool
		bytes, logged string
	}{
		{false, "GET / HTTP/1.1\r\n\r\n", "may not speak OpenWire"},
		{false, "\x00\x10\x00\x00", "the limit is 65536"},
		{true, "\x04\x00\x00\x01", "the limit is 67108864"},
		{true, "\x00\x00\x00\x01\xfe", "type 254"},
		{true, "\x00\x00\x00\x02\x0a\x00", "does not fit"},
		{true, "\x00\x00\x00\x02\x64\x00", "holds no command"},
	} {
		bad := r.dialFrames(fmt.Sprint("bad", i)).greet(0)
		if c.loggedIn {
			bad.logIn()
		}
		must(io.WriteString(bad, c.bytes))(t)
		bad.awaitEnd()
		r.awaitLog(c.logged)
		equal(t, "a send beside it", good.call(good.order("a")), "")
	}
	equal(t, "depth", r.info(orders).Depth, 6)
}

func TestOpenWireNeedsALogin(t *testing.T) {
	r := parallelRig(t, overTCP, withUsers(t, withOpenWire(adapter.Config{Queues: []adapter.QueueConfig{{Name: string(orders)}}})))
	stranger := r.dialFrames("stranger").greet(0)
	equal(t, "a send", stranger.call(stranger.order("a")), "javax.jms.IllegalStateException")
	stranger.awaitEnd()
	guesser := r.dialFrames("guesser").greet(0)
	equal(t, "a wrong password", guesser.call(guesser.login("guess")), "java.lang.SecurityException")
	guesser.awaitEnd()
	equal(t, "depth", r.info(orders).Depth, 0)

	_, err := adapter.Start(r.ctx, adapter.Config{DataDir: t.TempDir(), OpenWire: "192.0.2.1:61616"})
	fails(t, err, jms.ErrInvalidArgument, "openwire", "users")
}

func TestOpenWireUsesTheBrokersTLS(t *testing.T) {
	t.Parallel()
	files := selfSigned(t)
	files.OneWay = []string{"clients"}
	r := newRig(t, inProcess, withOpenWire(adapter.Config{TLS: files}))
	secure := func(own bool) *frames {
		f, config := r.dialFrames("secure"), clientTLS(t, files, own)
		config.ServerName = "127.0.0.1"
		f.Conn = tls.Client(f.Conn, config)
		return f
	}
	for name, f := range map[string]*frames{"without TLS": r.dialFrames("plain").greet(0), "without a certificate": secure(false)} {
		if _, err := openwire.ReadSize(f, 1<<16); err == nil {
			t.Errorf("a client %s is greeted", name)
		}
	}
	f := secure(true).greet(0).logIn()
	equal(t, "a send", f.call(f.order("a")), "")
}

func TestASilentJavaClientLosesItsMessages(t *testing.T) {
	r := parallelRig(t, overTCP, withOpenWire(adapter.Config{}))
	r.send(orders, "a")
	f := r.dialFrames("silent").greet(2 * time.Second).logIn()
	f.consume(10, 1)
	for alive := false; !alive; {
		_, alive = f.read().(*openwire.KeepAlive)
	}
	f.awaitEnd()
	_, consumer := r.consumer(jms.AutoAcknowledge, orders)
	r.expect(consumer, 2, "a")
}

func TestC4_AJavaClientsReplayIsStoredOnce(t *testing.T) {
	r := parallelRig(t, ownProcess, withOpenWire(adapter.Config{}))
	f := r.dialFrames("replaying").greet(0)
	f.lastID = 1<<31 - 3 // its numbers wrap round
	login, sends := f.login(""), []*openwire.Message{f.order("a"), f.order("b"), f.order("c")}
	for round := range sends {
		equal(t, "the login", f.call(login), "")
		for _, m := range sends[:round+1] {
			equal(t, "a send", f.call(m), "")
		}
		r.crash()
		f.Conn = r.dialFrames("").greet(0).Conn
	}
	equal(t, "stored", r.drain(orders), []string{"a", "b", "c"})
}

func TestU2_U3_OnlyTheMessageThatKillsAJavaClientDies(t *testing.T) {
	r := parallelRig(t, overTCP, withOpenWire(adapter.Config{MaxDeliveryNum: 3}))
	r.send(orders, "fatal", "b", "c")
	for crashes := range 4 { // the limit, and the first, which is not charged
		f := r.dialFrames(fmt.Sprint("doomed", crashes)).greet(0).logIn()
		id := f.consume(1000, 1)
		f.call(&openwire.RemoveInfo{Object: &openwire.ConsumerID{SessionID: id.SessionID, Consumer: 99}}) // all before it is stored
		f.Close()
		eventually(t, "the broker has noticed", func() bool { return r.info(orders).InFlight == 0 })
	}
	equal(t, "dead", textOf(r.awaitDead(1)[0].Message), "fatal")
	equal(t, "the others", r.drain(orders), []string{"b", "c"})
}

func TestU14_AReplayedTransactionThatLostItsAcknowledgementRollsBack(t *testing.T) {
	r := parallelRig(t, overTCP, withOpenWire(adapter.Config{}))
	r.send(orders, "order")
	for lost, want := range []string{"", "javax.jms.TransactionRolledBackException"} {
		f := r.dialFrames(fmt.Sprint("replaying", lost)).greet(0)
		login, invoice := f.login(""), f.order("invoice")
		login.Reconnected = true
		f.call(login)
		f.consume(0, 0)
		tx := openwire.TransactionID{Number: 1, Connection: login.Connection}
		invoice.Destination.Name, invoice.Transaction, invoice.MessageID.Producer = string(invoices), tx, openwire.ProducerID{Connection: f.name, Session: 1}
		f.call(&openwire.TransactionInfo{Transaction: tx, Step: openwire.Begin})
		f.call(invoice)
		f.lastID += int32(lost)
		equal(t, "the commit", f.call(&openwire.TransactionInfo{Transaction: tx, Step: openwire.Commit}), want)
	}
	equal(t, "invoices", r.info(invoices).Depth, 1)
}

func TestAJavaClientThatHasBegunToCloseCommitsNothing(t *testing.T) {
	r := parallelRig(t, overTCP, withOpenWire(adapter.Config{}))
	r.send(orders, "settled", "order")
	const rolledBack = "javax.jms.TransactionRolledBackException"
	f := r.dialFrames("closing").greet(0).logIn()
	session := func(number int64) openwire.SessionID { return openwire.SessionID{Connection: f.name, Session: number} }
	begin := func() openwire.TransactionID {
		tx := openwire.TransactionID{Number: int64(f.lastID), Connection: openwire.ConnectionID{Name: f.name}}
		f.call(&openwire.TransactionInfo{Transaction: tx, Step: openwire.Begin})
		return tx
	}
	commit := func(tx openwire.TransactionID) string {
		return f.call(&openwire.TransactionInfo{Transaction: tx, Step: openwire.Commit})
	}
	invoiceIn := func(number int64) string {
		m := f.order("invoice")
		m.Destination.Name, m.Transaction, m.MessageID.Producer = string(invoices), begin(), openwire.ProducerID{Connection: f.name, Session: number}
		f.call(m)
		return commit(m.Transaction)
	}
	advisories := openwire.Destination{Kind: openwire.Topic, Name: "ActiveMQ.Advisory.TempQueue,ActiveMQ.Advisory.TempTopic"}
	clients, applications := openwire.ConsumerID{SessionID: session(-1), Consumer: 1}, openwire.ConsumerID{SessionID: session(1), Consumer: 2}
	f.call(&openwire.ConsumerInfo{Consumer: clients, Destination: advisories})
	f.call(&openwire.SessionInfo{Session: session(2)}) // threads announce theirs in any order
	f.call(&openwire.SessionInfo{Session: session(1)})
	consumer := f.consume(2, 2)
	acknowledge := func(delivery int) string {
		tx, id := begin(), f.deliveries[delivery].MessageID
		f.call(&openwire.MessageAck{Consumer: consumer, Transaction: tx, Type: openwire.Consumed, First: id, Last: id, Count: 1})
		return commit(tx)
	}
	f.call(&openwire.ConsumerInfo{Consumer: applications, Destination: advisories})
	f.call(&openwire.RemoveInfo{Object: &applications})
	equal(t, "a send before the close", invoiceIn(1), "")
	equal(t, "an acknowledgement before the close", acknowledge(0), "")

	f.call(&openwire.RemoveInfo{Object: &clients})
	equal(t, "a send without its acknowledgement", invoiceIn(2), rolledBack)
	equal(t, "an acknowledgement without its send", acknowledge(1), rolledBack)

	f.call(&openwire.SessionInfo{Session: session(3)})
	equal(t, "a send after a pool has cleaned the connection up", invoiceIn(3), "")
	equal(t, "invoices", r.info(invoices).Depth, 2)
	f.Close()
	_, next := r.consumer(jms.AutoAcknowledge, orders)
	r.expect(next, 2, "order")
}

func TestAnAcknowledgementFromBeforeAFailoverCounts(t *testing.T) {
	r := parallelRig(t, ownProcess, withOpenWire(adapter.Config{}))
	r.send(orders, "a", "b")
	before := r.dialFrames("slow").greet(0).logIn()
	before.consume(1, 1)
	r.crash()
	f := r.dialFrames("slow").greet(0).logIn()
	id, handled := f.consume(0, 0), before.deliveries[0].MessageID
	f.call(&openwire.MessageAck{Consumer: id, Type: openwire.Consumed, First: handled, Last: handled, Count: 1})
	for f.call(&openwire.ConsumerControl{Consumer: id, Prefetch: 1}); len(f.deliveries) == 0; {
		f.read()
	}
	equal(t, "the next", string(must(f.deliveries[0].Envelope(time.Now()))(t).Body), "b")
	r.awaitDepth(orders, 1)
}
