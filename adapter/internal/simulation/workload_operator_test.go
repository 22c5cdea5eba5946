package simulation

import (
	"cmp"
	"encoding/json"
	"fmt"
	"time"

	"github.com/postbag/postbag/internal/ledger"
	"github.com/postbag/postbag/internal/message"
	"github.com/postbag/postbag/internal/wire"
)

// An operator deletes, moves, dead-letters and releases the messages of operated, while slow consumers take and fail them. The moved ones go to setAside.
const operated, setAside = "operated", "set.aside"

// operatedPrefix begins the IDs that the operator knows. A re-registered message has another.
const operatedPrefix = "ID:operated"

type operatorWorkload struct {
	*scenario
	machine *machine
	client  *client
	sent    map[string]*message.Envelope
	ids     []string
	// inHands counts the applications that are working on a message. moves is those that the operator was told of, less those that have arrived.
	inHands, moves map[string]int
}

func (sc *scenario) addOperator(m *machine) {
	o := &operatorWorkload{scenario: sc, machine: m, client: sc.newSender(m), sent: map[string]*message.Envelope{}, inHands: map[string]int{}, moves: map[string]int{}}
	o.addProducer()
	o.addHolder()
	o.addHolder()
	sc.addSink(m, wire.OpenConsumer{Destination: queueNamed(setAside)}, func(e *message.Envelope) ledger.Arrival {
		if o.sent[e.ID] != nil {
			o.moves[e.ID]--
		}
		return endOf(operated, false)(e)
	})
	sc.repeat(func(_ ledger.Ticket, finished func()) { o.act(finished) })
	sc.checks = append(sc.checks, o.checkMoves)
}

func (o *operatorWorkload) addProducer() {
	w, c := o.world, o.newSender(o.machine)
	o.repeat(func(ticket ledger.Ticket, finished func()) {
		var legs []ledger.Leg
		commit := new(wire.Commit)
		for i := range 3 {
			leg := ledger.Leg{Ticket: ledger.Ticket{Lane: ticket.Lane, N: 3*ticket.N + i}, Route: operated}
			e := envelopeOf(o.machine, leg.Ticket, operated)
			e.ID, e.Delay = fmt.Sprint(operatedPrefix, leg.N), pick(w, 0, 0, w.upTo(300*time.Millisecond))
			o.sent[e.ID], o.ids = e, append(o.ids, e.ID)
			legs, commit.Sends = append(legs, leg), append(commit.Sends, e.Encode())
		}
		w.ledger.Announce(legs...)
		c.ask(commit, func(_ []byte, err error) {
			if err == nil {
				w.ledger.Conclude(legs[0].Ticket, ledger.Confirmed)
			}
			finished()
		})
	})
}

func (o *operatorWorkload) addHolder() {
	w := o.world
	o.newSender(o.machine).consume(wire.OpenConsumer{Destination: queueNamed(operated)}, pick[uint64](w, 0, 3), func(d *delivery, finished func()) {
		o.inHands[d.envelope.ID]++
		w.after(w.upTo(80*time.Millisecond), func() {
			o.inHands[d.envelope.ID]--
			if w.oneIn(4) {
				d.fail(wire.Fail{Uncharged: true, Delay: w.upTo(300 * time.Millisecond), Detail: "on purpose"})
				finished()
				return
			}
			d.commit(nil, func(_ []byte, err error) {
				if err == nil {
					w.ledger.Arrive(endOf(operated, false)(d.envelope))
				}
				finished()
			})
		})
	})
}

func (o *operatorWorkload) act(finished func()) {
	w := o.world
	if w.oneIn(8) {
		o.closeOne(finished)
		return
	}
	command := &wire.ChangeMessages{
		Selection: wire.Selection{Source: wire.Source{Queue: operated}, Selector: "JMSMessageID LIKE '" + operatedPrefix + "%'"},
		Action:    pick(w, wire.ActionDelete, wire.ActionMove, wire.ActionDeadLetter, wire.ActionRelease),
		Limit:     pick(w, 0, 1, 2), Force: w.oneIn(3), Itemize: true,
	}
	command.State = pick(w, "", "", wire.StateInFlight, wire.StateRetrying)
	if len(o.ids) > 0 && w.oneIn(4) {
		command.IDs, command.Limit = []string{pick(w, o.ids[max(len(o.ids)-6, 0):]...)}, 0
	}
	if command.Action == wire.ActionMove {
		command.To = setAside
	}
	o.client.ask(command, func(result []byte, err error) {
		var changes wire.Changes
		if err := cmp.Or(err, json.Unmarshal(result, &changes)); err != nil {
			w.ledger.Complain("an operator's %s failed: %v", command.Action, err)
		}
		for _, outcome := range changes.Outcomes {
			o.note(command, outcome)
		}
		finished()
	})
}

// note enters a deleted message in the ledger as one that has arrived, so that a wrong count shows as a loss or a double.
func (o *operatorWorkload) note(command *wire.ChangeMessages, outcome wire.Outcome) {
	w := o.world
	switch {
	case outcome.Refusal != nil && command.Force && outcome.State != wire.StatePendingDead:
		w.ledger.Complain("force was refused: %v", outcome.Refusal)
	case outcome.Refusal != nil || command.Action == wire.ActionRelease:
	case o.inHands[outcome.ID] > 0 && !outcome.PossiblyProcessed:
		w.ledger.Complain("%s was taken from an application, and not marked", outcome.ID)
	case command.Action == wire.ActionDelete:
		w.ledger.Arrive(endOf(operated, false)(o.sent[outcome.ID]))
	case command.Action == wire.ActionMove:
		o.moves[outcome.ID]++
	}
}

func (o *operatorWorkload) closeOne(finished func()) {
	o.client.ask(new(wire.ListConnections), func(result []byte, _ error) {
		var page wire.ListPage[wire.ConnectionInfo]
		if json.Unmarshal(result, &page) != nil || len(page.Items) == 0 {
			o.world.ledger.Complain("the operator's own connection is not listed")
			return
		}
		o.client.ask(&wire.CloseConnection{ID: pick(o.world, page.Items...).ID}, func([]byte, error) { finished() })
	})
}

func (o *operatorWorkload) checkMoves() {
	for _, id := range o.ids {
		if o.moves[id] != 0 {
			o.world.ledger.Complain("the moves of %s were miscounted by %d", id, o.moves[id])
		}
	}
}
