package core

import (
	"encoding/json"
	"fmt"
	"time"

	"github.com/tidwall/btree"

	"github.com/postbag/postbag/adapter/internal/keys"
	"github.com/postbag/postbag/adapter/internal/ordered"
	"github.com/postbag/postbag/adapter/internal/store"
	"github.com/postbag/postbag/internal/fault"
	"github.com/postbag/postbag/internal/message"
	"github.com/postbag/postbag/internal/wire"
)

const (
	// branchPrefix begins the name of a stored branchRecord, which goes on with its XID.
	branchPrefix = "branch/"
	// maxPrepared is less than one of OpenWire's arrays can list.
	maxPrepared = 30_000
	// maxOpenBranches bounds those of one transport, and maxLostBranches the lost ones and the refused ones, each.
	maxOpenBranches, maxLostBranches = 10_000, 10_000
	// rememberLostFor is far past any manager's timeout.
	rememberLostFor = 24 * time.Hour
)

// branches is the branches of XA transactions. One is open until its prepare, and its work is then only in memory.
// It is lost if one of its transports or the broker ends meanwhile. That is remembered, because a join cannot be told from
// a start, and the rest of the work must not commit without the part that is gone.
type branches struct {
	core  *Core
	byXID map[wire.XID]*branch
	// listed holds the prepared ones and those that an operator has settled. The lists are oldest first.
	// The refused have their own, so that a full queue cannot crowd out the lost.
	listed                  btree.Map[wire.XID, *branch]
	prepared, lost, refused ordered.List[*branch]
	// openBytes is the size of the open branches' sends.
	openBytes int64
	// sends is the queue of the prepared branches' sends, and is nil until the first.
	sends *Queue
	// recovering holds the messages that prepared branches have received, until recovery has found them.
	recovering map[store.Key]*branch
}

type branch struct {
	table *branches
	xid   wire.XID
	branchRecord
	// place is in one of the table's lists.
	place ordered.Link[*branch]
	// members are the transports that are told of the outcome.
	members []*member
	// open is nil unless it is open, and loss unless it is lost or refused.
	open *openBranch
	loss error
	// receives are those of a prepared branch.
	receives []preparedReceive
}

// branchRecord is stored from a branch's start until its end. The JSON names are part of the format.
type branchRecord struct {
	Owner string `json:"owner,omitempty"`
	// State is "" until the prepare. Since is the time of that, or else of the start.
	State wire.BranchState `json:"state,omitempty"`
	Since int64            `json:"since"`
	// ClientID and Connection are the sender's, for subscriptions with no-local.
	ClientID   string `json:"client_id,omitempty"`
	Connection string `json:"connection,omitempty"`
	// Its Sends are numbered from FirstSend in the table's queue. Keys goes by their positions.
	FirstSend uint64           `json:"first_send,omitempty"`
	Sends     int              `json:"sends,omitempty"`
	Keys      map[int]keys.Key `json:"keys,omitempty"`
	Reserved  []reservation    `json:"reserved,omitempty"`
	// Held is the queue's ID and the number of each of its Receives that outlasts a restart.
	Receives int         `json:"receives,omitempty"`
	Held     [][2]uint64 `json:"held,omitempty"`
	// To and From are for operators.
	To   []message.Destination `json:"to,omitempty"`
	From []message.Destination `json:"from,omitempty"`
}

func newBranches(c *Core) *branches {
	return &branches{core: c, byXID: map[wire.XID]*branch{}, recovering: map[store.Key]*branch{}}
}

func (t *branches) add(xid wire.XID, record branchRecord) *branch {
	b := &branch{table: t, xid: xid, branchRecord: record}
	b.place.Value = b
	t.byXID[xid] = b
	return b
}

func (b *branch) save(s *Step) { s.storeValue(branchPrefix+string(b.xid), wire.Result(b.branchRecord)) }

func (b *branch) remove(s *Step) {
	b.place.Remove()
	delete(b.table.byXID, b.xid)
	b.table.listed.Delete(b.xid)
	s.storeValue(branchPrefix+string(b.xid), nil)
}

func (b *branch) isSettledByOperator() bool {
	return b.State == wire.BranchCommitted || b.State == wire.BranchRolledBack
}

func (c *Conn) mayUse(b *branch) bool { return c.rights.Admin || c.mayOwn(b.Owner) }

var errNoBranch = fault.New(fault.NoMessage, "there is no such transaction: it has ended, or never began")

func (c *Conn) findBranch(xid wire.XID) (*branch, error) {
	switch b := c.core.branches.byXID[xid]; {
	case b == nil:
		return nil, errNoBranch
	case !c.mayUse(b):
		return nil, c.deny("use a transaction that another user has begun")
	default:
		return b, nil
	}
}

// branch carries out a manager's request.
func (c *Conn) branch(s *Step, r Request, request *wire.Branch) ([]byte, error) {
	switch request.Step {
	case wire.BranchBegin:
		c.beginBranch(s, request.XID)
		return nil, nil
	case wire.BranchEnd:
		return c.endBranch(s, r, request)
	case wire.BranchRecover:
		return wire.Result(c.recoverBranches()), nil
	default:
	}
	b, err := c.findBranch(request.XID)
	switch {
	case err != nil:
		return nil, err
	case b.State == "":
		return c.finishOpen(s, r, b, request)
	case b.isSettledByOperator() && request.Step == wire.BranchForget:
		b.remove(s)
		c.applied(s, r, true)
		return nil, nil
	case request.Step == wire.BranchPrepare: // a repeat
		return nil, nil
	case b.isSettledByOperator():
		return []byte(b.State), nil
	case request.Step == wire.BranchForget:
		return nil, fault.New(fault.IllegalState, "the transaction is prepared: commit it or roll it back")
	case request.Step == wire.BranchRollBack:
		b.rollBackPrepared(s, true)
		b.remove(s)
		c.applied(s, r, true)
		return nil, nil
	}
	c.commitPrepared(s, r, b, b.remove)
	return nil, ErrLater
}

func (c *Conn) recoverBranches() []wire.XID {
	found := []wire.XID{}
	c.core.branches.listed.Scan(func(xid wire.XID, b *branch) bool {
		if c.mayUse(b) {
			found = append(found, xid)
		}
		return true
	})
	return found
}

func (t *branches) load(_ *Step, xid string, value []byte) error {
	var record branchRecord
	if err := json.Unmarshal(value, &record); err != nil {
		return fmt.Errorf("the transaction %s: %w", xid, err)
	}
	b := t.add(wire.XID(xid), record)
	for _, held := range b.Held {
		t.recovering[store.Key{Queue: held[0], Seq: held[1]}] = b
	}
	return nil
}
