package main

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"net/url"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/dustin/go-humanize/english"
	"github.com/spf13/cobra"

	"github.com/postbag/postbag/cmd/postbag/internal/relocate"
	"github.com/postbag/postbag/internal/display"
	"github.com/postbag/postbag/internal/textfile"
)

const sourcePasswordVariable = "POSTBAG_FROM_PASSWORD"

type importMessagesOptions struct {
	from                   relocate.Source
	user, passwordFile     string
	authorities, cert, key string
	queues, deadQueues     []string
}

func newImportMessagesCommand() *cobra.Command {
	var o importMessagesOptions
	cmd := &cobra.Command{
		Use:   "messages --from tcp://HOST:61616",
		Short: "Move the queues of a running ActiveMQ",
		Long: `Move the messages in the queues of a running ActiveMQ to queues of the same names, and
its dead letters to the dead message queue, with their IDs, order and properties. A message
leaves ActiveMQ only when it is stored here. After any interruption, run the command again.
Stop ActiveMQ's producers and consumers first. Scheduled messages move too; topics do not.
It needs an admin. Give --queue if ActiveMQ's advisorySupport is off, or a queue's name is a pattern.

A message becomes persistent, its delivery count starts again, and no forward applies to it. A blob,
or a body over 30 MiB, stays in ActiveMQ and is named; others pass it until 2,000 have stayed. A
queue that is full or stopped here stays from that batch on. The command then exits with 1.

A scheduled message gets a new ID and has no type, and the repeats that it has left may be an
estimate. One that has waited longer than its time to live stays. After an interruption, a repeating
one can fire at both brokers until the next run. ActiveMQ's user must be able to send to the topic
ActiveMQ.Scheduler.Management, and to create a temporary topic.`,
		Example: `  postbag import messages --from tcp://amq.example.com:61616
  postbag import messages --from ssl://amq.example.com:61617 --from-user admin --queue orders`,
		Args: argumentCount(0, 0),
	}
	from := cmd.Flags().String("from", "", "ActiveMQ's `URL`: tcp://HOST:PORT, or ssl://HOST:PORT")
	cmd.PreRunE = func(*cobra.Command, []string) (err error) { // a flag's own error would show a password in it
		o.from, err = parseActiveMQ(*from)
		return err
	}
	parsedFlag(cmd, &o.user, "from-user", parseNonEmpty, "log in to ActiveMQ as `NAME`")
	parsedFlag(cmd, &o.passwordFile, "from-password-file", parseNonEmpty, "read that password from `FILE` (default $"+sourcePasswordVariable+", or ask)")
	parsedFlag(cmd, &o.authorities, "from-tls-ca", parseNonEmpty, "with ssl://, trust the authorities in this PEM `FILE`")
	parsedFlag(cmd, &o.cert, "from-tls-cert", parseNonEmpty, "with ssl://, show the certificate in this PEM `FILE`")
	parsedFlag(cmd, &o.key, "from-tls-key", parseNonEmpty, "that certificate's key, a PEM `FILE`")
	cmd.MarkFlagsRequiredTogether("from-tls-cert", "from-tls-key")
	cmd.Flags().StringArrayVar(&o.queues, "queue", nil, "move only the queue `NAME`; may be repeated")
	cmd.Flags().StringArrayVar(&o.deadQueues, "dead-letters", []string{"ActiveMQ.DLQ*"}, "the `NAME` of a dead-letter queue, which may start or end with *; may be repeated")
	return clientCommand(cmd, o.run)
}

func parseActiveMQ(text string) (source relocate.Source, err error) {
	address, err := url.Parse(strings.TrimSpace(text))
	switch {
	case err != nil || address.Hostname() == "" || !slices.Contains([]string{"tcp", "nio", "ssl", "nio+ssl"}, address.Scheme):
		return source, usageError{errors.New("--from takes one broker, as tcp://HOST:PORT or ssl://HOST:PORT")}
	case strings.HasSuffix(address.Scheme, "ssl"):
		source.TLS = new(tls.Config)
	}
	source.Address, source.User = net.JoinHostPort(address.Hostname(), cmp.Or(address.Port(), "61616")), address.User.Username()
	source.Password, _ = address.User.Password()
	return source, nil
}

func (o *importMessagesOptions) source(out *console) (s relocate.Source, err error) {
	s = o.from
	if o.authorities+o.cert != "" {
		if s.TLS == nil {
			return s, usageError{errors.New("--from-tls-ca and --from-tls-cert need an ssl:// URL")}
		}
		s.TLS, err = loadTLS(o.authorities, o.cert, o.key)
		if err != nil {
			return s, err
		}
	}
	s.User, s.Password = cmp.Or(o.user, s.User), cmp.Or(s.Password, os.Getenv(sourcePasswordVariable))
	switch {
	case o.passwordFile != "":
		s.Password, err = textfile.Secret(o.passwordFile)
	case s.User != "" && s.Password == "" && isTerminal(out.stdin):
		s.Password, err = out.askSecret(fmt.Sprintf("Password of %s at ActiveMQ:", s.User))
	}
	return s, err
}

func (o *importMessagesOptions) isDead(queue string) bool {
	return slices.ContainsFunc(o.deadQueues, func(pattern string) bool {
		if suffix, found := strings.CutPrefix(pattern, "*"); found {
			return strings.HasSuffix(queue, suffix)
		}
		prefix, found := strings.CutSuffix(pattern, "*")
		return queue == pattern || (found && strings.HasPrefix(queue, prefix))
	})
}

func (o *importMessagesOptions) run(ctx context.Context, conn *connection, out *console, _ []string) error {
	source, err := o.source(out)
	if err != nil {
		return err
	}
	ctx, stop := untilSignal(ctx)
	defer stop()
	bar := out.progress("moving", -1)
	moved := 0
	reported := time.Time{}
	tallies, err := relocate.Run(ctx, relocate.Options{
		From: source, To: *conn.factory, Timeout: conn.timeout, Queues: o.queues, IsDead: o.isDead,
		Warn: func(text string) {
			endProgress(bar)
			out.note("postbag: " + text)
		},
		Progress: func(queue string, messages int) {
			bar.Describe(display.Escape(queue))
			_ = bar.Add(messages) // it fails only past a total
			moved += messages
			if !isTerminal(out.stderr) && time.Since(reported) >= time.Second {
				out.note(fmt.Sprintf("moved %s so far; now at queue %q", humanize.Comma(int64(moved)), queue))
				reported = time.Now()
			}
		},
	})
	endProgress(bar)
	if err != nil && ctx.Err() != nil {
		err = errors.New("interrupted")
	}
	if err != nil && len(tallies) > 0 {
		return fmt.Errorf("%w; %s moved, and none is lost: run the command again to go on", err, english.Plural(moved, "message", ""))
	} else if err != nil {
		return err
	}
	return printTallies(out, tallies)
}

func printTallies(out *console, tallies []*relocate.Tally) (err error) {
	rows, taken := [][]string{{"QUEUE", "TO", "TAKEN", "STORED", "STORED EARLIER", "LEFT", "DEPTH NOW"}}, 0
	var problems []error
	for _, t := range tallies {
		row := []string{t.Queue, t.Queue}
		if t.Dead {
			row[1] = "the DMQ"
		} else if t.Scheduled {
			row[1] = "the schedules"
		}
		for _, count := range []int{t.Taken, t.Stored, t.Earlier, t.Left, t.Depth} {
			row = append(row, fmt.Sprint(count))
		}
		if t.Left >= relocate.MostCounted {
			row[5] += "+"
		}
		rows = append(rows, row)
		taken += t.Taken
		if out.asJSON {
			err = cmp.Or(err, out.printJSON(t))
		}
		if t.Problem != "" {
			problems = append(problems, fmt.Errorf("messages are left in ActiveMQ's queue %q: %s", t.Queue, t.Problem))
		}
	}
	if !out.asJSON {
		err = out.printRows(rows)
	}
	err = cmp.Or(err, errors.Join(problems...))
	if err == nil {
		out.note(fmt.Sprintf("moved %s; these queues are now empty in ActiveMQ", english.Plural(taken, "message", "")))
	}
	return err
}
