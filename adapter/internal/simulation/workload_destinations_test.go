package simulation

import (
	"fmt"

	"github.com/postbag/postbag/adapter/internal/routing"
	"github.com/postbag/postbag/internal/ledger"
	"github.com/postbag/postbag/internal/message"
	"github.com/postbag/postbag/internal/wire"
)

// The routes of ActiveMQ's features. A send to fan is forwarded to two queues, whose consumers have a pattern and move between
// brokers, and to a virtual topic, which has a queue at c and a pattern's subscription at b. The queue solo has exclusive
// consumers. Messages for timed are scheduled, and may wait for room there.
const (
	fan, wildX, wildY = "fan", "wild.x", "wild.y"
	virtualTopic      = "VirtualTopic.v"
	virtualQueue      = "Consumer.A.VirtualTopic.v"
	solo              = "solo"
	timed             = "timed"
)

var (
	networked = []string{jobs, news, "wild.>", virtualTopic, virtualQueue}
	fanRule   = routing.Rule{Match: fan, Forward: []routing.Forward{{To: queueNamed(wildX)}, {To: topicNamed(virtualTopic)}, {To: queueNamed(wildY)}}}
)

func topicNamed(name string) message.Destination { return message.Destination{Topic: true, Name: name} }

// routesOf returns where a message must arrive.
func routesOf(e *message.Envelope) []string {
	switch route := e.Destination.Name; {
	case route == news:
		return []string{localNews, remoteNews}
	case route == fan:
		return []string{wildX, wildY, virtualTopic, virtualQueue}
	case e.Schedule != nil:
		return []string{timed + "1", timed + "2", timed + "3"}[:e.Schedule.Repeat+1]
	default:
		return []string{route}
	}
}

// ownDestination is the arrival of a copy, which names its own queue or topic.
func ownDestination(e *message.Envelope) ledger.Arrival { return endOf(e.Destination.Name, false)(e) }

func (sc *scenario) addDestinationSinks() {
	w, a, b := sc.world, sc.machines[0], sc.machines[1]
	sc.addMovingSink(wire.OpenConsumer{Destination: queueNamed("wild.>")})
	sc.addMovingSink(wire.OpenConsumer{Destination: queueNamed(wildY), Parts: []message.Destination{queueNamed("*.x")}, Exclusive: w.oneIn(2)})
	sc.addMovingSink(wire.OpenConsumer{Destination: queueNamed(virtualQueue), Exclusive: w.oneIn(2)})
	sc.addSink(b, wire.OpenConsumer{Destination: topicNamed("VirtualTopic.*"), Subscription: wire.Subscription{Name: "all", Durable: true, Shared: true}}, ownDestination)
	sent := map[ledger.Ticket]int{}
	sc.addSink(a, wire.OpenConsumer{Destination: queueNamed(timed)}, func(e *message.Envelope) ledger.Arrival {
		ticket := arrivalOf(e, timed).Ticket
		sent[ticket]++
		return endOf(fmt.Sprint(timed, sent[ticket]), false)(e)
	})
	newest := map[string]int{}
	sc.addExclusiveSink(a, newest)
	sc.addExclusiveSink(a, newest)
}

// addMovingSink adds one that a fault may move to another broker.
func (sc *scenario) addMovingSink(spec wire.OpenConsumer) {
	spec.Priority, spec.KeepsGroups = pick[int8](sc.world, 0, 0, 1), spec.Selector == "" && sc.world.oneIn(2)
	sc.movingSinks = append(sc.movingSinks, sc.addSink(pick(sc.world, sc.machines...), spec, ownDestination))
}

// addExclusiveSink checks the order as messages are handed over, since a commit's outcome may come late.
func (sc *scenario) addExclusiveSink(m *machine, newest map[string]int) {
	k := sc.addSink(m, wire.OpenConsumer{Destination: queueNamed(solo), Exclusive: true}, ownDestination)
	settle := k.handle
	k.handle = func(d *delivery, finished func()) {
		a := arrivalOf(d.envelope, solo)
		if !a.Unordered && !a.Revived && !sc.handled[d.envelope.ID] {
			if a.N < newest[a.Lane] {
				sc.world.ledger.Complain("exclusive consumers got %v after number %d", a.Leg, newest[a.Lane])
			}
			newest[a.Lane] = a.N
		}
		sc.handled[d.envelope.ID] = true
		settle(d, finished)
	}
}
