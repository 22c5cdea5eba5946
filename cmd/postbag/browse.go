package main

import (
	"context"
	"fmt"
	"iter"

	"github.com/spf13/cobra"

	"github.com/postbag/postbag/internal/message"
	"github.com/postbag/postbag/jms"
	"github.com/postbag/postbag/jms/admin"
)

type browseOptions struct {
	// count is 0 for all.
	count    int
	selector string
	// state is "" for what a consumer could be given.
	state admin.State
}

func newBrowseCommand() *cobra.Command {
	var o browseOptions
	cmd := &cobra.Command{
		Use:   "browse QUEUE",
		Short: "List a queue's messages without taking them",
		Long: `List a queue's messages in order of delivery, without taking them.
The table shortens bodies; --json prints whole messages.
QUEUE may be a pattern, such as 'orders.>'.

With --state it lists delayed messages too, and says who holds those in flight.

  ready         waits for a consumer
  delayed       waits for its delivery time
  retrying      has failed, and waits out a delay, or for room where its handler sends
  in_flight     is prefetched or being handled, or an open transaction cancels it
  prepared      was received in an XA transaction that is prepared
  in_doubt      was transmitted to another broker, whose verdict has not come
  pending_dead  is on its way to the dead message queue, which may have no room`,
		Example: `  postbag browse orders --selector 'total > 100' --count 20
  postbag browse orders --state in_flight`,
		Args: argumentCount(1, 1),
	}
	o.addFlags(cmd)
	return clientCommand(cmd, o.browse)
}

func (o *browseOptions) browse(ctx context.Context, conn *connection, out *console, args []string) error {
	queue := args[0]
	// To a browser, a misspelt queue would look empty.
	described, err := describeQueue(ctx, conn, queue)
	if err != nil && (!message.IsPattern(queue) || o.state != "") {
		return queueError("browse", queue, err)
	}
	if o.state != "" {
		return queueError("browse", queue, o.listWithStates(ctx, conn, out, admin.Source{Queue: queue}, fmt.Sprintf("queue %q", queue)))
	}
	if described.Delayed > 0 && !out.asJSON {
		defer out.note("some messages wait for their time or for a retry: --state all lists every one, with its state")
	}
	ifEmpty := fmt.Sprintf("no messages in queue %q", queue)
	if o.selector != "" {
		ifEmpty += " match"
	}
	var browser *jms.QueueBrowser
	err = conn.request(ctx, func(ctx context.Context) (err error) {
		browser, err = conn.session.CreateBrowser(ctx, jms.Queue(queue), jms.WithSelector(o.selector))
		return err
	})
	if err != nil {
		return err
	}
	shown := messageListing
	if message.IsPattern(queue) {
		shown = withQueues(shown)
	}
	return shown.print(out, o.first(whileAnswering(ctx, conn, browser.Messages)), ifEmpty)
}

// withQueues adds a column that is of use only for a pattern.
func withQueues(l listing[*jms.Message, messageObject]) listing[*jms.Message, messageObject] {
	plainRow := l.row
	l.header = append([]string{"QUEUE"}, l.header...)
	l.row = func(m *jms.Message) ([]string, error) {
		row, err := plainRow(m)
		return append([]string{formatDestination(m.Destination())}, row...), err
	}
	return l
}

func (o *browseOptions) first(all iter.Seq2[*jms.Message, error]) iter.Seq2[*jms.Message, error] {
	return func(yield func(*jms.Message, error) bool) {
		listed := 0
		for m, err := range all {
			listed++
			if !yield(m, err) || listed == o.count {
				return
			}
		}
	}
}
