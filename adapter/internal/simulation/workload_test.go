package simulation

import (
	"encoding/json"
	"errors"
	"strconv"
	"time"

	"github.com/postbag/postbag/adapter/internal/core"
	"github.com/postbag/postbag/internal/fault"
	"github.com/postbag/postbag/internal/ledger"
	"github.com/postbag/postbag/internal/message"
	"github.com/postbag/postbag/internal/wire"
)

const (
	dmq           = "DMQ"
	deliveryLimit = 3
)

// The routes. Broker a handles work and forwards it to done, and transfers to.b to broker b's
// queue arrived. Any broker takes jobs, and any may have their consumer. The topic news has
// a durable subscription at a, and one at c. The sends to paced overlap, and wait for room in that queue.
const (
	work, done   = "work", "done"
	toB, arrived = "to.b", "arrived"
	jobs         = "jobs"
	paced        = "paced"
	news         = "news"
	localNews    = "local"
	remoteNews   = "remote"
)

// The properties that say what a message is, and what its handler does with it.
const (
	laneProperty, numberProperty, routeProperty = "lane", "n", "route"
	failuresProperty                            = "failures"
	unorderedProperty, revivedProperty          = "unordered", "revived"
)

func queueNamed(name string) message.Destination { return message.Destination{Name: name} }

// producer commits one transaction at a time, on a lane of its own.
type producer struct {
	scenario *scenario
	client   *client
	lane     string
	routes   []string
	next     int
}

func (sc *scenario) addProducer(m *machine, routes ...string) {
	p := &producer{scenario: sc, client: newClient(m), routes: routes, next: 1}
	p.lane = p.client.name
	sc.mortals = append(sc.mortals, mortal{p.client, func() { sc.addProducer(m, routes...) }})
	p.sendLater()
}

// addPacedProducer has three sends under way, which the broker must not refuse.
func (sc *scenario) addPacedProducer(m *machine) {
	p := &producer{scenario: sc, client: newClient(m), routes: []string{paced}, next: 1}
	p.lane = p.client.name
	sc.mortals = append(sc.mortals, mortal{p.client, func() { sc.addPacedProducer(m) }})
	for range 3 {
		p.sendLater()
	}
}

func (p *producer) sendLater() {
	w := p.scenario.world
	w.after(w.upTo(p.scenario.pause), func() {
		if p.scenario.producing && !p.client.dead {
			p.send()
		}
	})
}

func (p *producer) send() {
	w := p.scenario.world
	commit := &wire.Commit{Unanswered: p.routes[0] == paced}
	var legs []ledger.Leg
	for range pick(w, 1, 1, 2, 5) {
		ticket, route := ledger.Ticket{Lane: p.lane, N: p.next}, pick(w, p.routes...)
		p.next++
		e := p.compose(ticket, route)
		commit.Sends = append(commit.Sends, e.Encode())
		for _, end := range routesOf(e) {
			legs = append(legs, ledger.Leg{Ticket: ticket, Route: end})
		}
	}
	w.ledger.Announce(legs...)
	p.client.ask(commit, func(_ []byte, err error) {
		verdict := ledger.Confirmed
		if err != nil {
			verdict = ledger.Refused
		}
		if err != nil && (commit.Unanswered || !errors.Is(err, fault.Full|fault.Stopped)) {
			w.ledger.Complain("a send was refused: %v", err)
		}
		w.ledger.Conclude(legs[0].Ticket, verdict)
		p.sendLater()
	})
}

func (p *producer) compose(ticket ledger.Ticket, route string) *message.Envelope {
	w := p.scenario.world
	e := newEnvelope(p.client.machine, message.Destination{Topic: route == news, Name: route})
	properties := map[string]any{laneProperty: ticket.Lane, numberProperty: int64(ticket.N), routeProperty: route}
	if route == fan && w.oneIn(2) {
		properties[message.GroupProperty], properties[message.GroupSequenceProperty] = ticket.Lane, pick[int32](w, 0, 0, 0, -1)
	}
	if route == work {
		properties[message.GroupProperty] = ticket.Lane
		properties[failuresProperty] = pick[int64](w, 0, 0, 0, 0, 0, 1, 2, deliveryLimit, -1)
	}
	switch variant := w.random.IntN(12); {
	case route == timed:
		e.Schedule = &message.Schedule{Delay: w.upTo(200 * time.Millisecond), Repeat: pick[int32](w, 0, 2)}
	case variant == 0:
		e.TTL = w.upTo(200 * time.Millisecond)
		w.ledger.MayPerish(ticket)
	case variant == 1:
		e.Delay = w.upTo(200 * time.Millisecond)
		properties[unorderedProperty] = true
	case variant == 2:
		e.Priority = pick[uint8](w, 0, 9)
		properties[unorderedProperty] = true
	}
	e.Properties = message.EncodeMap(properties)
	return e
}

func newEnvelope(m *machine, to message.Destination) *message.Envelope {
	return &message.Envelope{ID: newMessageID(m.world), Timestamp: m.wall(), Priority: 4, Destination: to}
}

func newMessageID(w *world) string { return "ID:" + strconv.FormatUint(w.random.Uint64(), 36) }

// addHandler forwards work to done. A message fails as often as its property says, or is rejected for -1.
func (sc *scenario) addHandler(m *machine) {
	w, c := sc.world, newClient(m)
	sc.mortals = append(sc.mortals, mortal{c, func() { sc.addHandler(m) }})
	spec := wire.OpenConsumer{Destination: queueNamed(pick(w, work, work, work+".>")), KeepsGroups: w.oneIn(3), Priority: pick[int8](w, 0, 0, 1)}
	c.consume(spec, pick[uint64](w, 0, 3, 300), func(d *delivery, finished func()) {
		if sc.handled[d.envelope.ID] && d.event.Count < 2 {
			w.ledger.Complain("a redelivery was not flagged: %v", arrivalOf(d.envelope, work).Leg)
		}
		sc.handled[d.envelope.ID] = true
		w.after(w.upTo(10*time.Millisecond), func() {
			if !c.dead {
				sc.handleWork(d, finished)
			}
		})
	})
}

func (sc *scenario) handleWork(d *delivery, finished func()) {
	w, e := sc.world, d.envelope
	failures, revived := e.Property(failuresProperty).(int64), e.OriginalID != ""
	if !revived && (failures < 0 || failures == deliveryLimit || int64(d.event.Count) <= failures) {
		d.fail(wire.Fail{Reject: failures < 0, Delay: w.upTo(20 * time.Millisecond), Detail: "on purpose"})
		finished()
		return
	}
	properties, _ := message.DecodeMap(e.Properties)
	properties[revivedProperty] = revived
	forwarded := newEnvelope(d.consumer.client.machine, queueNamed(done))
	forwarded.Properties = message.EncodeMap(properties)
	d.commit([][]byte{forwarded.Encode()}, func(result []byte, err error) {
		if err != nil {
			var lack wire.Shortage
			_ = json.Unmarshal(result, &lack) // a refusal for another reason has none
			d.fail(wire.Fail{Uncharged: true, Awaits: lack.Room})
		}
		finished()
	})
}

func arrivalOf(e *message.Envelope, route string) ledger.Arrival {
	ticket := ledger.Ticket{Lane: e.Property(laneProperty).(string), N: int(e.Property(numberProperty).(int64))}
	return ledger.Arrival{
		Leg:       ledger.Leg{Ticket: ticket, Route: route},
		Revived:   e.OriginalID != "" || e.Property(revivedProperty) == true,
		Unordered: e.Property(unorderedProperty) == true,
	}
}

// addSink empties the end of a route into the ledger. It is never killed, so it learns each commit's outcome.
func (sc *scenario) addSink(m *machine, spec wire.OpenConsumer, describe func(*message.Envelope) ledger.Arrival) *consumer {
	w, c := sc.world, newClient(m)
	sc.sinks = append(sc.sinks, c)
	return c.consume(spec, pick[uint64](w, 0, 3, 300), func(d *delivery, finished func()) {
		d.commit(nil, func(_ []byte, err error) {
			if err == nil {
				arrival := describe(d.envelope)
				arrival.Unordered = arrival.Unordered || d.mayBeOvertaken()
				w.ledger.Arrive(arrival)
			}
			w.after(w.upTo(sc.sinkPause), finished)
		})
	})
}

// mayBeOvertaken reports whether a message has been on its way to the DMQ, and holds up no other. It
// comes back if the DMQ fills, or the broker restarts with a higher limit.
func (d *delivery) mayBeOvertaken() bool {
	return d.event.Charged >= deliveryLimit && !d.event.Serial && d.envelope.Property(message.GroupProperty) == nil
}

func endOf(route string, inOrder bool) func(*message.Envelope) ledger.Arrival {
	return func(e *message.Envelope) ledger.Arrival {
		a := arrivalOf(e, route)
		a.Unordered = a.Unordered || !inOrder
		return a
	}
}

// deadArrival also checks the record of the death.
func (sc *scenario) deadArrival(e *message.Envelope) ledger.Arrival {
	death, route := e.Death, e.Property(routeProperty).(string)
	if route == news {
		route = death.Subscription
	}
	if death.ClientID == core.OutboxClientID {
		route = remoteNews
	}
	if e.SentTo.Name == fan {
		route = e.Destination.Name
	}
	a := arrivalOf(e, route)
	a.Dead = true
	var plausible bool
	switch death.Cause {
	case message.Expired:
		plausible = e.TTL > 0
	case message.MaxDeliveries:
		plausible = death.Deliveries >= deliveryLimit && (route != batched || death.Detail != "") // a crash leaves a detail, and a snooze none
	case message.ByOperator:
		plausible = route == operated
	case message.Rejected:
		plausible = e.Property(failuresProperty) == int64(-1)
	case message.TransferExpired, message.OrderBroken:
		plausible = sc.lifetime > 0
	}
	if !plausible {
		sc.world.ledger.Complain("wrongly dead: %v, as %+v", a.Leg, *death)
	}
	return a
}

// reregisterOne is an operator who picks an entry of the DMQ.
func (sc *scenario) reregisterOne(operator *client) {
	w := sc.world
	operator.ask(&wire.Browse{Dead: new(wire.DeadFilter), NoBodies: true}, func(result []byte, err error) {
		page, _ := wire.DecodePage(result)
		if err != nil || len(page.Messages) == 0 {
			return
		}
		entry := pick(w, page.Messages...).Ref.EntryID()
		operator.ask(&wire.Reregister{Entry: entry, MessageID: newMessageID(w), Timestamp: operator.machine.wall()}, func(_ []byte, err error) {
			if err != nil && !errors.Is(err, fault.Full|fault.NoMessage|fault.InUse) {
				w.ledger.Complain("a re-registration was refused: %v", err)
			}
		})
	})
}
