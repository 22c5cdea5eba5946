package wire

import (
	"time"

	"github.com/postbag/postbag/internal/codec"
	"github.com/postbag/postbag/internal/message"
)

// XID names a branch of an XA transaction: its format's number, its global ID and
// its qualifier, with colons between. The last two are in lower-case hexadecimal.
type XID string

// BranchStep is what a transaction manager asks of a branch.
type BranchStep uint8

// The steps.
const (
	// BranchBegin starts, joins or resumes. Each is followed by a BranchEnd of the same transport.
	BranchBegin BranchStep = iota
	BranchEnd
	BranchPrepare
	BranchCommitOnePhase
	BranchCommit
	BranchRollBack
	BranchForget
	// BranchRecover is answered with the XIDs that are prepared, or that an operator has settled.
	BranchRecover
)

// Branch is a front end's request for a transaction manager, and does not travel. Its result is empty, or a BranchState
// that the manager does not expect. It fails with NoMessage for a branch that is not known, with IllegalState
// for a step out of order, and with RolledBack if the branch has been.
type Branch struct {
	XID  XID
	Step BranchStep
	// Sends and Acks are the work that a BranchEnd adds.
	Sends [][]byte
	Acks  []DeliveryID
	// Failure, if set, is why a branch that is not yet prepared can only be rolled back.
	Failure string
}

// BranchState is how far a branch has come.
type BranchState string

// The states.
const (
	// BranchReadOnly is the vote of one that has no work, and so has ended.
	BranchReadOnly BranchState = "read_only"
	BranchPrepared BranchState = "prepared"
	// BranchCommitted and BranchRolledBack are an operator's heuristic outcomes. They last until they are forgotten.
	BranchCommitted  BranchState = "committed"
	BranchRolledBack BranchState = "rolled_back"
)

// BranchEnded tells each transport that took part in a branch of its outcome. After a rollback
// the messages that it acknowledged are still delivered to it. The event does not travel.
type BranchEnded struct {
	XID       XID
	Committed bool
}

// ListBranches is answered with a BranchPage of the user's branches, or of all for an admin or a monitor, in order of XID.
type ListBranches struct {
	After XID `json:"after,omitempty"`
}

// BranchPage is the last one if Next is "".
type BranchPage struct {
	Branches []BranchInfo `json:"branches"`
	Next     XID          `json:"next,omitempty"`
}

// BranchInfo describes a branch that is prepared, or that an operator has settled.
type BranchInfo struct {
	XID      XID           `json:"xid"`
	State    BranchState   `json:"state"`
	Owner    string        `json:"owner,omitempty"`
	ClientID string        `json:"client_id,omitempty"`
	Prepared int64         `json:"prepared"`
	Age      time.Duration `json:"age"`
	Sends    int           `json:"sends"`
	Receives int           `json:"receives"`
	// To and From are the first few of its destinations.
	To   []message.Destination `json:"to,omitempty"`
	From []message.Destination `json:"from,omitempty"`
}

// SettleBranch is an operator's heuristic decision. Its Outcome is BranchCommitted or BranchRolledBack, or "" to forget one of those.
type SettleBranch struct {
	XID     XID         `json:"xid"`
	Outcome BranchState `json:"outcome,omitempty"`
}

func (*Branch) code(c *codec.Coder)          { c.Fail("a branch's request does not travel") }
func (*BranchEnded) code(c *codec.Coder)     { c.Fail("a branch's outcome does not travel") }
func (e *BranchEnded) encode(c *codec.Coder) { e.code(c) }
func (m *ListBranches) code(c *codec.Coder)  { codeJSON(c, m) }
func (m *SettleBranch) code(c *codec.Coder)  { codeJSON(c, m) }
