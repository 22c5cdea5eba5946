package main

import (
	"fmt"
	"io"

	"github.com/spf13/cobra"

	"github.com/postbag/postbag/adapter"
	"github.com/postbag/postbag/internal/storeschema"
)

func newInitCommand() *cobra.Command {
	var o serveOptions
	cmd := &cobra.Command{
		Use:   "init",
		Short: "Create the store that a master and its standbys share",
		Long: `Create an empty store in the data directory, or with ha.mode database in the database, together
with its tables. With ha.mode database, shared_store or database_lease no node does that by
itself, so run this once, as the broker's user. A store that exists stays as it is.`,
		Example: "  postbag init --config /etc/postbag/postbag.yaml\n  postbag init --print-sql | psql --single-transaction",
		Args:    argumentCount(0, 0),
	}
	parsedFlag(cmd, &o.configFile, "config", parseNonEmpty, "read settings from a YAML, TOML, JSON or .properties `FILE`")
	parsedFlag(cmd, &o.dataDir, "data", parseNonEmpty, "create the store in `DIR` (default "+defaultDataDir+")")
	printSQL := cmd.Flags().Bool("print-sql", false, "only print the SQL that creates the database's tables")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		if *printSQL {
			_, err := io.WriteString(cmd.OutOrStdout(), storeschema.SQL())
			return err
		}
		config, err := o.config()
		if err != nil {
			return err
		}
		config.Logger = o.logger(cmd.ErrOrStderr())
		ctx, stop := untilSignal(cmd.Context())
		defer stop()
		if err := adapter.Init(ctx, config); err != nil {
			return orInterrupted(ctx, err)
		}
		return newConsole(cmd, false).printResult(nil, "%s", describeInit(config))
	}
	return cmd
}

func describeInit(config adapter.Config) string {
	switch {
	case config.NonPersistent:
		return "nothing to create: a non-persistent broker has no store"
	case config.HA.Mode == adapter.Database:
		return "the store in the database is ready"
	case config.HA.Mode == adapter.Replicated || config.HA.Mode == adapter.External:
		return fmt.Sprintf("nothing to create: with ha.mode %s the first master creates the store", config.HA.Mode)
	}
	return fmt.Sprintf("the store in %s is ready", config.DataDir)
}
