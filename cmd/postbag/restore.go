package main

import (
	"errors"
	"fmt"
	"io"
	"os"

	"github.com/spf13/cobra"

	"github.com/postbag/postbag/adapter"
)

func newRestoreCommand() *cobra.Command {
	var dir string
	cmd := &cobra.Command{
		Use:   "restore FILE --data DIR",
		Short: "Put a backup in a new data directory",
		Long: `Check a backup and put it in a new data directory, from which the broker loads it when it
starts. A damaged file is refused, and so is a directory that is in use or holds a store.
For a replicated group, do this on every node before any starts. As FILE, - is standard input.`,
		Example: "  postbag restore postbag-2026-01-05.backup --data postbag-data",
		Args:    argumentCount(1, 1),
	}
	parsedFlag(cmd, &dir, "data", parseNonEmpty, "the new data directory, `DIR`")
	asJSON := jsonFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) (err error) {
		if dir == "" {
			return usageError{errors.New("--data is required")}
		}
		out := newConsole(cmd, *asJSON)
		done := backupObject{File: args[0]}
		source, err := openBackup(out, done.File)
		if err != nil {
			return err
		}
		defer source.Close()
		ctx, stop := untilSignal(cmd.Context())
		defer stop()
		// It is read only once, because it may be a pipe.
		done.Header, err = checkBackup(io.Discard, func(w io.Writer) error {
			return adapter.Restore(ctx, io.TeeReader(interruptible(ctx, source), w), dir)
		})
		if err != nil {
			return orInterrupted(ctx, err)
		}
		return out.printResult(done, "restored %s; start a broker on %s", done, dir)
	}
	return cmd
}

func openBackup(out *console, file string) (io.ReadCloser, error) {
	switch {
	case file == standardStream && isTerminal(out.stdin):
		return nil, usageError{errors.New("a backup is not text: redirect standard input, or name a file")}
	case file == standardStream:
		return io.NopCloser(out.stdin), nil
	}
	source, err := os.Open(file)
	if err != nil {
		return nil, fmt.Errorf("restore: %w", err)
	}
	return source, nil
}
