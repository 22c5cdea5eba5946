package core

import (
	"slices"
	"time"

	"github.com/postbag/postbag/internal/fault"
	"github.com/postbag/postbag/internal/wire"
)

var settleActions = map[wire.BranchState]string{wire.BranchCommitted: "commit", wire.BranchRolledBack: "rollback", "": "forget"}

func (c *Core) registerBranchCommands() {
	Register(c, Command[*wire.Branch]{
		Authorize: func(conn *Conn, r Request, _ *wire.Branch) error {
			if r.branch == nil { // the denial of an end is left to the prepare
				return nil
			}
			return conn.authorizeCommit(r, new(wire.Commit))
		},
		Handle: (*Conn).branch,
	})
	Register(c, Command[*wire.ListBranches]{Authorize: anybody[*wire.ListBranches], Handle: (*Conn).listBranches})
	Register(c, Command[*wire.SettleBranch]{
		Audit: func(settle *wire.SettleBranch) (string, []any) {
			return "transaction " + settleActions[settle.Outcome], []any{"xid", Cut(string(settle.XID))}
		},
		Handle: NoResult((*Conn).settleBranch),
	})
}

func (c *Conn) listBranches(s *Step, _ Request, request *wire.ListBranches) ([]byte, error) {
	const pageLength = 200
	page := wire.BranchPage{Branches: []wire.BranchInfo{}}
	c.core.branches.listed.Ascend(request.After+"\x00", func(xid wire.XID, b *branch) bool {
		if c.rights.SeesAll() || b.Owner == c.owner() {
			page.Branches = append(page.Branches, wire.BranchInfo{
				XID: xid, State: b.State, Owner: b.Owner, ClientID: b.ClientID, Prepared: b.Since, Age: b.age(s),
				Sends: b.Sends, Receives: b.Receives, To: b.To, From: b.From,
			})
		}
		if len(page.Branches) == pageLength {
			page.Next = xid
		}
		return page.Next == ""
	})
	return wire.Result(page), nil
}

func (b *branch) age(s *Step) time.Duration { return time.Duration(max(s.Wall-b.Since, 0)) }

// settleBranch keeps the outcome, so that the manager hears of it.
func (c *Conn) settleBranch(s *Step, r Request, request *wire.SettleBranch) error {
	b, _ := c.core.branches.listed.Get(request.XID)
	record := func(s *Step) {
		b.State = request.Outcome
		b.save(s)
	}
	switch {
	case settleActions[request.Outcome] == "":
		return fault.New(fault.InvalidArgument, "%.64q is no outcome", request.Outcome)
	case b == nil:
		return fault.New(fault.NoMessage, "no such transaction is prepared: see postbag transaction list")
	case request.Outcome == "" && !b.isSettledByOperator():
		return fault.New(fault.IllegalState, "it is still prepared: commit it or roll it back first")
	case request.Outcome == "":
		b.remove(s)
	case b.isSettledByOperator():
		return fault.New(fault.IllegalState, "an operator has settled it already, as %s", b.State)
	case request.Outcome == wire.BranchRolledBack:
		c.closeReceivers(s, b.receivers())
		b.rollBackPrepared(s, false)
		record(s)
	default:
		receivers := b.receivers()
		c.commitPrepared(s, r, b, func(s *Step) {
			c.closeReceivers(s, receivers)
			record(s)
		})
		return ErrLater
	}
	c.Applied(s, r)
	return nil
}

// receivers returns the transports whose open consumers were given its messages.
func (b *branch) receivers() (found []*Conn) {
	for _, r := range b.receives {
		if d := r.delivery; d != nil && !d.to.consumer.closed && !slices.Contains(found, d.to.consumer.conn) {
			found = append(found, d.to.consumer.conn)
		}
	}
	return found
}

// closeReceivers is needed because a Java consumer that is not told the outcome by its
// manager keeps the messages as delivered, and its next transaction acknowledges them.
func (c *Conn) closeReceivers(s *Step, receivers []*Conn) {
	for _, receiver := range receivers {
		if !receiver.closed {
			c.closeHolder(s, receiver)
		}
	}
}

// PreparedBranches returns how many there are, and for how long the oldest has been prepared.
func (c *Core) PreparedBranches(s *Step) (count int, oldest time.Duration) {
	prepared := &c.branches.prepared
	if prepared.Len() == 0 {
		return 0, 0
	}
	return prepared.Len(), prepared.First().age(s)
}
