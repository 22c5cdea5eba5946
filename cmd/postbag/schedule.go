package main

import (
	"context"
	"fmt"
	"strconv"
	"time"

	"github.com/spf13/cobra"

	"github.com/postbag/postbag/internal/display"
	"github.com/postbag/postbag/internal/message"
	"github.com/postbag/postbag/jms/admin"
)

func newScheduleCommand() *cobra.Command {
	group := &cobra.Command{Use: "schedule", Short: "List and cancel scheduled messages", Example: "  postbag schedule list"}
	group.AddCommand(newScheduleListCommand(), newScheduleCancelCommand())
	return group
}

type scheduleObject struct {
	ID            string            `json:"id"`
	Destination   destinationObject `json:"destination"`
	Owner         string            `json:"owner,omitempty"`
	Due           time.Time         `json:"due"`
	Cron          string            `json:"cron,omitempty"`
	PeriodSeconds float64           `json:"period_seconds"`
	Repeats       int               `json:"repeats"`
	Waiting       string            `json:"waiting,omitempty"`
}

var scheduleListing = listing[admin.Schedule, scheduleObject]{
	header: []string{"ID", "DESTINATION", "DUE", "CRON", "REPEATS", "OWNER", "WAITING"},
	object: func(s admin.Schedule) (scheduleObject, error) {
		return scheduleObject{
			ID: s.ID, Destination: newDestinationObject(s.Destination), Owner: s.Owner, Due: s.Due.UTC(),
			Cron: s.Cron, PeriodSeconds: s.Period.Seconds(), Repeats: s.Repeats, Waiting: s.Waiting,
		}, nil
	},
	row: func(s admin.Schedule) ([]string, error) {
		return []string{s.ID, formatDestination(s.Destination), display.Time(s.Due), preview(s.Cron, widePreview), formatRepeats(s), s.Owner, s.Waiting}, nil
	},
}

func formatRepeats(s admin.Schedule) string {
	switch s.Repeats {
	case 0:
		return ""
	case message.RepeatForEver:
		return "every " + s.Period.String()
	}
	return strconv.Itoa(s.Repeats) + " more, every " + s.Period.String()
}

func newScheduleListCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "list",
		Short: "List the schedules and when each is next due",
		Long: `List the schedules and when each is next due.

A user sees its own, and an admin or a monitor all. WAITING says why a message that is due has not
been sent. The ID of a schedule from Go is its name.`,
		Example: "  postbag schedule list",
		Args:    argumentCount(0, 0),
	}
	return clientCommand(cmd, func(ctx context.Context, conn *connection, out *console, _ []string) error {
		if err := scheduleListing.print(out, whileAnswering(ctx, conn, conn.admin.Schedules), "no schedules"); err != nil {
			return fmt.Errorf("list schedules: %w", err)
		}
		return nil
	})
}

type cancelledObject struct {
	ID        string `json:"id"`
	Cancelled bool   `json:"cancelled"`
}

func newScheduleCancelCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "cancel ID",
		Short:   "Delete a schedule; the messages that it has made stay",
		Example: "  postbag schedule cancel nightly-report",
		Args:    argumentCount(1, 1),
	}
	return clientCommand(cmd, func(ctx context.Context, conn *connection, out *console, args []string) error {
		id := args[0]
		err := conn.request(ctx, func(ctx context.Context) error { return conn.admin.CancelSchedule(ctx, id) })
		if err != nil {
			return fmt.Errorf("cancel schedule %.255q: %w", id, err)
		}
		return out.printResult(cancelledObject{id, true}, "cancelled schedule %q", id)
	})
}
