package main

import (
	"context"
	"fmt"
	"iter"

	"github.com/spf13/cobra"

	"github.com/postbag/postbag/internal/client"
	"github.com/postbag/postbag/internal/inside"
	"github.com/postbag/postbag/internal/wire"
	"github.com/postbag/postbag/jms"
)

type browseOptions struct {
	// count is 0 for all.
	count    int
	selector string
}

func newBrowseCommand() *cobra.Command {
	var o browseOptions
	cmd := &cobra.Command{
		Use:   "browse QUEUE",
		Short: "List a queue's messages without taking them",
		Long: `List a queue's messages in order of delivery, without taking them.
The table shortens bodies; --json prints whole messages.`,
		Example: "  postbag browse orders --selector 'total > 100' --count 20",
		Args:    argumentCount(1, 1),
	}
	parsedFlag(cmd, &o.count, "count", parseIntFrom(1), "list up to `N` messages (default all)")
	selectorFlag(cmd, &o.selector)
	return clientCommand(cmd, o.browse)
}

func (o *browseOptions) browse(ctx context.Context, conn *connection, out *console, args []string) error {
	queue := args[0]
	// The broker would create a queue that does not exist.
	if _, err := describeQueue(ctx, conn, queue); err != nil {
		return queueError("browse", queue, err)
	}
	ifEmpty := fmt.Sprintf("no messages in queue %q", queue)
	if o.selector != "" {
		ifEmpty += " match"
	}
	return queueError("browse", queue, messageListing.print(out, o.messages(ctx, conn, queue), ifEmpty))
}

func (o *browseOptions) messages(ctx context.Context, conn *connection, queue string) iter.Seq2[*jms.Message, error] {
	all := whileAnswering(ctx, conn, func(ctx context.Context) iter.Seq2[client.Stored, error] {
		return inside.JMS.Session(conn.session).Browse(ctx, wire.Browse{Queue: queue, Selector: o.selector})
	})
	return func(yield func(*jms.Message, error) bool) {
		listed := 0
		for stored, err := range all {
			if err != nil {
				yield(nil, err)
				return
			}
			if listed++; !yield(inside.JMS.Message(stored), nil) || listed == o.count {
				return
			}
		}
	}
}
