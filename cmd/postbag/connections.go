package main

import (
	"cmp"
	"context"
	"fmt"
	"strconv"
	"time"

	"github.com/spf13/cobra"

	"github.com/postbag/postbag/internal/display"
	"github.com/postbag/postbag/jms/admin"
)

func newConnectionCommand() *cobra.Command {
	group := &cobra.Command{Use: "connection", Short: "List and close clients' connections", Example: "  postbag connection list"}
	group.AddCommand(newConnectionListCommand(), newConnectionCloseCommand())
	return group
}

type receivingObject struct {
	InFlight           int     `json:"in_flight"`
	LongestHoldSeconds float64 `json:"longest_hold_seconds"`
	Acknowledged       uint64  `json:"acknowledged"`
	AcknowledgeRate    float64 `json:"acknowledge_rate"`
}

func newReceivingObject(r admin.Receiving) receivingObject {
	return receivingObject{r.InFlight, r.LongestHold.Seconds(), r.Acknowledged, r.AcknowledgeRate}
}

func formatRate(perSecond float64) string { return strconv.FormatFloat(perSecond, 'f', 1, 64) }

func formatHold(inFlight int, longest time.Duration) string {
	if inFlight == 0 {
		return "-"
	}
	return formatSpan(longest)
}

func orDash(text string) string { return cmp.Or(text, "-") }

type connectionObject struct {
	admin.Identity
	Since     time.Time `json:"since"`
	Consumers int       `json:"consumers"`
	Sent      uint64    `json:"sent"`
	SendRate  float64   `json:"send_rate"`
	receivingObject
}

var connectionListing = listing[admin.Connection, connectionObject]{
	header: []string{"ID", "USER", "CLIENT ID", "ADDRESS", "PROTOCOL", "SINCE", "SENT/S", "ACKED/S", "CONSUMERS", "IN FLIGHT", "HELD FOR", "PROGRAM"},
	object: func(c admin.Connection) (connectionObject, error) {
		return connectionObject{c.Identity, c.Since.UTC(), c.Consumers, c.Sent, c.SendRate, newReceivingObject(c.Receiving)}, nil
	},
	row: func(c admin.Connection) ([]string, error) {
		return []string{
			c.ID, orDash(c.User), orDash(c.ClientID), c.Address, c.Protocol, display.Time(c.Since), formatRate(c.SendRate), formatRate(c.AcknowledgeRate),
			strconv.Itoa(c.Consumers), strconv.Itoa(c.InFlight), formatHold(c.InFlight, c.LongestHold), c.Program,
		}, nil
	},
}

func newConnectionListCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "list",
		Short: "List the connections, and what each holds",
		Long: `List the connections, and what each holds.

A rate covers the last 10 to 20 seconds. The program is the client's own word: a Go client gives its
executable, process ID and host, a Java client its library and host, and a STOMP client its header
user-agent. A Go client of the first release has neither a program nor an address.`,
		Example: "  postbag connection list",
		Args:    argumentCount(0, 0),
	}
	return clientCommand(cmd, func(ctx context.Context, conn *connection, out *console, _ []string) error {
		if err := connectionListing.print(out, whileAnswering(ctx, conn, conn.admin.Connections), "no connections"); err != nil {
			return fmt.Errorf("list connections: %w", err)
		}
		return nil
	})
}

type closedObject struct {
	ID     string `json:"id"`
	Closed bool   `json:"closed"`
}

func newConnectionCloseCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "close ID",
		Short: "Close a connection, and take back its messages",
		Long: `Close a connection. The messages that it holds return to their queues uncharged, and are
marked as possibly processed. Most clients connect again by themselves, under a new ID.

To keep a client out, remove its user and reload.`,
		Example: "  postbag connection close dsmfz0w1k2ab",
		Args:    argumentCount(1, 1),
	}
	return clientCommand(cmd, func(ctx context.Context, conn *connection, out *console, args []string) error {
		id := args[0]
		if err := conn.request(ctx, func(ctx context.Context) error { return conn.admin.CloseConnection(ctx, id) }); err != nil {
			return fmt.Errorf("close connection %.64q: %w", id, err)
		}
		return out.printResult(closedObject{id, true}, "closed connection %s", id)
	})
}
