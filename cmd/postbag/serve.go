package main

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"log/slog"
	"os"
	"path/filepath"

	"github.com/spf13/cobra"

	"github.com/postbag/postbag/adapter"
	"github.com/postbag/postbag/internal/hook"
)

var adapterHook = hook.Open(adapter.Broker{})

const (
	defaultListen  = "127.0.0.1:4222"
	defaultDataDir = "./postbag-data"
)

type serveOptions struct {
	configFile, dataDir, listen string
	// defaultData is the data directory if no other setting names one.
	defaultData string
	// http is nil without the flag, because an empty value overrides the file.
	http                *string
	logFormat, logLevel string
	checkOnly           bool
}

func newServeCommand() *cobra.Command {
	var o serveOptions
	cmd := &cobra.Command{
		Use:   "serve",
		Short: "Run a broker until SIGINT or SIGTERM",
		Long: `Run a broker until SIGINT or SIGTERM. SIGHUP reloads its configuration. The log goes to standard error.
Flags override POSTBAG_* variables, which override the configuration file.

The line "ready" says that clients can connect. A node with ha.mode logs "started" instead, and then
its role. A clean stop exits with 0, also during start-up; a second signal kills it.

--check opens no port and does not touch the data directory, so it can run beside the broker. It
does not say whether a change needs a restart.`,
		Example: "  postbag serve --data /var/lib/postbag --http 127.0.0.1:8222",
		Args:    argumentCount(0, 0),
		RunE: func(cmd *cobra.Command, _ []string) error {
			if o.checkOnly {
				return o.check(cmd.OutOrStdout(), o.logger(cmd.ErrOrStderr()))
			}
			return o.serve(cmd.Context(), o.logger(cmd.ErrOrStderr()))
		},
	}
	parsedFlag(cmd, &o.configFile, "config", parseNonEmpty, "read settings from a YAML, TOML, JSON or .properties `FILE`")
	parsedFlag(cmd, &o.dataDir, "data", parseNonEmpty, "keep messages in `DIR` (default "+defaultDataDir+")")
	parsedFlag(cmd, &o.defaultData, "default-data", parseNonEmpty, "keep messages in `DIR` unless the configuration names a directory")
	parsedFlag(cmd, &o.listen, "listen", parseAddress, "`ADDR` for clients; port 0 picks a free one (default "+defaultListen+")")
	parsedFlag(cmd, &o.http, "http", parseOptionalAddress, "`ADDR` for the console, /metrics, /healthz and /readyz (default none)")
	choiceFlag(cmd, &o.logFormat, "log-format", "`FORMAT` text or json (default text)", "text", "json")
	choiceFlag(cmd, &o.logLevel, "log-level", "`LEVEL` info or debug (default info)", "debug", "info")
	cmd.Flags().BoolVar(&o.checkOnly, "check", false, "check the settings and the files that they name, and start nothing")
	return cmd
}

func (o *serveOptions) logger(w io.Writer) *slog.Logger {
	options := new(slog.HandlerOptions)
	if o.logLevel == "debug" {
		options.Level = slog.LevelDebug
	}
	if o.logFormat == "json" {
		return slog.New(slog.NewJSONHandler(w, options))
	}
	return slog.New(slog.NewTextHandler(w, options))
}

func parseOptionalAddress(address string) (_ *string, err error) {
	if address != "" {
		_, err = parseAddress(address)
	}
	return &address, err
}

func (o *serveOptions) check(out io.Writer, logger *slog.Logger) error {
	config, err := o.config()
	if err != nil {
		return err
	}
	config.Logger = logger
	if err := adapterHook.Check(config); err != nil {
		return err
	}
	_, err = fmt.Fprintln(out, "the settings are valid")
	return err
}

func (o *serveOptions) serve(ctx context.Context, logger *slog.Logger) error {
	surviveClosedPipes()
	hangUps, stopWatching := watchHangUps()
	defer stopWatching()
	ctx, stop := untilSignal(ctx)
	defer stop()
	// Logged at once, because a long recovery may not notice the signal.
	stopping := make(chan struct{})
	defer context.AfterFunc(ctx, func() {
		logger.Info("stopping; a second signal kills")
		close(stopping)
	})()

	config, err := o.config()
	if err != nil {
		return err
	}
	config.Logger = logger
	broker, err := adapterHook.StartWithSource(ctx, config, o.config)
	if ctx.Err() == nil {
		if err != nil {
			return err
		}
		tuneCollector()
		announce(logger, broker, config)
		go o.reloadAtEach(ctx, hangUps, broker)
	}
	<-stopping
	if broker != nil {
		if err := broker.Close(); err != nil {
			return fmt.Errorf("stop the broker: %w", err)
		}
	}
	logger.Info("stopped")
	return nil
}

// reloadAtEach also makes up for a signal that came during the start.
func (o *serveOptions) reloadAtEach(ctx context.Context, signals <-chan os.Signal, broker *adapter.Broker) {
	for {
		select {
		case <-ctx.Done():
			return
		case <-signals:
			_ = adapterHook.ReloadFrom(ctx, broker, o.config) // the broker logs the outcome
		}
	}
}

func (o *serveOptions) config() (adapter.Config, error) {
	config, err := adapter.LoadConfig(o.configFile)
	if err != nil {
		return config, err
	}
	// On an external cluster the clients connect to that, unless they are given an address here.
	config.Listen = cmp.Or(o.listen, config.Listen)
	if config.HA.Mode != adapter.External {
		config.Listen = cmp.Or(config.Listen, defaultListen)
	}
	if o.http != nil {
		config.HTTP = *o.http
	}
	// Absolute, so that the log says where the messages are.
	config.DataDir, err = filepath.Abs(cmp.Or(o.dataDir, config.DataDir, o.defaultData, defaultDataDir))
	if err != nil {
		return config, fmt.Errorf("find the data directory: %w", err)
	}
	return config, nil
}

// announce does not call a node ready that may be a standby. The broker logs its role itself.
func announce(logger *slog.Logger, broker *adapter.Broker, config adapter.Config) {
	if config.HA.Mode != "" {
		logger.Info("started", "url", broker.URL(), "ha", config.HA.Mode, storageOf(config))
		return
	}
	logger.Info("ready", "url", broker.URL(), storageOf(config))
}

func storageOf(config adapter.Config) slog.Attr {
	if config.HA.Mode == adapter.External || config.HA.Mode == adapter.Database {
		return slog.Attr{}
	}
	if config.NonPersistent {
		return slog.Bool("persistent", false)
	}
	return slog.String("data", config.DataDir)
}
