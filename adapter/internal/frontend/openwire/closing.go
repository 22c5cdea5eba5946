package openwire

import (
	"errors"
	"slices"
	"time"

	"github.com/postbag/postbag/internal/openwire"
)

const (
	// closeFollowsWithin is how soon after its rollback the closing of a session is expected to show.
	closeFollowsWithin = 250 * time.Millisecond
	// ackFollowsWithin is how long a commit of sends alone waits for an acknowledgement that it may have overtaken.
	ackFollowsWithin = 2 * time.Millisecond
	// rememberRollbacks bounds those of one connection.
	rememberRollbacks = 1024
	// unknownSession is that of a transaction without work. It may have received a message, and not yet said so.
	unknownSession = 0
)

var errClosing = errors.New("its session or its connection is being closed")

// closing finds the sessions that must commit nothing more. A thread that closes a session rolls it back under the thread that works
// in it, so that one could go on to commit half of its work, such as a send without the receive that caused it.
//
// One sign comes beforehand: a connection that closes, or is cleaned up, first removes its own consumer of advisories, if it has one.
// The other is the removal that follows the rollback. So a commit of sends alone, just after a rollback, waits to see whether that comes.
type closing struct {
	advisories openwire.ConsumerID
	// lastSession is the highest so far. Those above through are a pool's, which has cleaned the connection up and uses it again.
	lastSession, through int64
	// cleanedThrough is the value of through when the consumers of those sessions were last closed.
	cleanedThrough int64
	// rollbacks are the latest, oldest first.
	rollbacks []rollback
}

type rollback struct {
	session int64
	at      time.Time
	// closed says that the session was removed just after it.
	closed bool
}

func (s *closing) removed(id openwire.ConsumerID) {
	if id == s.advisories {
		s.through = s.lastSession
	}
}

func (s *closing) rolledBack(session int64) {
	if len(s.rollbacks) == rememberRollbacks {
		s.rollbacks = s.rollbacks[1:]
	}
	s.rollbacks = append(s.rollbacks, rollback{session: session, at: time.Now()})
}

// lastRollback returns nil if the session has had none lately.
func (s *closing) lastRollback(session int64) *rollback {
	const lately = 10 * closeFollowsWithin
	for len(s.rollbacks) > 0 && time.Since(s.rollbacks[0].at) > lately {
		s.rollbacks = s.rollbacks[1:]
	}
	for i, r := range slices.Backward(s.rollbacks) {
		if r.session == session {
			return &s.rollbacks[i]
		}
	}
	return nil
}

func (c *conn) noteSessionRemoved(session int64) {
	s := &c.closing
	if s.lastRollback(unknownSession) != nil && c.holdsDeliveries(session) {
		s.rolledBack(session)
	}
	if r := s.lastRollback(session); r != nil {
		r.closed = true
	}
}

func (c *conn) holdsDeliveries(session int64) bool {
	for k := range c.bySession[session] {
		if k.unsettled.Len() > 0 {
			return true
		}
	}
	return false
}

// commitUnlessClosing answers the commit once it is known whether the session is being closed.
func (c *conn) commitUnlessClosing(m *openwire.TransactionInfo) {
	commit := func() { c.respondUnlessLater(m.Header, c.commit(m.Header, m.Transaction)) }
	var firstDelay time.Duration
	if tx := c.transactions[m.Transaction]; tx != nil && tx.onlySends() && c.holdsDeliveries(tx.session) {
		firstDelay = ackFollowsWithin
	}
	c.after(firstDelay, func() { c.after(c.commitDelay(c.transactions[m.Transaction]), commit) })
}

// after runs a function on the connection's goroutine, and at once if there is no delay.
func (c *conn) after(delay time.Duration, run func()) {
	if delay == 0 {
		run()
	} else {
		time.AfterFunc(delay, func() { c.client.Post(run) })
	}
}

// covers reports whether a transaction has sent or received in a session that is being closed.
func (s *closing) covers(tx *transaction) bool {
	if r := s.lastRollback(tx.session); r != nil && r.closed && tx.onlySends() {
		return true
	}
	return s.isClosing(tx.session) || slices.ContainsFunc(tx.acks, func(d *dispatch) bool { return s.isClosing(d.consumer.id.Session) })
}

func (s *closing) isClosing(session int64) bool { return session > 0 && session <= s.through }

// commitDelay returns how long a transaction must wait before covers can tell.
func (c *conn) commitDelay(tx *transaction) time.Duration {
	if tx == nil || !tx.onlySends() || c.closing.covers(tx) {
		return 0
	}
	delay := c.delayAfterRollback(tx.session, tx)
	if other := c.delayAfterRollback(unknownSession, tx); other > delay && c.holdsDeliveries(tx.session) {
		return other
	}
	return delay
}

// delayAfterRollback also allows for a commit that has overtaken the rollback of the session's earlier transaction.
func (c *conn) delayAfterRollback(session int64, tx *transaction) time.Duration {
	for id, other := range c.transactions {
		if other != tx && !id.XA && other.workingSession() == session {
			return closeFollowsWithin
		}
	}
	if r := c.closing.lastRollback(session); r != nil {
		return max(closeFollowsWithin-time.Since(r.at), 0)
	}
	return 0
}

// openSession follows a cleanup, if there was one, which drops the client's consumers without a word. They would keep their prefetch for ever.
func (c *conn) openSession(number int64) {
	s := &c.closing
	s.lastSession = max(s.lastSession, number)
	if s.cleanedThrough < s.through {
		s.cleanedThrough = s.through
		c.closeConsumers(unknownLastSeen, func(id openwire.ConsumerID) bool { return s.isClosing(id.Session) })
	}
}
