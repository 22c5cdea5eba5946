package main

import (
	"context"
	"fmt"
	"io"
	"iter"
	"slices"
	"unicode/utf8"

	"github.com/dustin/go-humanize/english"
	"github.com/spf13/cobra"

	"github.com/postbag/postbag/internal/safefile"
	"github.com/postbag/postbag/jms"
	"github.com/postbag/postbag/jms/admin"
)

type movedObject struct {
	Name     string `json:"name"`
	Messages int    `json:"messages"`
}

func newQueueExportCommand() *cobra.Command {
	var yes bool
	var query admin.MessageQuery
	cmd := &cobra.Command{
		Use:   "export QUEUE [FILE]",
		Short: "Copy a queue's messages to JSON Lines, with their types",
		Long: `Copy a queue's messages to JSON Lines, in FILE or on standard output, in order of arrival.
Delayed messages and those in flight are included. The queue keeps them all.`,
		Example: `  postbag queue export orders orders.jsonl
  postbag queue export orders --selector "region = 'EU'" | gzip > eu.jsonl.gz`,
		Args: argumentCount(1, 2),
	}
	selectorFlag(cmd, &query.Selector)
	yesFlag(cmd, &yes)
	return clientCommand(cmd, func(ctx context.Context, conn *connection, out *console, args []string) error {
		return queueError("export", args[0], export(ctx, conn, out, args[0], query, yes, fileArgument(args)))
	})
}

// fileArgument is "" for a standard stream.
func fileArgument(args []string) string {
	if len(args) < 2 || args[1] == "-" {
		return ""
	}
	return args[1]
}

func export(ctx context.Context, conn *connection, out *console, queue string, query admin.MessageQuery, yes bool, path string) error {
	// To a browser, a misspelt queue would look empty.
	if _, err := describeQueue(ctx, conn, queue); err != nil {
		return err
	}
	done := movedObject{Name: queue}
	list := func(ctx context.Context) iter.Seq2[admin.StoredMessage, error] {
		return conn.admin.Messages(ctx, admin.Source{Queue: queue}, query)
	}
	write := func(w io.Writer) error {
		ctx, stop := untilSignal(ctx)
		defer stop()
		for m, err := range whileAnswering(ctx, conn, list) {
			if err == nil {
				err = checkExportable(m.Message)
			}
			if err == nil {
				err = messageListing.printObject(&console{stdout: w}, m.Message)
			}
			if err != nil {
				return orInterrupted(ctx, err)
			}
			done.Messages++
		}
		return nil
	}
	if path == "" {
		return write(out.stdout)
	}
	if err := out.confirmOverwrite(yes, path); err != nil {
		return err
	}
	if err := safefile.Write(path, write); err != nil {
		return err
	}
	return out.printResult(done, "exported %s to %s", english.Plural(done.Messages, "message", ""), path)
}

// checkExportable refuses the text that JSON would change. Bodies and values have base64 instead.
func checkExportable(m *jms.Message) error {
	texts := appendNames([]string{m.ID(), m.CorrelationID, m.Type}, m.Properties())
	if fields, err := m.Map(); err == nil {
		texts = appendNames(texts, fields)
	}
	if slices.ContainsFunc(texts, func(text string) bool { return !utf8.ValidString(text) }) {
		return fmt.Errorf("message %s has a header or a name that is not UTF-8: leave it out with --selector, or use postbag backup", m.ID())
	}
	return nil
}

// appendNames adds the names in every map within a value.
func appendNames(names []string, value any) []string {
	switch v := value.(type) {
	case []any:
		for _, item := range v {
			names = appendNames(names, item)
		}
	case map[string]any:
		for name, item := range v {
			names = appendNames(append(names, name), item)
		}
	}
	return names
}
