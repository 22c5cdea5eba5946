package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/dustin/go-humanize/english"
	"github.com/schollz/progressbar/v3"
	"github.com/spf13/cobra"

	"github.com/postbag/postbag/adapter"
	"github.com/postbag/postbag/internal/backup"
	"github.com/postbag/postbag/internal/display"
	"github.com/postbag/postbag/internal/safefile"
)

// standardStream is the file name that stands for standard output or input.
const standardStream = "-"

type backupObject struct {
	File string `json:"file"`
	backup.Header
}

func (b backupObject) String() string {
	broker := "a broker" // a data directory need not have its name
	if b.Broker != "" {
		broker = fmt.Sprintf("broker %q", b.Broker)
	}
	return fmt.Sprintf("%s at %s: %s in %s and %s", broker, display.Time(b.Time),
		english.Plural(int(b.Messages), "message", ""), english.Plural(b.Queues, "queue", ""), english.Plural(b.Subscriptions, "subscription", ""))
}

type directoryBackupObject struct {
	backupObject
	Node       string   `json:"node"`
	LastRecord uint64   `json:"last_record"`
	Gaps       []string `json:"gaps"`
}

func newBackupCommand() *cobra.Command {
	var yes bool
	var dir string
	cmd := &cobra.Command{
		Use:   "backup FILE",
		Short: "Save a broker's store, as it is at one instant",
		Long: `Save a broker's store, as it is at one instant: queues, persistent messages with their
counts, durable subscriptions and the state of transfers. The broker goes on serving.
FILE appears only once it is whole, and - is standard output.

With --data, read the directory of a stopped node instead, which may be one of a replicated
group. The directory is not changed, and $TMPDIR needs room for a copy of it.

A backup has every send that was confirmed before it began, and no part of a transaction. It has
neither non-persistent messages nor the configuration. Until it ends, its messages stay on the
broker's disk even if they are consumed. It fails if that disk fills up, its connection is
interrupted, or it is not read for a minute. Four can run at once.

If a stopped node's store is damaged, the backup has what is left. The command then names each gap,
and exits with 1.`,
		Example: `  postbag backup /srv/backups/postbag-$(date +%F).backup
  postbag backup - --data /var/lib/postbag | gzip > postbag.backup.gz`,
		Args: argumentCount(1, 1),
	}
	yesFlag(cmd, &yes)
	parsedFlag(cmd, &dir, "data", parseNonEmpty, "read a stopped node's data directory, `DIR`, and connect to no broker")
	clientCommand(cmd, func(ctx context.Context, conn *connection, out *console, args []string) error {
		done, err := saveBackup(ctx, out, args[0], yes, conn.download)
		if err != nil {
			return err
		}
		return resultConsole(out, done.File).printResult(done, "backed up %s", done)
	})
	fromBroker := cmd.RunE
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if dir == "" {
			return fromBroker(cmd, args)
		}
		if cmd.Flags().Changed("url") {
			return usageError{errors.New("give --data for a stopped node or --url for a running broker, not both")}
		}
		asJSON, _ := cmd.Flags().GetBool("json") // every client command has it
		return backUpDirectory(cmd.Context(), newConsole(cmd, asJSON), dir, args[0], yes)
	}
	return cmd
}

func (c *connection) download(ctx context.Context, w io.Writer) error {
	return c.admin.Backup(ctx, w, c.timeout)
}

func backUpDirectory(ctx context.Context, out *console, dir, file string, yes bool) error {
	surviveClosedPipes() // or the copy of the store would be left behind
	var report adapter.BackupReport
	saved, err := saveBackup(ctx, out, file, yes, func(ctx context.Context, w io.Writer) (err error) {
		report, err = adapter.BackupDir(ctx, w, dir)
		return err
	})
	if err != nil {
		return err
	}
	out = resultConsole(out, file)
	done := directoryBackupObject{saved, report.Node, report.LastRecord, append([]string{}, report.Gaps...)}
	err = out.printResult(done, "backed up %s", saved)
	if err == nil && !out.asJSON {
		err = out.printResult(nil, "%s", describeProgress(report))
	}
	if err == nil && len(report.Gaps) > 0 {
		return fmt.Errorf("the backup was written, but may lack confirmed messages, because the store in %s has gaps: %s", dir, strings.Join(report.Gaps, "; "))
	}
	return err
}

func describeProgress(report adapter.BackupReport) string {
	if report.Node == "" {
		return fmt.Sprintf("the store had got to record %d of its journal", report.LastRecord)
	}
	return fmt.Sprintf("node %q had got to record %d of the journal; the other nodes may have confirmed more, so restore from the one with the highest number",
		report.Node, report.LastRecord)
}

// resultConsole keeps the result out of a backup that is on standard output.
func resultConsole(out *console, file string) *console {
	if file != standardStream {
		return out
	}
	return &console{stdout: out.stderr, stderr: out.stderr, asJSON: out.asJSON}
}

// saveBackup puts what write writes in a file, and checks it as it passes.
func saveBackup(ctx context.Context, out *console, file string, yes bool, write func(context.Context, io.Writer) error) (done backupObject, err error) {
	done.File = file
	save := func(to io.Writer) (err error) {
		ctx, stop := untilSignal(ctx)
		defer stop()
		bar := out.progress("backing up", -1, progressbar.OptionShowBytes(true))
		defer endProgress(bar)
		done.Header, err = checkBackup(io.MultiWriter(to, bar), func(w io.Writer) error { return write(ctx, w) })
		return orInterrupted(ctx, err)
	}
	switch {
	case file == standardStream && isTerminal(out.stdout):
		return done, usageError{errors.New("a backup is not text: redirect standard output, or name a file")}
	case file == standardStream:
		file = "standard output"
		err = save(out.stdout)
	default:
		err = out.confirmOverwrite(yes, file)
		if err == nil {
			err = safefile.Write(file, save)
		}
	}
	if err != nil {
		return done, fmt.Errorf("back up to %s: %w", file, err)
	}
	return done, nil
}

// checkBackup passes on what write writes, and returns the header if that is a whole backup.
func checkBackup(to io.Writer, write func(io.Writer) error) (backup.Header, error) {
	r, w := io.Pipe()
	ended := make(chan error, 1)
	go func() {
		err := write(w)
		w.CloseWithError(err)
		ended <- err
	}()
	header, err := backup.Read(io.TeeReader(r, to), nil)
	r.CloseWithError(err)
	return header, cmp.Or(<-ended, err)
}
