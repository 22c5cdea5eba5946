package main

import (
	"context"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/postbag/postbag/internal/display"
	"github.com/postbag/postbag/jms"
	"github.com/postbag/postbag/jms/admin"
)

func newTransactionCommand() *cobra.Command {
	group := &cobra.Command{Use: "transaction", Short: "List and settle prepared XA transactions", Example: "  postbag transaction list"}
	group.AddCommand(
		newTransactionListCommand(),
		newSettleCommand("commit", "Commit a prepared transaction without its manager", "committed", (*admin.Client).CommitTransaction),
		newSettleCommand("rollback", "Roll a prepared transaction back without its manager", "rolled_back", (*admin.Client).RollBackTransaction),
		newSettleCommand("forget", "Remove a settled transaction whose manager will never ask", "forgotten", (*admin.Client).ForgetTransaction),
	)
	return group
}

type transactionObject struct {
	XID        string              `json:"xid"`
	State      string              `json:"state"`
	Owner      string              `json:"owner,omitempty"`
	ClientID   string              `json:"client_id,omitempty"`
	Prepared   time.Time           `json:"prepared"`
	AgeSeconds float64             `json:"age_seconds"`
	Receives   int                 `json:"receives"`
	From       []destinationObject `json:"from"`
	Sends      int                 `json:"sends"`
	To         []destinationObject `json:"to"`
}

var transactionListing = listing[admin.Transaction, transactionObject]{
	header: []string{"XID", "STATE", "PREPARED", "OWNER", "RECEIVES", "SENDS"},
	object: func(t admin.Transaction) (transactionObject, error) {
		return transactionObject{
			XID: t.XID, State: t.State, Owner: t.Owner, ClientID: t.ClientID, Prepared: t.Prepared.UTC(), AgeSeconds: t.Age.Seconds(),
			Receives: t.Receives, From: destinationObjects(t.From), Sends: t.Sends, To: destinationObjects(t.To),
		}, nil
	},
	row: func(t admin.Transaction) ([]string, error) {
		return []string{t.XID, t.State, display.Time(t.Prepared), t.Owner, formatWork(t.Receives, "from", t.From), formatWork(t.Sends, "to", t.To)}, nil
	},
}

func destinationObjects(all []jms.Destination) []destinationObject {
	objects := []destinationObject{}
	for _, d := range all {
		objects = append(objects, newDestinationObject(d))
	}
	return objects
}

func formatWork(count int, preposition string, destinations []jms.Destination) string {
	var names []string
	for _, d := range destinations {
		names = append(names, formatDestination(d))
	}
	if count == 0 {
		return ""
	}
	return strconv.Itoa(count) + " " + preposition + " " + strings.Join(names, ", ")
}

func newTransactionListCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "list", Short: "List the transactions that wait for their manager", Example: "  postbag transaction list", Args: argumentCount(0, 0)}
	return clientCommand(cmd, func(ctx context.Context, conn *connection, out *console, _ []string) error {
		if err := transactionListing.print(out, whileAnswering(ctx, conn, conn.admin.Transactions), "no transactions"); err != nil {
			return fmt.Errorf("list transactions: %w", err)
		}
		return nil
	})
}

type settledObject struct {
	XID   string `json:"xid"`
	State string `json:"state"`
}

func newSettleCommand(verb, short, state string, settle func(*admin.Client, context.Context, string) error) *cobra.Command {
	cmd := &cobra.Command{Use: verb + " XID", Short: short, Example: "  postbag transaction " + verb + " 131077:0a01:0b02", Args: argumentCount(1, 1)}
	return clientCommand(cmd, func(ctx context.Context, conn *connection, out *console, args []string) error {
		xid := args[0]
		if err := conn.request(ctx, func(ctx context.Context) error { return settle(conn.admin, ctx, xid) }); err != nil {
			return fmt.Errorf("%s transaction %.1100q: %w", verb, xid, err)
		}
		return out.printResult(settledObject{xid, state}, "transaction %q is %s", xid, strings.ReplaceAll(state, "_", " "))
	})
}
