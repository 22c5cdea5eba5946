package integration

import (
	"bytes"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/postbag/postbag/adapter"
	"github.com/postbag/postbag/internal/wire"
	"github.com/postbag/postbag/jms"
)

func TestU13_AFullQueueRefusesSendsAndEvictsNothing(t *testing.T) {
	bothWays(t, adapter.Config{NonPersistent: true, MaxMemory: 1300, Queues: []adapter.QueueConfig{
		{Name: "orders", MaxMessages: 2}, {Name: "invoices", MaxBytes: 10},
	}}, func(r *rig) {
		memoryOnly := r.producer().WithDeliveryMode(jms.NonPersistent)
		for setting, c := range map[string]struct {
			producer *jms.Producer
			queue    jms.Queue
			texts    []string
		}{
			"max_messages": {r.producer(), orders, []string{"a", "b"}},
			"max_bytes":    {r.producer(), invoices, []string{"123456"}},
			"max_memory":   {memoryOnly, "memory", []string{strings.Repeat("x", 900)}},
		} {
			r.sendWith(c.producer, c.queue, c.texts...)
			fails(r, r.trySend(c.producer, c.queue), jms.ErrFull, setting, string(c.queue))
			equal(r, "what was kept", r.drain(c.queue), c.texts)
			ok(r, r.trySend(c.producer, c.queue))
			r.drain(c.queue)
		}
	})
}

func TestBadInputIsRefusedByNameAndLosesNothing(t *testing.T) {
	bothWays(t, adapter.Config{NoAutoCreate: true, Queues: []adapter.QueueConfig{{Name: "orders"}}}, func(r *rig) {
		r.send(orders, "before")
		p := r.session(jms.AutoAcknowledge).CreateProducer()
		try := func(m *jms.Message) error { return errorOf(p.Send(r.ctx, orders, m)) }
		fails(r, r.trySend(p, nil), jms.ErrInvalidDestination)
		fails(r, r.trySend(p, jms.Queue("")), jms.ErrInvalidDestination, "empty")
		fails(r, r.trySend(p, jms.Queue("a\nb")), jms.ErrInvalidDestination, "U+000A")
		fails(r, r.trySend(p, jms.Queue("\xff")), jms.ErrInvalidDestination, "UTF-8")
		fails(r, r.trySend(p, jms.Queue(strings.Repeat("q", 256))), jms.ErrLimitExceeded, "255")
		fails(r, r.trySend(p, jms.Queue("Orders")), jms.ErrInvalidDestination, "Orders", "auto_create")
		fails(r, r.trySend(p.WithPriority(10), orders), jms.ErrInvalidArgument, "priority 10")
		fails(r, r.trySend(p.WithPriority(-256), orders), jms.ErrInvalidArgument, "priority -256")
		fails(r, r.trySend(p.WithTimeToLive(-time.Second), orders), jms.ErrInvalidArgument, "time to live")
		fails(r, r.trySend(p.WithDeliveryDelay(-time.Second), orders), jms.ErrInvalidArgument, "delay")
		fails(r, r.trySend(p.WithDeliveryMode(2), orders), jms.ErrInvalidArgument, "delivery mode")
		fails(r, try(nil), jms.ErrInvalidArgument, "nil")
		fails(r, try(jms.NewBytesMessage(make([]byte, 30<<20+1))), jms.ErrLimitExceeded, "30 MiB")
		fails(r, try(r.text("x", "big", strings.Repeat("x", 256<<10))), jms.ErrLimitExceeded, "256 KiB")
		fails(r, try(jms.NewMapMessage(map[string]any{"when": time.Now()})), jms.ErrMessageFormat, "when", "time.Time")
		fails(r, try(&jms.Message{ReplyTo: jms.Queue("")}), jms.ErrInvalidDestination, "ReplyTo")
		fails(r, errorOf(r.factory().CreateSession(r.ctx, 4)), jms.ErrInvalidArgument, "mode")
		fails(r, errorOf((&jms.ConnectionFactory{URL: "http://127.0.0.1"}).CreateSession(r.ctx, 0)), jms.ErrInvalidArgument, "nats://")
		fails(r, errorOf(r.dmq().Get(r.ctx, "ID:abc")), jms.ErrInvalidArgument, "entry")
		r.sendWith(p, orders, "after")
		equal(r, "the queue", r.drain(orders), []string{"before", "after"})
	})
}

func TestAnyPrintableNameIsAQueueOfItsOwn(t *testing.T) {
	r := parallelRig(t, overTCP, adapter.Config{})
	names := []string{"a.b", "A.b", "a*", "a.>.b", "../up", "two words", " edge ", "注文", "$JS.API.INFO", strings.Repeat("あ", 85)}
	for _, name := range names {
		r.send(jms.Queue(name), name)
	}
	r.restart()
	for _, name := range names {
		equal(t, "the queue "+name, r.drain(jms.Queue(name)), []string{name})
	}
}

func TestTheLargestMessageSurvivesAKillAndAMoveToTheDMQ(t *testing.T) {
	r := newRig(t, ownProcess, adapter.Config{MaxDeliveryNum: 1})
	body := make([]byte, 30<<20)
	_, _ = rand.NewChaCha8([32]byte{}).Read(body)
	m := jms.NewBytesMessage(body)
	ok(t, m.SetProperty("big", strings.Repeat("x", 255<<10)))
	r.post(r.producer(), orders, m)
	r.crash()
	session, consumer := r.consumer(jms.Transacted, orders)
	r.receive(consumer)
	ok(t, session.Rollback(r.ctx))
	r.awaitDepth(deadQueue, 1)
	r.restart()
	equal(t, "it is whole", bytes.Equal(must(r.awaitDead(1)[0].Message.Bytes())(t), body), true)
}

func TestATransactionPastItsLimitIsRefusedAtOnceAndCanStillCommit(t *testing.T) {
	r := newRig(t, inProcess, adapter.Config{NonPersistent: true})
	session := r.session(jms.Transacted)
	p, m := session.CreateProducer(), new(jms.Message)
	for range 100_000 {
		if _, err := p.Send(r.ctx, orders, m); err != nil {
			t.Fatal(err)
		}
	}
	fails(t, r.trySend(p, orders), jms.ErrLimitExceeded, "100000")
	ok(t, session.Commit(r.ctx))
	equal(t, "depth", r.info(orders).Depth, 100_000)
}

func TestASecondBrokerOnOneDirectoryIsRefused(t *testing.T) {
	r := parallelRig(t, ownProcess, adapter.Config{})
	r.send(orders, "kept")
	fails(t, errorOf(adapter.Start(r.ctx, adapter.Config{DataDir: r.config.DataDir})), jms.ErrInUse, r.config.DataDir)
	r.crash()
	equal(t, "the queue", r.drain(orders), []string{"kept"})
}

func TestATakenPortFailsTheStartAndFreesTheDirectory(t *testing.T) {
	r := parallelRig(t, inProcess, adapter.Config{})
	dir, taken := t.TempDir(), strings.TrimPrefix(r.url, "nats://")
	for _, config := range []adapter.Config{{DataDir: dir, Listen: taken}, {DataDir: dir, HTTP: taken}} {
		if _, err := adapter.Start(r.ctx, config); err == nil || !strings.Contains(err.Error(), taken) {
			t.Fatalf("got %v, want an error that names %s", err, taken)
		}
	}
	ok(t, must(adapter.Start(r.ctx, adapter.Config{DataDir: dir}))(t).Close())
}

func TestAMalformedRequestIsAnsweredAndHarmsNobody(t *testing.T) {
	r := parallelRig(t, overTCP, adapter.Config{})
	r.send(orders, "kept")
	raw := must(nats.Connect(r.url))(t)
	defer raw.Close()
	// answer returns the broker's complaint about the first frame of a link.
	answer := func(name string, frame []byte) error {
		address := wire.UserToken("") + "." + name
		inbox := must(raw.SubscribeSync(wire.ToClient + address))(t)
		ok(t, raw.Publish(wire.ToBroker+address, frame))
		for link := new(wire.Stream); ; {
			frame := must(wire.DecodeFrame(must(inbox.NextMsg(waitLimit))(t).Data))(t)
			if frame.Reset != nil {
				return frame.Reset
			}
			frame.Received = 0
			for _, packet := range must(link.Accept(frame, nil))(t) {
				if reply := must(wire.DecodeEvent(packet))(t).(*wire.Reply); reply.Err != nil {
					return reply.Err
				}
			}
		}
	}
	carrying := func(data ...byte) []byte { return (&wire.Frame{Data: data}).Append(nil) }
	asking := func(commands ...wire.Command) []byte {
		var link wire.Stream
		for i, command := range commands {
			link.Write(&wire.Request{ID: uint64(i + 1), Command: command})
		}
		return link.AppendFrame(nil)
	}
	fails(t, answer("empty", nil), jms.ErrInvalidArgument, "malformed frame")
	fails(t, answer("text", []byte(`{"op":"send"}`)), jms.ErrInvalidArgument, "malformed frame")
	fails(t, answer("huge", carrying(255, 255, 255, 255)), jms.ErrLimitExceeded)
	fails(t, answer("unknown", carrying(0, 0, 0, 3, 1, 0, 99)), jms.ErrInvalidArgument, "command 99")
	fails(t, answer("rude", asking(&wire.Ping{})), jms.ErrIllegalState, "Hello")
	fails(t, answer("garbage", asking(&wire.Hello{Connection: "a"}, &wire.Commit{Sends: [][]byte{{1, 200}}})), jms.ErrMessageFormat)
	fails(t, answer("stale", asking(&wire.Hello{Connection: "b"}, &wire.Commit{Acks: []wire.DeliveryID{{Consumer: 1, Number: 1}}})), jms.ErrRolledBack)
	equal(t, "the queue", r.drain(orders), []string{"kept"})
}

func TestAMessageStuckAtTheHeadDoesNotPinTheDisk(t *testing.T) {
	r := parallelRig(t, overTCP, adapter.Config{})
	r.send(orders, "stuck")
	_, holder := r.consumer(jms.ClientAcknowledge, orders)
	r.receive(holder)
	for range 4 {
		r.fill(orders, slices.Repeat([]string{strings.Repeat("x", 100<<10)}, 100))
	}
	r.restart()
	r.receive(holder)
	equal(t, "drained", len(r.drain(orders)), 400)
	r.awaitReclaimed(13 << 20)
}
