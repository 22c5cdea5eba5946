package openwire

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"

	"github.com/postbag/postbag/internal/fault"
	"github.com/postbag/postbag/internal/message"
	"github.com/postbag/postbag/internal/openwire"
	"github.com/postbag/postbag/internal/wire"
)

// Between a begin and its end, a branch's work is gathered here as a local transaction's is. The
// end hands it to the broker, where any connection can finish the branch.

// maxXIDPart is four times what the standard allows, since ActiveMQ has no limit.
const maxXIDPart = 256

// The codes of XAException, and the votes of a prepare.
const (
	xaOK                = 0
	xaReadOnly          = 3
	xaHeuristicRollback = 6
	xaHeuristicCommit   = 7
	xaRolledBack        = 100
	xaUnknownBranch     = -4
	xaInvalid           = -5
	xaOutOfOrder        = -6
	// xaUnavailable has the manager try again.
	xaUnavailable = -7
)

var branchSteps = map[openwire.Step]wire.BranchStep{
	openwire.Prepare: wire.BranchPrepare, openwire.Commit: wire.BranchCommitOnePhase, openwire.CommitPrepared: wire.BranchCommit,
	openwire.Rollback: wire.BranchRollBack, openwire.Forget: wire.BranchForget,
}

// xaError is a failure that a transaction manager acts on by its code.
type xaError struct {
	cause error
	code  int
}

func (e xaError) Error() string { return e.cause.Error() }

// exception ends in the code, which is where the client looks for it.
func (e xaError) exception() openwire.Exception {
	return openwire.Exception{Class: "javax.transaction.xa.XAException", Message: fmt.Sprintf("%s. xaErrorCode:%d", message.CutDetail(e.Error()), e.code)}
}

func asXAError(err error) error {
	switch {
	case err == nil:
		return nil
	case errors.Is(err, fault.RolledBack):
		return xaError{err, xaRolledBack}
	case errors.Is(err, fault.NoMessage):
		return xaError{err, xaUnknownBranch}
	case errors.Is(err, fault.IllegalState):
		return xaError{err, xaOutOfOrder}
	case errors.Is(err, fault.InvalidArgument):
		return xaError{err, xaInvalid}
	}
	return xaError{err, xaUnavailable}
}

func (c *conn) transactXA(m *openwire.TransactionInfo) error {
	id := m.Transaction
	step, finishes := branchSteps[m.Step]
	switch {
	case m.Step == openwire.Recover:
		return c.recoverBranches(m.Header)
	case len(id.Global) > maxXIDPart || len(id.Qualifier) > maxXIDPart:
		return asXAError(fault.New(fault.InvalidArgument, "each part of an XID has at most %d bytes", maxXIDPart))
	case m.Step == openwire.Begin:
		return c.beginBranch(m.Header, id)
	case m.Step == openwire.End:
		return c.endBranch(m.Header, id)
	case finishes:
		return c.finishBranch(m.Header, &wire.Branch{XID: wire.XID(id.XID()), Step: step})
	}
	return asXAError(fault.New(fault.InvalidArgument, "%d is no step of a transaction", m.Step))
}

func (c *conn) beginBranch(head openwire.Header, id openwire.TransactionID) error {
	c.catchUpWithBranches()
	tx, err := c.begin(head, id)
	if err != nil {
		return err
	}
	tx.unended++
	c.begins++
	tx.beginNumber = cmp.Or(tx.beginNumber, c.begins)
	c.noteResume(wire.XID(id.XID()))
	c.client.Tell(&wire.Branch{XID: wire.XID(id.XID()), Step: wire.BranchBegin})
	return nil
}

func (c *conn) endBranch(head openwire.Header, id openwire.TransactionID) error {
	tx := c.endTransaction(id)
	if c.gaps.hasGap(tx, head.ID) {
		tx.Fail(errGap)
	}
	if tx.unended > 1 { // another session has joined, and goes on
		if rest, err := c.begin(head, id); err == nil {
			rest.unended, rest.beginNumber, rest.overlapped = tx.unended-1, tx.beginNumber, tx.overlapped
		}
	}
	c.reviewResume(wire.XID(id.XID()), tx)
	c.reviewInterleaving(tx)
	sends, bytes := tx.TakeSends()
	end := &wire.Branch{XID: wire.XID(id.XID()), Step: wire.BranchEnd, Sends: sends, Acks: tx.deliveryIDs()}
	if err := tx.Err(); err != nil {
		end.Failure = err.Error()
	}
	c.client.Request(c.client.NewRequest(end), bytes, func(result []byte, err error) {
		switch {
		case err != nil || wire.BranchState(result) == wire.BranchRolledBack:
			tx.undo()
		case len(tx.acks) > 0:
			c.inBranches[end.XID] = append(c.inBranches[end.XID], tx.acks...)
		}
		c.respond(head, asXAError(err))
	})
	return errLater
}

func (c *conn) finishBranch(head openwire.Header, request *wire.Branch) error {
	if c.login.Failover && c.replays.mayBeForgotten(head.ID) {
		request.Failure = "it is the replay of a transaction that may have ended long ago"
	}
	c.requestOnceWith(head, request, 0, func(result []byte, err error) {
		switch state := wire.BranchState(result); {
		case state == wire.BranchCommitted:
			c.respond(head, xaError{errors.New("an operator has committed the transaction"), xaHeuristicCommit})
		case state == wire.BranchRolledBack:
			c.respond(head, xaError{errors.New("an operator has rolled the transaction back"), xaHeuristicRollback})
		case err != nil || request.Step != wire.BranchPrepare:
			c.respond(head, asXAError(err))
		case state == wire.BranchReadOnly:
			c.write(&openwire.Vote{To: head.ID, Result: xaReadOnly})
		default:
			c.write(&openwire.Vote{To: head.ID, Result: xaOK})
		}
	})
	return errLater
}

func (c *conn) recoverBranches(head openwire.Header) error {
	c.client.Ask(&wire.Branch{Step: wire.BranchRecover}, func(result []byte, err error) {
		var xids []string
		if err := cmp.Or(err, json.Unmarshal(result, &xids)); err != nil {
			c.respond(head, asXAError(err))
			return
		}
		answer := &openwire.Recovered{To: head.ID}
		for _, xid := range xids {
			answer.Branches = append(answer.Branches, openwire.ParseXID(xid))
		}
		c.write(answer)
	})
	return errLater
}

// catchUpWithBranches comes before a command that may follow from an outcome which another connection was told.
func (c *conn) catchUpWithBranches() {
	if len(c.inBranches) > 0 {
		c.client.CatchUp()
	}
}

// branchEnded settles the messages that this connection has acknowledged in a branch.
func (c *conn) branchEnded(e *wire.BranchEnded) {
	ended := transaction{acks: c.inBranches[e.XID]}
	delete(c.inBranches, e.XID)
	ended.settle(e.Committed)
	if !e.Committed {
		c.recallUnheard(ended.acks)
	}
	c.noteInterleaving(ended.acks, e.Committed)
}
