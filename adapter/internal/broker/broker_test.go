package broker

import (
	"errors"
	"log/slog"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/postbag/postbag/internal/fault"
	"github.com/postbag/postbag/internal/message"
	"github.com/postbag/postbag/internal/wire"
)

var orders = message.Destination{Name: "orders"}

// testClient is a connection to a broker without a store, which answers within Handle.
type testClient struct {
	*Conn
	mu     sync.Mutex
	events []wire.Event
	lastID uint64
}

func startInMemory(t *testing.T, queues ...wire.CreateQueue) *Broker {
	b, err := Start(t.Context(), Options{
		AutoCreate: true, MaxMemory: 1 << 20, Queues: queues, Counters: new(Counters), Logger: slog.New(slog.DiscardHandler),
	})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { b.Close() })
	return b
}

func connect(t *testing.T, b *Broker, name string) *testClient {
	c := new(testClient)
	c.Conn = b.Attach(c, "")
	c.must(t, &wire.Hello{Connection: name})
	return c
}

func (c *testClient) Send(events []wire.Event) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.events = append(c.events, events...)
}

func (*testClient) Flush()     {}
func (*testClient) Drop(error) {}

var errNoReply = errors.New("no reply")

func (c *testClient) ask(command wire.Command) error {
	c.lastID++
	c.Handle([]Request{NewRequest(wire.Request{ID: c.lastID, Command: command})})
	for _, reply := range eventsOf[*wire.Reply](c) {
		if reply.ID == c.lastID && reply.Err != nil {
			return reply.Err
		} else if reply.ID == c.lastID {
			return nil
		}
	}
	return errNoReply
}

func (c *testClient) must(t *testing.T, commands ...wire.Command) {
	t.Helper()
	for _, command := range commands {
		if err := c.ask(command); err != nil {
			t.Fatalf("%T: %v", command, err)
		}
	}
}

func eventsOf[E wire.Event](c *testClient) (events []E) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, event := range c.events {
		if e, ok := event.(E); ok {
			events = append(events, e)
		}
	}
	return events
}

func sends(count int) (envelopes [][]byte) {
	for range count {
		e := message.Envelope{ID: message.NewID(), Timestamp: time.Now().UnixNano(), Destination: orders}
		envelopes = append(envelopes, e.Encode())
	}
	return envelopes
}

func (c *testClient) consume(t *testing.T, credit uint64) {
	t.Helper()
	c.must(t, &wire.OpenConsumer{Consumer: 1, Destination: orders}, &wire.Flow{Consumer: 1, UpTo: credit, UpToBytes: 1 << 20, Waiting: true})
}

func TestAnAcknowledgementThatIsListedTwiceMakesRoomOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := connect(t, startInMemory(t, wire.CreateQueue{Name: "orders", Settings: wire.QueueSettings{MaxMessages: 2}}), "a")
		c.must(t, &wire.Commit{Sends: sends(2)})
		c.consume(t, 1)
		twice := []wire.DeliveryID{{Consumer: 1, Number: 1}, {Consumer: 1, Number: 1}}
		if err := c.ask(&wire.Commit{Sends: sends(2), Acks: twice}); !errors.Is(err, fault.Full) {
			t.Fatalf("two sends in the place of one gave %v", err)
		}
		c.must(t, &wire.Commit{Sends: sends(1), Acks: twice})
	})
}

func TestAMessageThatCannotBeDecodedStopsTheBrokerAndIsNotReplaced(t *testing.T) {
	b := startInMemory(t)
	c := connect(t, b, "a")
	c.must(t, &wire.Commit{Sends: sends(1)})
	c.consume(t, 1)
	b.do(func() { *b.named["orders"].Get(1).Body = []byte{1, 200} })
	if err := c.ask(&wire.Fail{Deliveries: []wire.DeliveryID{{Consumer: 1, Number: 1}}, Reject: true}); !errors.Is(err, errNoReply) {
		t.Errorf("the turn was answered with %v", err)
	}
	if err := b.Close(); err == nil || !strings.Contains(err.Error(), `damaged: message 1 of queue "orders"`) {
		t.Errorf("the broker ended with %v", err)
	}
	if deleted := b.Counters.Totals().FailedDeleted; deleted != 0 {
		t.Errorf("%d messages were deleted", deleted)
	}
}

func TestTimeoutsDoNotFollowTheWallClock(t *testing.T) {
	for _, step := range []time.Duration{-time.Hour, time.Hour} {
		synctest.Test(t, func(t *testing.T) {
			b := startInMemory(t)
			holder, subscriber := connect(t, b, "holder"), connect(t, b, "subscriber")
			holder.must(t, &wire.Commit{Sends: sends(1)})
			holder.consume(t, 1)
			subscriber.must(t, &wire.OpenConsumer{Consumer: 1, Destination: message.Destination{Topic: true, Name: "news"}, Subscription: wire.Subscription{Name: "s"}})
			subscriber.Lost()
			connect(t, b, "idle").consume(t, 1)
			b.do(func() { b.Faults.clockError = step })

			check := func(wait time.Duration, recalls, subscriptions int) {
				t.Helper()
				time.Sleep(wait)
				b.do(func() {
					for _, q := range b.queues {
						b.stir(q)
					}
				})
				synctest.Wait()
				b.do(func() {
					if got := len(eventsOf[*wire.Recall](holder)); got != recalls || len(b.subscriptions) != subscriptions {
						t.Errorf("with the clock set by %v: %d recalls and %d subscriptions, want %d and %d", step, got, len(b.subscriptions), recalls, subscriptions)
					}
				})
			}
			check(shareAfter/2, 0, 1)
			check(shareAfter, 1, 1)
			check(reconnectGrace, 1, 0)
		})
	}
}
