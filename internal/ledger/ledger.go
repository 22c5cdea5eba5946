// Package ledger checks that no message is lost, doubled or out of order. The tortures and the simulation share it.
package ledger

import (
	"fmt"
	"maps"
	"slices"
	"sync"
)

// A Ticket names a message: its sender's lane, and its number there.
type Ticket struct {
	Lane string
	N    int
}

// A Leg is one place that a message must reach: a queue's message has one, and
// a topic's has one for each subscription.
type Leg struct {
	Ticket
	Route string
}

// Verdict is what a sender has learnt.
type Verdict int

// The verdicts.
const (
	InDoubt Verdict = iota
	Confirmed
	Refused
)

// attempt is one send or commit. Its legs arrive once each, or none does.
type attempt struct {
	legs    []Leg
	verdict Verdict
}

// Ledger is the checker. It accounts for every message, from what senders say
// and what is found at the end of each route.
type Ledger struct {
	mu       sync.Mutex
	attempts map[Ticket]*attempt
	arrivals map[Leg]int
	// newest is the last number that came in order, by lane and route.
	newest   map[Leg]int
	problems []string
	// So many deletions of perishable messages were logged, as a full disk allows.
	perishable map[Ticket]bool
	deletions  int
	// confirmations and dead show that the run did something.
	confirmations, dead, revived int
}

// New returns an empty Ledger, which is safe for concurrent use.
func New() *Ledger {
	return &Ledger{attempts: map[Ticket]*attempt{}, arrivals: map[Leg]int{}, newest: map[Leg]int{}, perishable: map[Ticket]bool{}}
}

// Announce records an attempt, under its first ticket, before it is made.
func (l *Ledger) Announce(legs ...Leg) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.attempts[legs[0].Ticket] = &attempt{legs: legs}
}

// Conclude records the outcome of the attempt that was announced under a ticket.
func (l *Ledger) Conclude(first Ticket, v Verdict) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.attempts[first].verdict = v
	if v == Confirmed {
		l.confirmations++
	}
}

// MayPerish marks a message that has a time to live.
func (l *Ledger) MayPerish(t Ticket) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.perishable[t] = true
}

// Arrival says how a message came to the end of its route. One that has been
// dead has no promised order.
type Arrival struct {
	Leg
	Dead, Revived, Unordered bool
}

// Arrive records a message at the end of its route.
func (l *Ledger) Arrive(a Arrival) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.arrivals[a.Leg]++
	switch lane := (Leg{Ticket{Lane: a.Lane}, a.Route}); {
	case a.Dead:
		l.dead++
	case a.Revived:
		l.revived++
	case a.Unordered:
	case a.N < l.newest[lane]:
		l.problems = append(l.problems, fmt.Sprintf("out of order: %v came after number %d", a.Leg, l.newest[lane]))
	default:
		l.newest[lane] = a.N
	}
}

// Complain records a problem that the caller has found.
func (l *Ledger) Complain(format string, args ...any) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.problems = append(l.problems, fmt.Sprintf(format, args...))
}

// Confirmed returns how many attempts were.
func (l *Ledger) Confirmed() int {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.confirmations
}

// Arrived returns how many legs have.
func (l *Ledger) Arrived() int {
	l.mu.Lock()
	defer l.mu.Unlock()
	return len(l.arrivals)
}

// Audit returns everything that is wrong, once nothing more can arrive.
func (l *Ledger) Audit() []string {
	l.mu.Lock()
	defer l.mu.Unlock()
	problems, unexplained := slices.Clone(l.problems), maps.Clone(l.arrivals)
	for _, a := range l.attempts {
		happened := slices.ContainsFunc(a.legs, func(g Leg) bool { return l.arrivals[g] > 0 })
		for _, g := range a.legs {
			delete(unexplained, g)
			switch count := l.arrivals[g]; {
			case count > 1:
				problems = append(problems, fmt.Sprintf("doubled: %v arrived %d times", g, count))
			case count == 1 && a.verdict == Refused:
				problems = append(problems, fmt.Sprintf("refused, yet stored: %v", g))
			case count == 0 && (happened || a.verdict == Confirmed) && l.perishable[g.Ticket] && l.deletions > 0:
				l.deletions--
			case count == 0 && a.verdict == Confirmed:
				problems = append(problems, fmt.Sprintf("lost: %v", g))
			case count == 0 && happened:
				problems = append(problems, fmt.Sprintf("torn: %v is missing from its transaction", g))
			}
		}
	}
	for g := range unexplained {
		problems = append(problems, fmt.Sprintf("never sent: %v", g))
	}
	slices.Sort(problems[len(l.problems):]) // the complaints stay first, since they explain the rest
	return problems
}

// ConfirmedSoFar returns which attempts are confirmed by now.
func (l *Ledger) ConfirmedSoFar() map[Ticket]bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	certain := map[Ticket]bool{}
	for first, a := range l.attempts {
		certain[first] = a.verdict == Confirmed
	}
	return certain
}

// doubtAllBut allows what was confirmed later to be gone, though not in part.
// DoubtAllBut takes the other confirmations back, as a restore from a backup does.
func (l *Ledger) DoubtAllBut(certain map[Ticket]bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for first, a := range l.attempts {
		if a.verdict == Confirmed && !certain[first] {
			a.verdict = InDoubt
		}
	}
}

// AllowDeletions says how many deletions of perishable messages were logged.
func (l *Ledger) AllowDeletions(count int) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.deletions = count
}

// Totals show that a run did something.
type Totals struct{ Attempts, Confirmed, Arrived, Dead, Revived int }

// Totals returns the counts so far.
func (l *Ledger) Totals() Totals {
	l.mu.Lock()
	defer l.mu.Unlock()
	return Totals{len(l.attempts), l.confirmations, len(l.arrivals), l.dead, l.revived}
}
