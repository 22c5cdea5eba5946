package main

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/dustin/go-humanize/english"
	"github.com/spf13/cobra"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/postbag/postbag/internal/hook"
	"github.com/postbag/postbag/internal/message"
	"github.com/postbag/postbag/internal/wire"
	"github.com/postbag/postbag/jms"
)

var jmsHook = hook.Open(jms.Session{})

// maxLine holds the largest message, with every byte escaped.
const maxLine = 256 << 20

type importOptions struct {
	fromLine int
	asNew    bool
}

func newQueueImportCommand() *cobra.Command {
	var o importOptions
	cmd := &cobra.Command{
		Use:   "import QUEUE [FILE]",
		Short: "Send the messages of JSON Lines to a queue",
		Long: `Send the messages in FILE, or on standard input, to a queue. The lines are those of
queue export, or of browse, receive or dmq list with --json. The least is {"body":"text"}.
Each message keeps its ID, timestamp and expiry, so one that has expired dies at once.
All are sent or none, up to 100,000 messages or 256 MiB; more take several steps.

An error or an interrupt says with which --from-line to go on. Importing a file twice sends its
messages twice, and a policy's forward applies. A queue whose name reads as a pattern must exist,
and takes its admin.

The keys destination, original_destination, original_id, delivery_count and redelivered are not
imported. An error names the line that has an unknown or repeated key, or a value that does not fit.`,
		Example: `  postbag queue import orders orders.jsonl
  postbag dmq list --origin orders --json | ./mend | postbag queue import orders --as-new`,
		Args: argumentCount(1, 2),
	}
	parsedFlag(cmd, &o.fromLine, "from-line", parseIntFrom(1), "start at line `N`, to go on after a failure")
	cmd.Flags().BoolVar(&o.asNew, "as-new", false, "give each message a new ID and timestamp, no delay, and its whole time to live again")
	return clientCommand(cmd, func(ctx context.Context, conn *connection, out *console, args []string) error {
		return queueError("import into", args[0], o.run(ctx, conn, out, args[0], fileArgument(args)))
	})
}

func (o *importOptions) run(ctx context.Context, conn *connection, out *console, queue, path string) error {
	source := out.stdin
	if path != "" {
		file, err := os.Open(path)
		if err != nil {
			return err
		}
		defer file.Close()
		source = file
	} else if isTerminal(source) {
		return errors.New("give a FILE, or pipe the lines in")
	}
	to := message.Destination{Name: queue}
	if err := checkImport(ctx, conn, to); err != nil {
		return err
	}
	batch := &importBatch{conn: conn, out: out, literal: to.IsPattern()}
	ctx, stop := untilSignal(ctx)
	defer stop()
	if err := o.send(ctx, batch, to, interruptible(ctx, source)); err != nil {
		return batch.explain(ctx, err)
	}
	return out.printResult(movedObject{queue, batch.stored}, "imported %s into queue %q", english.Plural(batch.stored, "message", ""), queue)
}

// checkImport fails before any line is read.
func checkImport(ctx context.Context, conn *connection, to message.Destination) error {
	if !to.IsPattern() {
		return conn.sendRaw(ctx, &wire.CheckSend{Destination: to})
	}
	if _, err := describeQueue(ctx, conn, to.Name); err != nil {
		return fmt.Errorf("the name reads as a pattern, so a queue must have exactly that name: %w", err)
	}
	return nil
}

func (o *importOptions) send(ctx context.Context, batch *importBatch, to message.Destination, source io.Reader) error {
	// Bytes that are not UTF-8 are left as they are, so that they can be refused.
	lines := bufio.NewScanner(transform.NewReader(source, unicode.BOMOverride(transform.Nop)))
	lines.Buffer(nil, maxLine)
	number := 1
	for ; lines.Scan(); number++ {
		if number < o.fromLine || len(bytes.TrimSpace(lines.Bytes())) == 0 {
			continue
		}
		e, err := parseMessage(lines.Bytes(), to, o.asNew, time.Now())
		if err != nil {
			return fmt.Errorf("line %d: %w", number, err)
		}
		if err := batch.add(ctx, e, number); err != nil {
			return err
		}
	}
	if errors.Is(lines.Err(), bufio.ErrTooLong) {
		return fmt.Errorf("line %d is longer than %d MiB", number, maxLine>>20)
	}
	if err := lines.Err(); err != nil {
		return err
	}
	return batch.commit(ctx)
}

// importBatch is the messages of one commit.
type importBatch struct {
	conn *connection
	out  *console
	// literal says that the queue's name reads as a pattern.
	literal bool
	sends   [][]byte
	bytes   int
	// firstLine and lastLine are those of the sends, and stored counts the messages before them.
	firstLine, lastLine int
	stored              int
}

func (b *importBatch) add(ctx context.Context, e *message.Envelope, line int) error {
	data := e.Encode()
	if len(b.sends) == wire.MaxTransactionMessages || b.bytes+len(data) > wire.MaxTransactionBytes {
		if err := b.commit(ctx); err != nil {
			return err
		}
		// Said now, in case this process is killed.
		b.out.note(fmt.Sprintf("stored up to line %d", b.lastLine))
	}
	if len(b.sends) == 0 {
		b.firstLine = line
	}
	b.sends = append(b.sends, data)
	b.bytes += len(data)
	b.lastLine = line
	return nil
}

// commit allows for its size on top of --timeout.
func (b *importBatch) commit(ctx context.Context) error {
	if len(b.sends) == 0 {
		return nil
	}
	const slowestRate = 4 << 20
	extended := *b.conn
	extended.timeout += time.Duration(b.bytes) * time.Second / slowestRate
	if err := extended.sendRaw(ctx, &wire.Commit{Sends: b.sends, Literal: b.literal}); err != nil {
		return err
	}
	b.stored += len(b.sends)
	b.sends = nil
	b.bytes = 0
	return nil
}

func (b *importBatch) explain(ctx context.Context, err error) error {
	inDoubt := errors.Is(err, jms.ErrOutcomeUnknown)
	err = orInterrupted(ctx, err)
	switch {
	case inDoubt:
		return fmt.Errorf("%w; lines %d to %d are all in the queue or none is: look before you import them again", err, b.firstLine, b.lastLine)
	case b.stored > 0:
		return fmt.Errorf("%w; %s messages were imported: go on with --from-line %d", err, humanize.Comma(int64(b.stored)), b.firstLine)
	}
	return fmt.Errorf("%w; nothing was imported", err)
}

// sendRaw goes below package jms, whose producer would give each message a new ID and timestamp.
func (c *connection) sendRaw(ctx context.Context, command wire.Command) error {
	return c.request(ctx, func(ctx context.Context) error {
		_, err := jmsHook.Session(c.session).Ask(ctx, command)
		return err
	})
}
