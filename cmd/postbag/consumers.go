package main

import (
	"context"
	"fmt"
	"iter"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/postbag/postbag/jms/admin"
)

func newConsumerCommand() *cobra.Command {
	group := &cobra.Command{Use: "consumer", Short: "List consumers, and what each holds", Example: "  postbag consumer list --queue orders"}
	group.AddCommand(newConsumerListCommand())
	return group
}

type consumerObject struct {
	Connection   admin.Identity      `json:"connection"`
	Destinations []destinationObject `json:"destinations"`
	Subscription string              `json:"subscription,omitempty"`
	Selector     string              `json:"selector"`
	Exclusive    bool                `json:"exclusive,omitempty"`
	Priority     int                 `json:"priority,omitempty"`
	Closed       bool                `json:"closed,omitempty"`
	receivingObject
	Oldest []heldObject `json:"oldest,omitempty"`
}

type heldObject struct {
	ID          string  `json:"id"`
	Queue       string  `json:"queue,omitempty"`
	HeldSeconds float64 `json:"held_seconds"`
}

func newConsumerObject(c admin.Consumer) (consumerObject, error) {
	object := consumerObject{
		Connection: c.Connection, Subscription: c.Subscription, Selector: c.Selector,
		Exclusive: c.Exclusive, Priority: c.Priority, Closed: c.Closed, receivingObject: newReceivingObject(c.Receiving),
	}
	for _, d := range c.Destinations {
		object.Destinations = append(object.Destinations, newDestinationObject(d))
	}
	for _, held := range c.Oldest {
		object.Oldest = append(object.Oldest, heldObject{held.ID, held.Source.Queue, held.HeldFor.Seconds()})
	}
	return object, nil
}

var consumerListing = listing[admin.Consumer, consumerObject]{
	header: []string{"DESTINATION", "CONNECTION", "USER", "CLIENT ID", "ADDRESS", "PROTOCOL", "ACKED/S", "IN FLIGHT", "HELD FOR", "OLDEST HELD", "PROGRAM", "SELECTOR"},
	object: newConsumerObject,
	row: func(c admin.Consumer) ([]string, error) {
		who, oldest := c.Connection, "-"
		if len(c.Oldest) > 0 {
			oldest = c.Oldest[0].ID
		}
		return []string{
			formatSources(c), who.ID, orDash(who.User), orDash(who.ClientID), who.Address, who.Protocol, formatRate(c.AcknowledgeRate),
			strconv.Itoa(c.InFlight), formatHold(c.InFlight, c.LongestHold), oldest, orDash(who.Program), preview(c.Selector, widePreview),
		}, nil
	},
}

func formatSources(c admin.Consumer) string {
	var names []string
	for _, d := range c.Destinations {
		names = append(names, formatDestination(d))
	}
	text := preview(strings.Join(names, ","), widePreview)
	if c.Subscription != "" {
		text += " as " + c.Subscription
	}
	if c.Exclusive {
		text += " (exclusive)"
	}
	if c.Closed {
		text += " (closed)"
	}
	return text
}

func newConsumerListCommand() *cobra.Command {
	var of admin.Source
	cmd := &cobra.Command{Use: "list", Short: "List the consumers, and what each holds", Example: "  postbag consumer list --queue orders", Args: argumentCount(0, 0)}
	parsedFlag(cmd, &of.Queue, "queue", parseNonEmpty, "only the consumers of `QUEUE`")
	return clientCommand(cmd, func(ctx context.Context, conn *connection, out *console, _ []string) error {
		consumers := whileAnswering(ctx, conn, func(ctx context.Context) iter.Seq2[admin.Consumer, error] { return conn.admin.Consumers(ctx, of) })
		if err := consumerListing.print(out, consumers, "no consumers"); err != nil {
			return fmt.Errorf("list consumers: %w", err)
		}
		return nil
	})
}
