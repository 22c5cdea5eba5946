package core

import (
	"cmp"
	"errors"
	"slices"

	"github.com/postbag/postbag/adapter/internal/ordered"
	"github.com/postbag/postbag/internal/fault"
	"github.com/postbag/postbag/internal/wire"
)

// openBranch is the work of a branch that is not yet prepared.
type openBranch struct {
	messages []Message
	bytes    int64
	// sender is the last transport that has sent.
	sender *Conn
	// unended counts the begins that have had no end.
	unended int
	// failure is why it can only be rolled back.
	failure error
	// finisher has asked for the prepare or the commit, with the request finishing. That may wait for room.
	finisher  *Conn
	finishing uint64
}

// member is a transport's part in a branch.
type member struct {
	branch *branch
	conn   *Conn
	acks   []wire.DeliveryID
	// place is among the transport's open branches.
	place ordered.Link[*member]
}

func (b *branch) join(s *Step, c *Conn) *member {
	if at := slices.IndexFunc(b.members, func(m *member) bool { return m.conn == c }); at >= 0 {
		return b.members[at]
	}
	if c.branches.Len() >= maxOpenBranches {
		c.branches.First().branch.lose(s, errTooManyOpen)
	}
	m := &member{branch: b, conn: c}
	m.place.Value = m
	b.members = append(b.members, m)
	c.branches.PushBack(&m.place)
	return m
}

var (
	errTooManyOpen     = errors.New("too many later transactions of its connection were open")
	errConnectionEnded = errors.New("one of its connections ended before it was prepared")
	errBrokerEnded     = errors.New("the broker restarted before it was prepared")
	errEndedAlready    = errors.New("it was rolled back before its work had ended")
)

// beginBranch cannot fail, since the client does not wait for it. The end says what is wrong.
func (c *Conn) beginBranch(s *Step, xid wire.XID) {
	t := c.core.branches
	b := t.byXID[xid]
	if b == nil {
		b = t.add(xid, branchRecord{Owner: c.owner(), Since: s.Wall})
		b.open = new(openBranch)
		b.save(s)
	}
	if b.open != nil && c.mayUse(b) {
		b.open.unended++
		b.join(s, c)
	}
}

// endBranch leaves the faults of the work to the prepare. After a failed end, Java's client would not deliver its messages again.
func (c *Conn) endBranch(s *Step, r Request, end *wire.Branch) ([]byte, error) {
	b, err := c.findBranch(end.XID)
	switch {
	case errors.Is(err, errNoBranch):
		b = c.core.branches.add(end.XID, branchRecord{Owner: c.owner(), Since: s.Wall})
		b.markLost(s, errEndedAlready)
	case err != nil:
		return nil, err
	case b.State != "" || (b.open != nil && b.open.finisher != nil):
		return nil, fault.New(fault.IllegalState, "the transaction is prepared already, and takes no more work")
	}
	if b.open == nil {
		return []byte(wire.BranchRolledBack), nil
	}
	m := b.join(s, c)
	b.open.unended--
	b.open.failure = cmp.Or(b.open.failure, failureOf(end), c.authorizeCommit(r, new(wire.Commit)), b.addSends(s, c, r.messages))
	m.acks = append(m.acks, end.Acks...)
	return nil, nil
}

func failureOf(request *wire.Branch) error {
	if request.Failure == "" {
		return nil
	}
	return errors.New(request.Failure)
}

func (b *branch) addSends(s *Step, sender *Conn, messages []Message) error {
	t, open := b.table, b.open
	var bytes int64
	for i := range messages {
		messages[i].followClock(s)
		bytes += int64(messages[i].Envelope.Size())
	}
	switch limit := t.core.parking.maxBytes(); {
	case len(messages) == 0 || open.failure != nil:
		return nil
	case len(open.messages)+len(messages) > wire.MaxTransactionMessages || open.bytes+bytes > wire.MaxTransactionBytes:
		return wire.ErrTransactionTooLarge
	case t.openBytes > open.bytes && t.openBytes+bytes > limit:
		return fault.New(fault.Full, "transactions that are not yet prepared hold %d MiB already", limit>>20)
	}
	open.messages, open.sender = append(open.messages, messages...), sender
	open.bytes += bytes
	t.openBytes += bytes
	return nil
}

// finishOpen serves a branch that is open, lost or refused.
func (c *Conn) finishOpen(s *Step, r Request, b *branch, request *wire.Branch) ([]byte, error) {
	switch open := b.open; {
	case request.Step == wire.BranchRollBack || request.Step == wire.BranchForget:
		b.rollBackOpen(s)
		return nil, nil
	case request.Step == wire.BranchCommit:
		return nil, fault.New(fault.IllegalState, "the transaction is not prepared, so it can commit only in one phase")
	case open != nil && open.finisher != nil:
		return nil, fault.New(fault.IllegalState, "the transaction waits for room already")
	}
	r.branch, r.prepares = b, request.Step == wire.BranchPrepare
	result, err := c.prepareOrCommit(s, r, request)
	if !errors.Is(err, ErrLater) {
		c.Reply(s, r, result, err)
	}
	return nil, ErrLater
}

// prepareOrCommit is a commit like any other, but for where its work comes from and what becomes of its plan.
func (c *Conn) prepareOrCommit(s *Step, r Request, request *wire.Branch) ([]byte, error) {
	b, open := r.branch, r.branch.open
	if open == nil {
		return nil, b.loss
	}
	if err := cmp.Or(open.failure, failureOf(request)); err != nil {
		return nil, err
	}
	if open.unended != 0 {
		return nil, errors.New("a connection that has joined it has not ended its work")
	}
	commit := new(wire.Commit)
	for _, m := range b.members {
		commit.Acks = append(commit.Acks, m.acks...)
	}
	commit.HoldsReceives = len(commit.Acks) > 0
	r.messages = open.messages
	if len(commit.Acks) > wire.MaxTransactionMessages {
		return nil, wire.ErrTransactionTooLarge
	}
	if len(commit.Acks)+len(r.messages) == 0 && r.prepares {
		b.endCommitted(s)
		return []byte(wire.BranchReadOnly), nil
	}
	if err := c.authorize(r); err != nil {
		return nil, err
	}
	b.join(s, c)
	open.finisher, open.finishing = c, r.request.ID
	return c.commitOrPark(s, r, commit)
}

// acknowledged returns the deliveries of all its transports.
func (b *branch) acknowledged() (all []*delivery, err error) {
	for _, m := range b.members {
		deliveries, err := m.conn.acknowledged(m.acks)
		if err != nil {
			return nil, err
		}
		all = append(all, deliveries...)
	}
	return all, nil
}

// endCommitted follows a commit in one phase.
func (b *branch) endCommitted(s *Step) {
	b.close()
	b.tellMembers(s, true)
	b.remove(s)
}

// close ends the time in which it is open.
func (b *branch) close() {
	b.table.openBytes -= b.open.bytes
	b.open = nil
	for _, m := range b.members {
		m.place.Remove()
		m.acks = nil
	}
}

func (b *branch) tellMembers(s *Step, committed bool) {
	for _, m := range b.members {
		if !m.conn.closed {
			m.conn.emit(s, &wire.BranchEnded{XID: b.xid, Committed: committed})
		}
	}
	b.members = nil
}

// discardWork leaves the received messages with their consumers.
func (b *branch) discardWork(s *Step) {
	open := b.open
	if open == nil {
		return
	}
	b.close()
	b.tellMembers(s, false)
	if c := open.finisher; c != nil {
		c.refuseParked(s, open.finishing)
	}
}

// rollBackOpen also ends a branch that is lost or refused.
func (b *branch) rollBackOpen(s *Step) {
	b.discardWork(s)
	b.remove(s)
}

// refused follows the failure of its prepare, or of its commit in one phase. It returns what the manager is told.
// The branch is remembered, because a failover client that misses the answer replays a part of the work, and asks again.
func (b *branch) refused(s *Step, cause error) error {
	if b.open != nil {
		b.open.finisher = nil
		b.discardWork(s)
		b.remember(s, &b.table.refused, cause)
	}
	if errors.Is(cause, fault.RolledBack) {
		return cause
	}
	return fault.New(fault.RolledBack, "%w", cause)
}

// lose rolls an open branch back behind its manager's back.
func (b *branch) lose(s *Step, cause error) {
	b.discardWork(s)
	b.markLost(s, cause)
}

func (b *branch) markLost(s *Step, cause error) { b.remember(s, &b.table.lost, cause) }

// remember has every later prepare or commit of the branch fail.
func (b *branch) remember(s *Step, among *ordered.List[*branch], cause error) {
	b.loss = cause
	among.PushBack(&b.place)
	if among.Len() > maxLostBranches {
		among.First().remove(s)
	}
}

func (t *branches) forgetLost(s *Step) {
	for _, list := range []*ordered.List[*branch]{&t.lost, &t.refused} {
		for list.Len() > 0 && s.Wall-list.First().Since > int64(rememberLostFor) {
			list.First().remove(s)
		}
	}
}

// loseBranches follows the end of a transport.
func (c *Conn) loseBranches(s *Step) {
	for c.branches.Len() > 0 {
		c.branches.First().branch.lose(s, errConnectionEnded)
	}
}

// dropReplay follows a request that has taken effect before. If that was a prepare, the client has replayed the branch's work too.
func (c *Conn) dropReplay(s *Step, r Request) {
	if request, isBranch := r.request.Command.(*wire.Branch); isBranch {
		if b, err := c.findBranch(request.XID); err == nil && b.State == "" {
			b.rollBackOpen(s)
		}
	}
}
