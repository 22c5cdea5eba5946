package admin

import (
	"context"
	"iter"
	"strings"
	"time"

	"github.com/postbag/postbag/internal/message"
	"github.com/postbag/postbag/internal/wire"
	"github.com/postbag/postbag/jms"
)

// Transaction describes, at one instant, a branch of a Java client's XA transaction that waits for its transaction manager.
type Transaction struct {
	// XID is the format's number, the global ID and the branch qualifier, with colons between. The last two are in hexadecimal.
	XID string
	// State is "prepared", or "committed" or "rolled_back" if an operator has settled it and its manager has not yet forgotten it.
	State string
	// Owner is the user that began it, or "" on a broker without users.
	Owner    string
	ClientID string
	// Prepared is when that was, and Age how long ago by the broker's clock.
	Prepared time.Time
	Age      time.Duration
	// Sends and Receives count its messages. To and From are their destinations, up to eight of each.
	Sends, Receives int
	To, From        []jms.Destination
}

// Transactions yields the user's transactions in order of XID. An admin or a
// monitor sees those of all users. An error is the last item.
func (c *Client) Transactions(ctx context.Context) iter.Seq2[Transaction, error] {
	return func(yield func(Transaction, error) bool) {
		for after := wire.XID(""); ; {
			page, err := query[wire.BranchPage](ctx, c, &wire.ListBranches{After: after})
			if err != nil {
				yield(Transaction{}, err)
				return
			}
			for _, info := range page.Branches {
				if !yield(transactionOf(info), nil) {
					return
				}
			}
			if page.Next == "" {
				return
			}
			after = page.Next
		}
	}
}

func transactionOf(info wire.BranchInfo) Transaction {
	return Transaction{
		XID: string(info.XID), State: string(info.State), Owner: info.Owner, ClientID: info.ClientID, Prepared: time.Unix(0, info.Prepared), Age: info.Age,
		Sends: info.Sends, Receives: info.Receives, To: destinationsOf(info.To), From: destinationsOf(info.From),
	}
}

func destinationsOf(all []message.Destination) (converted []jms.Destination) {
	for _, d := range all {
		converted = append(converted, jmsHook.Destination(d))
	}
	return converted
}

// CommitTransaction commits a prepared transaction without its manager, which is told so when it next asks. If the
// manager has rolled back its other branches, the work is half done. A connection whose open consumer has received
// one of its messages is closed. It needs an admin, and the error matches jms.ErrNoMessage if there is none of that XID.
func (c *Client) CommitTransaction(ctx context.Context, xid string) error {
	return c.settleTransaction(ctx, xid, wire.BranchCommitted)
}

// RollBackTransaction is the counterpart of [Client.CommitTransaction].
func (c *Client) RollBackTransaction(ctx context.Context, xid string) error {
	return c.settleTransaction(ctx, xid, wire.BranchRolledBack)
}

// ForgetTransaction removes a transaction that an operator has settled, for when its manager will never ask.
func (c *Client) ForgetTransaction(ctx context.Context, xid string) error {
	return c.settleTransaction(ctx, xid, "")
}

func (c *Client) settleTransaction(ctx context.Context, xid string, outcome wire.BranchState) error {
	return c.do(ctx, &wire.SettleBranch{XID: wire.XID(strings.ToLower(strings.TrimSpace(xid))), Outcome: outcome})
}
