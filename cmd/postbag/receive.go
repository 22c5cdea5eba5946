package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"time"

	"github.com/spf13/cobra"

	"github.com/postbag/postbag/internal/display"
	"github.com/postbag/postbag/internal/message"
	"github.com/postbag/postbag/internal/selector"
	"github.com/postbag/postbag/jms"
)

type receiveOptions struct {
	count        int
	wait         time.Duration
	selector     string
	noNewline    bool
	topic        bool
	exclusive    bool
	subscription string
}

func newReceiveCommand() *cobra.Command {
	o := receiveOptions{count: 1}
	cmd := &cobra.Command{
		Use:   "receive QUEUE",
		Short: "Take messages from a queue and print their bodies",
		Long: `Take messages from a queue and print their bodies, one per line. Each is
acknowledged once it has been written. Getting no message at all exits with 1.
QUEUE may be a pattern, such as 'orders.>'. Standard error then names each message's queue.

A map or stream body is JSON. On a terminal, control characters are escaped. In a pipe or a file the
bytes are exact, so --no-newline gives back the file that was sent.

A file is flushed before the acknowledgement. If the write fails, that counts as a failed delivery.
What a pipe has accepted counts as written, so limit with --count, and not with head.

--subscription creates the subscription if need be, and refuses one with another topic or selector.`,
		Example: `  postbag receive orders --count 10 --wait 5s --selector "region = 'EU'"
  postbag receive scans --no-newline > page.png`,
		Args: argumentCount(1, 1),
	}
	parsedFlag(cmd, &o.count, "count", parseIntFrom(1), "take up to `N` messages (default 1)")
	parsedFlag(cmd, &o.wait, "wait", parseDuration, "wait up to `DURATION` for each message (default no waiting)")
	selectorFlag(cmd, &o.selector)
	cmd.Flags().BoolVar(&o.noNewline, "no-newline", false, "print nothing after a body")
	cmd.Flags().BoolVar(&o.topic, "topic", false, "subscribe to the topic of that name instead, for as long as this runs")
	parsedFlag(cmd, &o.subscription, "subscription", parseNonEmpty, "as --topic, through the shared durable subscription `NAME`")
	cmd.Flags().BoolVar(&o.exclusive, "exclusive", false, "keep the queue's messages from other consumers while this runs")
	clientCommand(cmd, o.receive)
	cmd.MarkFlagsMutuallyExclusive("exclusive", "topic")
	cmd.MarkFlagsMutuallyExclusive("exclusive", "subscription")
	cmd.MarkFlagsMutuallyExclusive("no-newline", "json")
	return cmd
}

func (o *receiveOptions) receive(ctx context.Context, conn *connection, out *console, args []string) error {
	surviveClosedPipes()
	// A signal ends only the waiting: a message that was printed is still acknowledged.
	waiting, stop := untilSignal(ctx)
	defer stop()

	from := message.Destination{Topic: o.topic || o.subscription != "", Name: args[0]}
	if err := o.checkTerms(ctx, conn, from); err != nil {
		return err
	}
	var consumer *jms.Consumer
	err := conn.request(ctx, func(ctx context.Context) (err error) {
		consumer, err = o.open(ctx, conn.session, from)
		return err
	})
	if err != nil {
		return err
	}
	for received := range o.count {
		m, err := o.next(waiting, conn, consumer)
		switch ended := endedWaiting(err); {
		case ended && received == 0:
			return fmt.Errorf("receive from %s: %s", from, o.whyNothing(waiting, conn, from))
		case ended:
			return nil
		case err != nil:
			return err
		}
		if from.IsPattern() && !out.asJSON {
			out.note("from " + newDestinationObject(m.Destination()).address().String())
		}
		err = o.print(out, m)
		if err == nil {
			err = flushIfFile(out.stdout)
		}
		if err != nil {
			return fmt.Errorf("message %s was not acknowledged: %w", m.ID(), err)
		}
		if err := conn.request(ctx, conn.session.Acknowledge); err != nil {
			return fmt.Errorf("message %s was printed, and may be delivered again: %w", m.ID(), err)
		}
	}
	return nil
}

// flushIfFile keeps a power cut from taking the only copy of a message that has been acknowledged.
func flushIfFile(stream io.Writer) error {
	file, ok := stream.(interface {
		Stat() (fs.FileInfo, error)
		Sync() error
	})
	if !ok {
		return nil
	}
	info, err := file.Stat()
	if err != nil || !info.Mode().IsRegular() {
		return nil
	}
	return file.Sync()
}

// checkTerms keeps a slip on the command line from emptying a subscription.
func (o *receiveOptions) checkTerms(ctx context.Context, conn *connection, from message.Destination) error {
	if o.subscription == "" {
		return nil
	}
	all, err := fetch(ctx, conn, conn.admin.AllQueues)
	for _, q := range all {
		s := q.Subscription
		if s != nil && s.Durable && s.ClientID == "" && q.Name == o.subscription && (s.Topic != from.Name || !sameSelector(s.Selector, o.selector)) {
			return fmt.Errorf("subscription %q has the topic %q and the selector %q: give the same, or delete it first", q.Name, s.Topic, s.Selector)
		}
	}
	return err
}

func sameSelector(x, y string) bool {
	first, firstErr := selector.Compile(x)
	second, secondErr := selector.Compile(y)
	return firstErr == nil && secondErr == nil && first.Canonical() == second.Canonical()
}

func (o *receiveOptions) open(ctx context.Context, session *jms.Session, from message.Destination) (*jms.Consumer, error) {
	switch selector := jms.WithSelector(o.selector); {
	case o.subscription != "":
		return session.CreateSharedDurableConsumer(ctx, jms.Topic(from.Name), o.subscription, selector)
	case from.Topic:
		return session.CreateConsumer(ctx, jms.Topic(from.Name), selector)
	case o.exclusive:
		return session.CreateConsumer(ctx, jms.Queue(from.Name), selector, jms.WithExclusive())
	default:
		return session.CreateConsumer(ctx, jms.Queue(from.Name), selector)
	}
}

func (o *receiveOptions) next(ctx context.Context, conn *connection, consumer *jms.Consumer) (m *jms.Message, err error) {
	if o.wait > 0 {
		m, err = consumer.ReceiveTimeout(ctx, o.wait)
		// A wait also runs out on a broker that has just frozen.
		if endedWaiting(err) {
			err = cmp.Or(conn.ping(ctx), err)
		}
		return m, err
	}
	err = conn.request(ctx, func(ctx context.Context) (err error) {
		m, err = consumer.ReceiveNoWait(ctx)
		return err
	})
	return m, err
}

// endedWaiting is false for a wait that ran out with the broker away: the queue
// may not be empty.
func endedWaiting(err error) bool {
	return errors.Is(err, context.Canceled) || errors.Is(err, jms.ErrNoMessage) && !errors.Is(err, jms.ErrUnavailable)
}

func (o *receiveOptions) whyNothing(waiting context.Context, conn *connection, from message.Destination) string {
	switch queue, err := describeQueue(waiting, conn, from.Name); {
	case waiting.Err() != nil:
		return "no message before the interrupt"
	case err == nil && !from.Topic && queue.ReceiveStopped:
		return "no message: receiving was stopped by an operator"
	case o.wait > 0:
		return fmt.Sprintf("no message within %v", o.wait)
	}
	return "no message"
}

func (o *receiveOptions) print(out *console, m *jms.Message) error {
	if out.asJSON {
		return messageListing.printObject(out, m)
	}
	body, err := plainBody(m)
	if err != nil {
		return err
	}
	if isTerminal(out.stdout) {
		body = display.Escape(body)
	}
	if !o.noNewline {
		body += "\n"
	}
	_, err = io.WriteString(out.stdout, body)
	return err
}
