package simulation

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"github.com/postbag/postbag/internal/fault"
	"github.com/postbag/postbag/internal/ledger"
	"github.com/postbag/postbag/internal/message"
	"github.com/postbag/postbag/internal/wire"
)

// The routes of what Go's handlers and producers can do. Each message for keyed is sent twice, from two
// connections, with one idempotency key. Reminders are delayed, and their sender tries to cancel some.
// A handler takes those of batched several at a time, and snoozes some.
const keyed, reminders, batched = "keyed", "reminders", "batched"

func (sc *scenario) addHandlerSinks() {
	a, b := sc.machines[0], sc.machines[1]
	sc.addSink(a, wire.OpenConsumer{Destination: queueNamed(keyed)}, ownDestination)
	sc.addSink(b, wire.OpenConsumer{Destination: queueNamed(reminders)}, ownDestination)
	sc.addBatchHandler(b)
}

// repeat calls a function, and again after each time that it has finished, for as long as the producers run.
func (sc *scenario) repeat(run func(ticket ledger.Ticket, finished func())) {
	w := sc.world
	ticket := ledger.Ticket{Lane: newMessageID(w)}
	var next func()
	next = func() {
		w.after(w.upTo(2*sc.pause), func() {
			if sc.producing {
				ticket.N++
				run(ticket, next)
			}
		})
	}
	next()
}

func (sc *scenario) newSender(m *machine) *client {
	c := newClient(m)
	sc.sinks = append(sc.sinks, c) // it may be cut off, and is never killed
	return c
}

func envelopeOf(m *machine, ticket ledger.Ticket, route string) *message.Envelope {
	e := newEnvelope(m, queueNamed(route))
	e.Properties = message.EncodeMap(map[string]any{laneProperty: ticket.Lane, numberProperty: int64(ticket.N), routeProperty: route})
	return e
}

func (sc *scenario) addKeyedProducer(m *machine) {
	w, first, second := sc.world, sc.newSender(m), sc.newSender(m)
	sc.repeat(func(ticket ledger.Ticket, finished func()) {
		w.ledger.Announce(ledger.Leg{Ticket: ticket, Route: keyed})
		var storedAs string
		send := func(c *client, then func()) {
			e := envelopeOf(m, ticket, keyed)
			e.IdempotencyKey = fmt.Sprint(ticket)
			c.ask(sends(e.Encode()), func(result []byte, err error) {
				outcome := wire.Duplicate{MessageID: e.ID}
				_ = json.Unmarshal(result, &outcome) // the first has no result
				if err == nil {
					w.ledger.Conclude(ticket, ledger.Confirmed)
					storedAs = cmp.Or(storedAs, outcome.MessageID)
				}
				if err == nil && outcome.MessageID != storedAs {
					w.ledger.Complain("one key has the IDs %s and %s", storedAs, outcome.MessageID)
				}
				then()
			})
		}
		send(first, func() {})
		w.after(w.upTo(100*time.Millisecond), func() { send(second, finished) })
	})
}

// addCanceller enters a cancelled message in the ledger as one that has arrived, so that its delivery would double it.
func (sc *scenario) addCanceller(m *machine) {
	w, c := sc.world, sc.newSender(m)
	sc.repeat(func(ticket ledger.Ticket, finished func()) {
		e := envelopeOf(m, ticket, reminders)
		e.Delay = w.upTo(100 * time.Millisecond)
		w.ledger.Announce(ledger.Leg{Ticket: ticket, Route: reminders})
		cancelled := func(_ []byte, err error) {
			if err == nil {
				w.ledger.Arrive(ownDestination(e))
			}
			finished()
		}
		c.ask(sends(e.Encode()), func(_ []byte, err error) {
			if err != nil {
				finished()
				return
			}
			w.ledger.Conclude(ticket, ledger.Confirmed)
			sc.cancel(c, &wire.Cancel{Destination: e.Destination, MessageID: e.ID, Number: pick(w, 0, uint64(ticket.N))}, cancelled)
		})
	})
}

func (sc *scenario) cancel(c *client, command *wire.Cancel, done func([]byte, error)) {
	w, numbers := sc.world, []uint64{command.Number}
	c.ask(command, func(_ []byte, err error) {
		if err != nil || command.Number == 0 {
			done(nil, err)
			return
		}
		holder := c.socket
		committed := func(_ []byte, err error) {
			if errors.Is(err, fault.RolledBack) && c.socket == holder {
				w.ledger.Complain("a cancel let %s go, though its connection held", command.MessageID)
			}
			done(nil, err)
		}
		w.after(w.upTo(100*time.Millisecond), func() {
			if w.oneIn(5) {
				c.cut()
			}
			if w.oneIn(3) {
				c.ask(&wire.RollBackCancels{Numbers: numbers}, func([]byte, error) { done(nil, errTakenBack) })
			} else {
				c.ask(&wire.Commit{Cancels: numbers}, committed)
			}
		})
	})
}

var errTakenBack = errors.New("rolled back")

// addBatchHandler snoozes a message more often than the delivery limit would allow it to fail, and commits the rest of its batch.
func (sc *scenario) addBatchHandler(m *machine) {
	w, c := sc.world, sc.newSender(m)
	var batch []*delivery
	c.consume(wire.OpenConsumer{Destination: queueNamed(batched)}, 5, func(d *delivery, finished func()) {
		batch = append(batch, d)
		if len(batch) == 1 {
			w.after(w.upTo(30*time.Millisecond), func() {
				sc.settleBatch(c, batch)
				batch = nil
			})
		}
		w.after(0, finished)
	})
}

func (sc *scenario) settleBatch(c *client, batch []*delivery) {
	w, commit := sc.world, new(wire.Commit)
	var handled []*delivery
	for _, d := range batch {
		if arrivalOf(d.envelope, batched).N%3 == 0 && d.event.Count <= 2*deliveryLimit {
			d.fail(wire.Fail{Uncharged: true, Delay: w.upTo(10 * time.Millisecond)})
		} else {
			commit.Acks = append(commit.Acks, d.event.DeliveryID)
			handled = append(handled, d)
		}
	}
	c.ask(commit, func(_ []byte, err error) {
		for _, d := range handled {
			if err == nil {
				w.ledger.Arrive(ownDestination(d.envelope))
			} else {
				d.fail(wire.Fail{Uncharged: true})
			}
		}
	})
}
