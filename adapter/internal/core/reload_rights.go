package core

import (
	"cmp"
	"slices"

	"github.com/postbag/postbag/adapter/internal/access"
	"github.com/postbag/postbag/adapter/internal/ordered"
	"github.com/postbag/postbag/internal/fault"
	"github.com/postbag/postbag/internal/wire"
)

// changedConn is a transport whose user a reload has changed.
type changedConn struct {
	conn *Conn
	// revoked says that the user is gone or has another password, and narrowed that it may have lost a right.
	revoked, narrowed bool
	// consumers are yet to be checked, once begun is set.
	consumers []*Consumer
	begun     bool
}

// refreshRights gives every transport its user's present rights, and returns those for which they differ.
func (t *clients) refreshRights(users *access.Change) (changed []changedConn) {
	for _, c := range t.open.Values() {
		before, after := c.rights, t.core.options.Users.Rights(c.user)
		switch {
		case users.Revokes(c.user):
			c.rights = &access.Rights{User: c.user}
			changed = append(changed, changedConn{conn: c, revoked: true})
		case !before.Includes(after) || !after.Includes(before):
			c.rights = after
			changed = append(changed, changedConn{conn: c, narrowed: !after.Includes(before)})
		}
	}
	if len(changed) > 0 {
		t.rightsVersion++
		t.core.wildcards.version++
	}
	return changed
}

// enforceRights ends a part of what a transport may no longer do. It reports whether it has finished.
func (r *reload) enforceRights(s *Step, changed *changedConn) bool {
	c := changed.conn
	switch {
	case c.closed:
	case changed.revoked:
		c.dismiss(s, access.ErrRevoked)
	case !changed.begun:
		changed.begun = true
		changed.consumers = ordered.Values(c.consumers)
		if changed.narrowed {
			c.endForbiddenRequests(s)
		}
	default:
		r.enforceRightsOf(s, changed.consumers[0], changed.narrowed)
		changed.consumers = changed.consumers[1:]
	}
	return c.closed || len(changed.consumers) == 0
}

// dismiss ends a transport, and charges none of its messages.
func (c *Conn) dismiss(s *Step, cause error) {
	c.emit(s, &wire.Warning{Err: *fault.Flatten(cause)})
	c.drop(s, cause, false)
}

func (c *Conn) endForbiddenRequests(s *Step) {
	if err := c.checkClientIDOwner(c.clientID); err != nil && !c.rights.Admin {
		c.dismiss(s, err) // it connected as an admin, and would keep the owner out
		return
	}
	// A handler that is at work may fail because its send is now denied, which is not its message's fault.
	for _, consumer := range c.consumers {
		consumer.unchargedThrough = consumer.sent
	}
	for _, k := range ordered.Values(c.cancels) {
		if to := k.command.Destination; c.authorizeSend(to) != nil || (k.ofOtherUser && !c.rights.MayAdminister(to)) {
			k.rollBack(s)
		}
	}
	c.core.parking.refuseForbidden(s, c)
}

// refuseForbidden spares a send that has no answer. It came while the user had the right, and its sender takes it for done.
func (p *parking) refuseForbidden(s *Step, c *Conn) {
	if c.connection.parked == nil {
		return
	}
	for _, w := range ordered.Values(c.connection.parked.byID) {
		if err := c.authorize(w.request); err != nil && !w.commit.Unanswered && w.isParked() {
			c.Reply(s, w.request, nil, err)
			p.remove(s, w)
		}
	}
	p.retrySoon()
}

// enforceRightsOf closes a consumer that names what it may not receive from. A pattern's only loses, or gains, destinations.
func (r *reload) enforceRightsOf(s *Step, c *Consumer, narrowed bool) {
	var denial error
	wasOpen := !c.closed
	if wasOpen {
		denial = c.followRights(s)
	}
	// A client that keeps its prefetch would go on to use messages that others had been given too.
	canGiveBack := !c.keepsPrefetch || !wasOpen || denial != nil
	holdsForbidden := narrowed && canGiveBack && slices.ContainsFunc(c.deliveries.Values(), func(d *delivery) bool { return denial != nil || d.isForbidden() })
	takeBack := func(s *Step) {
		for _, d := range c.deliveries.Values() {
			if d.isForbidden() {
				d.lose(s, false)
			}
		}
	}
	switch {
	case holdsForbidden && wasOpen:
		r.awaited++
		c.afterPrefetchReturns(s, func(s *Step) {
			if !c.conn.closed {
				takeBack(s)
			}
			r.countDown(s)
		})
	case holdsForbidden:
		takeBack(s)
	}
	if denial != nil {
		cause := fault.Error{Kind: fault.Security | fault.Closed, Text: denial.Error() + " any more, so its consumer was closed"}
		c.conn.emit(s, &wire.Warning{Err: cause, Closed: c.id})
		c.close(s)
	}
}

// followRights brings an open consumer's queues up to date, or returns why it must be closed.
func (c *Consumer) followRights(s *Step) error {
	conn := c.conn
	if err := conn.authorizeSources(c.sources); err != nil {
		return err
	}
	for _, a := range c.attachments.Values() {
		q := a.queue
		switch def := q.Def.Subscription; {
		case def != nil && def.hasPattern(): // its filter has the rights
			q.consumers.leavePool(a)
			q.consumers.joinPool(a)
			q.MarkDirty(s)
		case def != nil || conn.mayReceive(q.Def.destination()):
		case a.byPattern:
			a.detach(s)
		default:
			return conn.require(false, "receive from", q.Def.destination())
		}
	}
	for w := range c.wildcards {
		w.attachToRemotes(s)
	}
	return nil
}

// isForbidden reports whether the holder has lost the right to the message. Without the body, a pattern's topic is not known, and may be.
func (d *delivery) isForbidden() bool {
	conn, q := d.to.consumer.conn, d.to.queue
	switch def := q.Def.Subscription; {
	case def == nil:
		return !conn.mayReceive(q.Def.destination())
	case def.hasPattern():
		return d.item.Body == nil || !conn.mayConsume(q.Envelope(d.item).Destination)
	default:
		return !conn.mayConsumeAll(def.topics())
	}
}

// afterPrefetchReturns recalls a consumer's prefetch, and runs a function once the client has answered or has had its time.
// What the consumer holds then, application code has seen.
func (c *Consumer) afterPrefetchReturns(s *Step, run func(*Step)) {
	timeout := c.conn.core.env.NewTimer(c.runAfterRelease)
	timeout.Reset(recallTimeout)
	c.afterRelease = func(s *Step) {
		timeout.Stop()
		run(s)
	}
	c.recalledAt = cmp.Or(c.recalledAt, s.Uptime)
	c.conn.emit(s, &wire.Recall{Consumer: c.id})
	c.refile()
}

func (c *Consumer) runAfterRelease(s *Step) {
	if run := c.afterRelease; run != nil {
		c.afterRelease = nil
		run(s)
	}
}
