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
	var o serveOptions
	cmd := &cobra.Command{
		Use:   "restore FILE (--data DIR | --config FILE)",
		Short: "Put a backup in a new data directory, or in a database",
		Long: `Check a backup and put it in a new data directory, from which the broker loads it when it
starts, or with ha.mode database in the database. A damaged file is refused, and so is a store that
exists. For a replicated group, do this on every node before any starts. As FILE, - is standard input.

It leaves a checked copy, restore.backup, which the next master loads and removes, so allow room for
both. A start that is interrupted carries on where it was. A copy that the store has loaded already
is removed with a warning.`,
		Example: "  postbag restore postbag-2026-01-05.backup --data postbag-data\n  postbag restore postbag-2026-01-05.backup --config postbag.yaml",
		Args:    argumentCount(1, 1),
	}
	parsedFlag(cmd, &o.dataDir, "data", parseNonEmpty, "the new data directory, `DIR`")
	parsedFlag(cmd, &o.configFile, "config", parseNonEmpty, "restore into the store of the broker that this `FILE` configures")
	asJSON := jsonFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		config, err := restoreTarget(o)
		if err != nil {
			return err
		}
		config.Logger = o.logger(cmd.ErrOrStderr())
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
			return adapter.RestoreInto(ctx, io.TeeReader(interruptible(ctx, source), w), config)
		})
		if err != nil {
			return orInterrupted(ctx, err)
		}
		if config.HA.Mode == adapter.Database {
			return out.printResult(done, "restored %s; start the broker's nodes", done)
		}
		return out.printResult(done, "restored %s; start a broker on %s", done, config.DataDir)
	}
	return cmd
}

func restoreTarget(o serveOptions) (adapter.Config, error) {
	switch {
	case o.configFile == "" && o.dataDir == "":
		return adapter.Config{}, usageError{errors.New("--data is required, or --config")}
	case o.configFile == "":
		return adapter.Config{DataDir: o.dataDir}, nil
	}
	config, err := o.config()
	if err == nil && o.dataDir != "" && config.HA.Mode == adapter.Database {
		err = usageError{errors.New("--data has no use with ha.mode database")}
	}
	return config, err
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
