package transfer

import (
	"fmt"
	"iter"
	"slices"
	"strings"

	"github.com/tidwall/btree"

	"github.com/postbag/postbag/internal/fault"
	"github.com/postbag/postbag/internal/wire"
)

// Receiver is the broker as a Sequencer sees it. The messages are those of the
// batch in hand, by position.
type Receiver[M any] interface {
	// Admit returns why a message can never be accepted, or why not now. With
	// hold, it would have to be held.
	Admit(index int, hold bool) (never, notNow error)
	// Deliver puts an admitted message in its queue.
	Deliver(index int)
	// Hold stores it out of sight, until a deadline by the local clock, or 0.
	Hold(index int, deadline int64) M
	// Broken says that a held message will not reach its queue.
	Broken(held M, reason string)
}

// Sequencer is the receiving end of one channel. M is its driver's handle on a
// held message. After each change, Memory must be stored with whatever the
// change did to messages.
type Sequencer[M any] struct {
	Memory
	// held belongs to the current group.
	held btree.Map[uint64, M]
	// deferred is the number that was last told to wait. Later ones are ignored,
	// rather than held behind a gap of our own making.
	deferred uint64
	// asker is the group that was last told to wait.
	asker Group
}

// Restore adds a message that an earlier instance held.
func (s *Sequencer[M]) Restore(number uint64, m M) { s.held.Set(number, m) }

// Receive decides a batch. The sender's clock is behind now by skew.
func (s *Sequencer[M]) Receive(b *Batch, now, skew int64, to Receiver[M]) *Report {
	report := &Report{Channel: b.Channel, Group: b.Group, Floor: b.Floor}
	r := s.recordFor(b)
	report.Newest = s.current().Number
	if r == nil {
		s.asker, report.Wait = b.Group, "messages of the last group are still held"
		return report
	}
	r.raiseFloor(b.Floor)
	for i, p := range b.Messages {
		verdict, reason := r.verdict(p.Number)
		if verdict == Undecided {
			verdict, reason = s.decide(r, i, p, now, skew, to)
		}
		if verdict != Undecided {
			report.rule(p.Number, verdict, reason)
		} else if reason != "" {
			s.deferred, s.asker, report.Wait = p.Number, b.Group, reason
		}
	}
	return report
}

// recordFor returns nil for a new group that must wait for the last.
func (s *Sequencer[M]) recordFor(b *Batch) *record {
	current := s.current()
	if b.Group.Number <= current.Number {
		return s.recall(b.Group)
	}
	// The sender has finished with that group, so its gaps will never be filled.
	current.raiseFloor(Finished)
	if s.held.Len() > 0 {
		return nil
	}
	current.closed, s.deferred = true, 0
	return s.open(b.Group, b.InOrder)
}

// decide rules on a new number of the current group. Undecided comes with a
// reason if the sender is to wait.
func (s *Sequencer[M]) decide(r *record, i int, p Message, now, skew int64, to Receiver[M]) (Verdict, string) {
	if p.Number-r.next >= MaxInDoubt || (s.isDeferring() && p.Number > s.deferred) {
		return Undecided, ""
	}
	deadline := localTime(p.Deadline, skew)
	if deadline != 0 && deadline <= now {
		return s.fail(r, p.Number, Late, "its communication lifetime ended while it was on its way, or waited for the queue", to)
	}
	_, _, overtakes := s.NextDue()
	hold := r.inOrder && (p.Number > r.next || overtakes)
	switch never, notNow := to.Admit(i, hold); {
	case never != nil:
		return s.fail(r, p.Number, Unacceptable, cutReason(never), to)
	case notNow != nil:
		return Undecided, cutReason(notNow)
	case hold:
		s.held.Set(p.Number, to.Hold(i, deadline))
	default:
		to.Deliver(i)
	}
	r.taken.Add(p.Number)
	r.pass(r.next)
	return Taken, ""
}

func (s *Sequencer[M]) isDeferring() bool {
	verdict, _ := s.current().verdict(s.deferred)
	return s.deferred != 0 && verdict == Undecided
}

func cutReason(err error) string {
	text := err.Error()
	return strings.ToValidUTF8(text[:min(len(text), maxReason)], "")
}

func (s *Sequencer[M]) fail(r *record, number uint64, verdict Verdict, reason string, to Receiver[M]) (Verdict, string) {
	r.failure = Ruling{number, 1, verdict, reason}
	s.closeFrom(r.next, fmt.Sprintf("message %v failed: %s", wire.Position{Group: r.Number, Number: number}, reason), to.Broken)
	return verdict, reason
}

// Close ends the current group, and passes on all that it holds.
func (s *Sequencer[M]) Close(reason string, broken func(held M, reason string)) {
	s.closeFrom(0, reason, broken)
}

// Orphan ends a channel whose sender is gone, and passes on what is held behind a gap.
func (s *Sequencer[M]) Orphan(broken func(held M, reason string)) {
	s.closeFrom(s.current().next, "its predecessor will never arrive, because the sender's queue or store is gone", broken)
}

// closeFrom spares the held messages below a number. Those below the first that
// is missing are in order, and only wait for their queue.
func (s *Sequencer[M]) closeFrom(first uint64, reason string, broken func(held M, reason string)) {
	s.current().closed = true
	var behind []M
	for number, m, ok := s.held.Max(); ok && number >= first; number, m, ok = s.held.Max() {
		s.held.Delete(number)
		behind = append(behind, m)
	}
	for _, m := range slices.Backward(behind) {
		broken(m, reason)
	}
}

// NextDue returns the first held message, if nothing before it is missing.
func (s *Sequencer[M]) NextDue() (number uint64, m M, ok bool) {
	number, m, ok = s.held.Min()
	return number, m, ok && number < s.current().next
}

// Release says that a held message has left.
func (s *Sequencer[M]) Release(number uint64) { s.held.Delete(number) }

// Holding returns the number of held messages.
func (s *Sequencer[M]) Holding() int { return s.held.Len() }

// Held yields them in order. The sequencer must not change meanwhile.
func (s *Sequencer[M]) Held() iter.Seq2[uint64, M] { return s.held.Scan }

// Ready returns the report that calls for whatever has no verdict yet.
func (s *Sequencer[M]) Ready(channel uint64) *Report {
	r := &Report{Channel: channel, Group: s.current().Group, Newest: s.current().Number, Ready: true}
	if s.asker.Number > r.Group.Number {
		r.Group = s.asker
	}
	return r
}

// Position returns the first number that is missing, and whether the group
// still takes any.
func (s *Sequencer[M]) Position() (at wire.Position, open bool) {
	r := s.current()
	at = wire.Position{Group: r.Number, Number: r.next}
	if r.next == Finished {
		at.Number = r.taken.Last() + 1
	}
	return at, !r.closed && r.next < Finished
}

// InOrder reports the current group's quality of service.
func (s *Sequencer[M]) InOrder() bool { return s.current().inOrder }

// Idle reports whether nothing is held, and the sender has heard every verdict.
func (s *Sequencer[M]) Idle() bool {
	r := s.current()
	return s.held.Len() == 0 && r.floor > max(r.taken.Last(), r.failure.First)
}

// Skip gives up the first missing number or, with through, all up to the given one.
func (s *Sequencer[M]) Skip(at wire.Position, through bool) error {
	r := s.current()
	first, open := s.Position()
	var problem string
	switch {
	case at.Group != r.Number:
		problem = fmt.Sprintf("the current group is %d", r.Number)
	case !open:
		problem = "the group is closed"
	case at.Number < r.next || (!through && r.taken.Has(at.Number)):
		problem = "it has arrived, or was skipped already"
	case at.Number > max(r.taken.Last(), s.deferred):
		problem = "no later message has arrived, so it may not have been sent yet"
	case at.Number > r.next && !through:
		problem = fmt.Sprintf("%v is missing before it", first)
	}
	if problem == "" {
		r.pass(at.Number + 1)
		return nil
	}
	return fault.New(fault.IllegalState, "%v cannot be skipped: %s", at, problem)
}
