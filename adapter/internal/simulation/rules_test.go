package simulation

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/postbag/postbag/adapter/internal/core"
	"github.com/postbag/postbag/internal/fault"
	"github.com/postbag/postbag/internal/message"
	"github.com/postbag/postbag/internal/wire"
)

// rig is one broker with no faults and a fake clock. It speaks to the rules directly.
type rig struct {
	*testing.T
	world   *world
	machine *machine
}

func newRig(t *testing.T, queues ...wire.CreateQueue) *rig {
	w := newWorld(1)
	r := &rig{t, w, newMachine(w, "a", queues...)}
	r.machine.start()
	return r
}

// instant is long enough for the store and the reads, and shorter than any timeout of the rules.
const instant = 8 * time.Millisecond

func (r *rig) restart() {
	r.world.run(instant)
	r.machine.crash()
	r.machine.start()
}

// session is a transport with no latency, which keeps what it is told.
type session struct {
	rig     *rig
	conn    *core.Conn
	events  []wire.Event
	lastID  uint64
	dropped error
}

func (r *rig) connect() *session {
	r.Helper()
	return r.connectAs("")
}

func (r *rig) connectAs(user string) *session {
	r.Helper()
	s := &session{rig: r}
	s.conn = r.machine.running.rules.Core.Attach(s, user)
	s.must(&wire.Hello{Connection: newMessageID(r.world), Envelope: message.EnvelopeVersion})
	return s
}

func (s *session) Send(events []wire.Event) { s.events = append(s.events, events...) }
func (*session) Flush()                     {}
func (s *session) Drop(cause error)         { s.dropped = cause }
func (s *session) lose()                    { s.rig.machine.running.step(s.conn.Lost) }

func eventsOf[E wire.Event](s *session) (events []E) {
	for _, event := range s.events {
		if e, ok := event.(E); ok {
			events = append(events, e)
		}
	}
	return events
}

// start makes a request, and returns its ID.
func (s *session) start(command wire.Command) uint64 {
	s.lastID++
	request := core.NewRequest(wire.Request{ID: s.lastID, Command: command})
	s.rig.machine.running.step(func(step *core.Step) { s.conn.Handle(step, request) })
	s.rig.world.run(instant)
	return s.lastID
}

var errUnanswered = errors.New("the request has no reply")

func (s *session) outcome(id uint64) error {
	for _, event := range slices.Backward(s.events) {
		switch reply, isReply := event.(*wire.Reply); {
		case !isReply || reply.ID != id:
		case reply.Err != nil:
			return reply.Err
		default:
			return nil
		}
	}
	return errUnanswered
}

func (s *session) ask(command wire.Command) error { return s.outcome(s.start(command)) }

func (s *session) must(commands ...wire.Command) {
	s.rig.Helper()
	for _, command := range commands {
		if err := s.ask(command); err != nil {
			s.rig.Fatalf("%T: %v", command, err)
		}
	}
}

// message returns one for the queue work, whose Type is its name.
func (r *rig) message(name string, changes ...func(*message.Envelope)) []byte {
	e := newEnvelope(r.machine, queueNamed(work))
	e.Type = name
	for _, change := range changes {
		change(e)
	}
	return e.Encode()
}

func sends(envelopes ...[]byte) *wire.Commit { return &wire.Commit{Sends: envelopes} }

func (s *session) consume(name string, credit uint64) *session {
	s.rig.Helper()
	s.must(&wire.OpenConsumer{Consumer: 1, Destination: queueNamed(name)}, &wire.Flow{Consumer: 1, UpTo: credit, UpToBytes: 1 << 20, Waiting: true})
	return s
}

func numbers(numbers ...uint64) (ids []wire.DeliveryID) {
	for _, number := range numbers {
		ids = append(ids, wire.DeliveryID{Consumer: 1, Number: number})
	}
	return ids
}

// expect checks every delivery so far, each as its name and its count or cause of death.
func (s *session) expect(want ...string) {
	s.rig.Helper()
	s.rig.world.run(instant)
	var got []string
	for _, d := range eventsOf[*wire.Delivery](s) {
		e, err := message.Decode(d.Envelope)
		switch {
		case err != nil:
			s.rig.Fatal(err)
		case e.Death != nil:
			got = append(got, fmt.Sprint(e.Type, " ", e.Death.Cause))
		default:
			got = append(got, fmt.Sprint(e.Type, " ", d.Count))
		}
	}
	if !slices.Equal(got, want) {
		s.rig.Fatalf("at %v the deliveries are %q, want %q", s.rig.world.now, got, want)
	}
}

func (r *rig) expectCount(event core.Event, cause message.Cause, want int) {
	r.Helper()
	if got := r.machine.counts[core.Count{Event: event, Cause: cause}]; got != want {
		r.Fatalf("event %d of cause %q was counted %d times, want %d", event, cause, got, want)
	}
}

func living(ttl time.Duration) func(*message.Envelope) {
	return func(e *message.Envelope) { e.TTL = ttl }
}

func limitedTo(name string, messages int) wire.CreateQueue {
	return wire.CreateQueue{Name: name, Settings: wire.QueueSettings{MaxMessages: messages}}
}

func TestD3_AMessageExpiresOnTimeWithNoConsumer(t *testing.T) {
	r := newRig(t)
	dead := r.connect().consume(dmq, 10)
	r.connect().must(sends(r.message("day", living(24*time.Hour))))
	r.world.run(24*time.Hour - time.Second)
	dead.expect()
	r.world.run(time.Second)
	dead.expect("day expired")
}

func TestD3_AMessageThatExpiresInAnApplicationsHandsCanBeAcknowledged(t *testing.T) {
	r := newRig(t)
	dead, s := r.connect().consume(dmq, 10), r.connect()
	s.must(sends(r.message("kept", living(time.Hour)), r.message("returned", living(time.Hour))))
	s.consume(work, 2).must(&wire.Flow{Consumer: 1, Taken: 2})
	r.world.run(2 * time.Hour)
	dead.expect()
	s.must(&wire.Commit{Acks: numbers(1)}, &wire.Fail{Deliveries: numbers(2)})
	dead.expect("returned expired")
}

func TestD4_AnExpiredMessageIsDeletedWhenTheDMQIsFull(t *testing.T) {
	r := newRig(t, limitedTo(dmq, 1))
	r.connect().must(sends(r.message("first", living(time.Minute)), r.message("second", living(time.Hour))))
	r.world.run(2 * time.Hour)
	r.connect().consume(dmq, 10).expect("first expired")
	r.expectCount(core.Deleted, message.Expired, 1)
}

func TestD5_TheAdvisoryStartsTheMoveAndTheSweepStandsInForIt(t *testing.T) {
	r := newRig(t)
	r.machine.losesAdvisories = true
	dead, s := r.connect().consume(dmq, 10), r.connect().consume(work, 100)
	exhaust := func(name string, firstNumber uint64) {
		s.must(sends(r.message(name)))
		for i := range uint64(deliveryLimit) {
			s.must(&wire.Fail{Deliveries: numbers(firstNumber + i)})
		}
	}
	exhaust("swept", 1)
	dead.expect()
	r.world.run(2 * core.MaintainEvery)
	dead.expect("swept max_deliveries")

	r.machine.losesAdvisories = false
	exhaust("advised", 1+deliveryLimit)
	dead.expect("swept max_deliveries", "advised max_deliveries")
	r.world.run(time.Minute)
	r.expectCount(core.MoveStartedBySweep, "", 1)
	r.expectCount(core.MoveStartedByAdvisory, "", 1)
}

func TestD5_TheFirstDeliveryLostToACrashIsCountedAndNotCharged(t *testing.T) {
	r := newRig(t)
	r.connect().must(sends(r.message("deadly")))
	for count := 1; count <= deliveryLimit+1; count++ {
		s := r.connect().consume(work, 1)
		s.expect(fmt.Sprint("deadly ", count))
		s.must(&wire.Claim{DeliveryID: numbers(1)[0]})
		r.restart()
	}
	r.connect().consume(dmq, 1).expect("deadly max_deliveries")
}

func TestD7_TheDMQsMessagesNeitherExpireNorHaveALimit(t *testing.T) {
	r := newRig(t)
	r.connect().must(sends(r.message("old", living(time.Second))))
	r.world.run(48 * time.Hour)
	s := r.connect().consume(dmq, 100)
	for number := range uint64(2 * deliveryLimit) {
		s.must(&wire.Fail{Deliveries: numbers(number + 1), Reject: true})
	}
	s.expect(slices.Repeat([]string{"old expired"}, 2*deliveryLimit+1)...)
}

func TestU2_APrefetchedMessageThatIsNeverClaimedIsNeverCharged(t *testing.T) {
	r := newRig(t)
	r.connect().must(sends(r.message("unseen")))
	for range 10 {
		r.connect().consume(work, 1).lose()
	}
	r.connect().consume(work, 1).expect("unseen 2")
}

func TestU8_AGroupWaitsOutItsMessagesRetryDelayAndOthersDoNot(t *testing.T) {
	r := newRig(t)
	group := func(name string) func(*message.Envelope) {
		return func(e *message.Envelope) {
			e.Properties = message.EncodeMap(map[string]any{message.GroupProperty: name})
		}
	}
	s := r.connect()
	s.must(sends(r.message("a1", group("a")), r.message("a2", group("a")), r.message("b1", group("b"))))
	s.consume(work, 1).must(&wire.Fail{Deliveries: numbers(1), Delay: time.Hour}, &wire.Flow{Consumer: 1, UpTo: 10, UpToBytes: 1 << 20})
	r.world.run(time.Hour - time.Second)
	s.expect("a1 1", "b1 1")
	r.world.run(time.Second)
	s.expect("a1 1", "b1 1", "a1 2", "a2 1")
}

func TestAConnectionIsRememberedForSevenDays(t *testing.T) {
	r := newRig(t)
	resume := func() error {
		s := &session{rig: r}
		s.conn = r.machine.running.rules.Core.Attach(s, "")
		defer s.lose()
		return s.ask(&wire.Hello{Connection: "known", Resume: r.world.now > 0})
	}
	for _, absence := range []time.Duration{0, 167 * time.Hour, 169 * time.Hour} {
		r.machine.clockError += absence
		r.world.run(min(absence, 2*time.Minute))
		if err := resume(); errors.Is(err, fault.OutcomeUnknown) != (absence > 168*time.Hour) {
			t.Fatalf("after %v, resuming gave %v", absence, err)
		}
	}
}

func TestAnAcknowledgementThatIsListedTwiceMakesRoomOnce(t *testing.T) {
	r := newRig(t, limitedTo(work, 2))
	s := r.connect()
	s.must(sends(r.message("1"), r.message("2")))
	s.consume(work, 1)
	if err := s.ask(&wire.Commit{Sends: [][]byte{r.message("3"), r.message("4")}, Acks: numbers(1, 1)}); !errors.Is(err, fault.Full) {
		t.Fatalf("two sends in the place of one gave %v", err)
	}
	s.must(&wire.Commit{Sends: [][]byte{r.message("3")}, Acks: numbers(1, 1)})
}

func TestAMessageThatCannotBeDecodedFailsTheStep(t *testing.T) {
	r := newRig(t)
	s := r.connect()
	s.must(sends(r.message("damaged")))
	s.consume(work, 1)
	rules := r.machine.running.rules.Core
	*rules.Catalog.Named(work).Messages.Get(1).Body = []byte{1, 200}
	result := rules.Run(func(step *core.Step) {
		s.conn.Handle(step, core.NewRequest(wire.Request{Command: &wire.Fail{Deliveries: numbers(1), Reject: true}}))
	})
	if result.Failure == nil || !strings.Contains(result.Failure.Error(), `damaged: message 1 of queue "work"`) {
		t.Fatalf("the step ended with %v", result.Failure)
	}
}

func TestTimeoutsDoNotFollowTheWallClock(t *testing.T) {
	for _, jump := range []time.Duration{-time.Hour, time.Hour} {
		r := newRig(t)
		subscriber := r.connect()
		subscriber.must(&wire.OpenConsumer{Consumer: 1, Destination: message.Destination{Topic: true, Name: news}, Subscription: wire.Subscription{Name: "s"}})
		subscriber.lose()
		r.machine.clockError = jump
		for _, want := range []int{2, 1} { // the DMQ, and the subscription for two seconds
			r.world.run(1500 * time.Millisecond)
			r.machine.running.step(func(s *core.Step) {
				for _, q := range r.machine.running.rules.Core.Catalog.All() {
					q.MarkDirty(s)
				}
			})
			if got := len(r.machine.describe()); got != want {
				t.Errorf("with the clock set by %v, there are %d queues at %v, want %d", jump, got, r.world.now, want)
			}
		}
	}
}

func TestT2_AMessageIsTransmittedThoughItsLinkIsFullForAMoment(t *testing.T) {
	for readings := range 8 {
		r := newRig(t, wire.CreateQueue{Name: work, Settings: wire.QueueSettings{Transfer: wire.TransferSettings{Peer: "b", Queue: arrived}}})
		peer := &rig{t, r.world, newMachine(r.world, "b")}
		peer.machine.start()
		link, receiver, sender := connectMachines(r.machine, peer.machine), peer.connect().consume(arrived, 1), r.connect()
		r.world.run(time.Minute)
		link.fullReadings = readings
		sender.must(sends(r.message("order")))
		r.world.run(time.Minute)
		receiver.expect("order 1")
	}
}
