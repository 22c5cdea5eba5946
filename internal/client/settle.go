package client

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/postbag/postbag/internal/fault"
	"github.com/postbag/postbag/internal/message"
	"github.com/postbag/postbag/internal/wire"
)

// Verdict is what is said of messages that go back to their queue.
type Verdict struct {
	Delay  time.Duration
	Reject bool
	Detail string
	// Uncharged says that the fault was not the messages'.
	Uncharged bool
	// delayChosen says that the handler has named the Delay, and snoozed that it has not failed.
	delayChosen, snoozed bool
	// shortage is in the listener's error, and awaits is the room that the messages wait for.
	shortage *shortage
	awaits   *wire.Room
}

var errTakenBack = fault.New(fault.RolledBack,
	"the connection was interrupted, so the broker took the received messages back and will deliver them again")

func (s *Session) takeHeld() []*Delivery {
	held := s.held
	s.held = nil
	return held
}

// hold adds a message to the session's hands. One that comes again after an
// interruption replaces its stale self, unless a transaction has worked on that.
func (s *Session) hold(d *Delivery) {
	if len(s.held) == 0 {
		s.shortage = nil
	}
	if d.Count > 1 && s.mode == ClientAcknowledge {
		// The stale ones are at the front, and come again in their order.
		for i := 0; i < len(s.held) && s.held[i].transport != d.transport; i++ {
			if s.held[i].Ref == d.Ref {
				copy(s.held[1:], s.held[:i])
				s.held = s.held[1:]
				break
			}
		}
	}
	s.held = append(s.held, d)
}

// unhold removes one message from those that the session holds, if it is still there.
func (s *Session) unhold(d *Delivery) bool {
	for i, held := range slices.Backward(s.held) {
		if held == d {
			s.held = slices.Delete(s.held, i, i+1)
			return true
		}
	}
	return false
}

// Acknowledge settles what a ClientAcknowledge session has delivered. The
// other modes ignore it, as the specification says.
func (s *Session) Acknowledge(ctx context.Context) error {
	if err := s.enter(ctx); err != nil {
		return err
	}
	defer s.exit()
	if s.mode != ClientAcknowledge {
		return nil
	}
	return s.commit(ctx)
}

// Commit makes the transaction's sends and receives final, or none of them.
func (s *Session) Commit(ctx context.Context) error {
	if err := s.enterTransaction(ctx); err != nil {
		return err
	}
	defer s.exit()
	discards := s.discards
	s.awaitCallbacks(ctx)
	if s.discards != discards {
		return fault.New(fault.RolledBack, "the session was rolled back or closed while the commit waited for callbacks")
	}
	return s.commit(ctx)
}

// Rollback drops the transaction's sends, and redelivers its receives.
func (s *Session) Rollback(ctx context.Context) error {
	if err := s.enterTransaction(ctx); err != nil {
		return err
	}
	defer s.exit()
	s.awaitCallbacks(ctx)
	s.discard()
	s.redeliver(ctx)
	return nil
}

func (s *Session) enterTransaction(ctx context.Context) error {
	err := s.enter(ctx)
	switch {
	case err != nil:
		return err
	case s.mode != Transacted:
		err = fault.New(fault.IllegalState, "the session is not transacted")
	case s.async.insideCallback():
		err = fault.New(fault.IllegalState, "a send's callback cannot end its session's transaction")
	default:
		return nil
	}
	s.exit()
	return err
}

// Recover redelivers what has not been acknowledged.
func (s *Session) Recover(ctx context.Context) error {
	if err := s.enter(ctx); err != nil {
		return err
	}
	defer s.exit()
	if s.mode == Transacted {
		return fault.New(fault.IllegalState, "the session is transacted: use Rollback")
	}
	s.redeliver(ctx)
	return nil
}

// redeliver cannot fail: a broker that does not hear of it takes the messages
// back when the transport ends.
func (s *Session) redeliver(ctx context.Context) {
	if len(s.held) > 0 {
		s.releasePrefetch()
		s.giveBack(s.takeHeld(), s.applyShortage(Verdict{}))
		_ = s.conn.await(ctx, s.conn.ping())
	}
}

// commit settles what is held and stores what is pending. Whatever the
// outcome, the session starts afresh.
func (s *Session) commit(ctx context.Context) error {
	held := s.takeHeld()
	err := s.tryCommit(ctx, held)
	if err != nil && len(held) > 0 {
		s.releasePrefetch()
		s.giveBack(held, s.refusal(err))
	}
	return err
}

// refusal is the verdict on the messages of a failed commit. A listener would
// have them again at once, and use up their deliveries, if they did not wait.
func (s *Session) refusal(err error) Verdict {
	if errors.Is(err, errTakenBack) {
		return Verdict{Uncharged: true}
	}
	v := Verdict{Detail: err.Error()}
	if s.running != nil {
		v.Delay = s.running.delays.charged
	}
	s.shortage, _ = errors.AsType[*shortage](err)
	return s.applyShortage(v)
}

// tryCommit leaves it to the caller to give the messages back after a failure.
func (s *Session) tryCommit(ctx context.Context, held []*Delivery) (err error) {
	tx := s.pending
	s.pending = transaction{}
	if len(held)+len(tx.sends)+len(tx.cancels) == 0 {
		return nil
	}
	commit := &wire.Commit{Sends: tx.sends, Acks: make([]wire.DeliveryID, len(held)), Replies: tx.replies, NoWait: tx.noWait}
	if len(tx.cancels) > 0 {
		commit.Cancels = tx.cancelNumbers()
		tx.durable = true
		tx.needs = cancels // a failover may have led to an older broker since
		defer func() {
			if err != nil && !tx.keepsCancels {
				s.conn.rollBackCancels(commit.Cancels)
			}
		}()
	}
	for i, d := range held {
		if d.transport != s.conn.transport {
			return s.conn.takenBack()
		}
		commit.Acks[i] = d.id
		tx.durable = tx.durable || !d.NonPersistent
	}
	err = s.perform(ctx, &call{command: commit, transient: !tx.durable, needs: tx.needs})
	if err == nil || errors.Is(err, fault.OutcomeUnknown) || errors.Is(err, fault.RolledBack) {
		return err
	}
	clear(s.checked)
	return fault.New(fault.RolledBack, "%w", err)
}

func (c *Conn) takenBack() error {
	if c.transport == nil {
		return c.unavailable(errTakenBack)
	}
	return errTakenBack
}

// giveBack returns messages that application code saw. It has no effect on
// those that a commit in doubt has settled after all.
func (s *Session) giveBack(deliveries []*Delivery, v Verdict) {
	fail := &wire.Fail{Delay: v.Delay, Reject: v.Reject, Uncharged: v.Uncharged, Awaits: v.awaits, Detail: message.CutDetail(v.Detail)}
	for _, d := range deliveries {
		if d.transport != s.conn.transport {
			continue
		}
		// The rest of its group must not overtake it from the buffer.
		if d.grouped() {
			d.consumer.release()
		}
		fail.Deliveries = append(fail.Deliveries, d.id)
	}
	if len(fail.Deliveries) > 0 {
		s.conn.tell(fail)
	}
}
