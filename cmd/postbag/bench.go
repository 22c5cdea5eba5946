package main

import (
	"fmt"
	"os"
	"runtime/pprof"
	"strconv"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"

	"github.com/postbag/postbag/adapter"
	"github.com/postbag/postbag/cmd/postbag/internal/bench"
	"github.com/postbag/postbag/internal/message"
)

func newBenchCommand() *cobra.Command {
	s := bench.Settings{Durability: bench.Fsync, Transport: bench.VM, Producers: 1, Consumers: 1, Batch: 1, Warmup: 10}
	var profile string
	cmd := &cobra.Command{
		Use:   "bench --workload NAME",
		Short: "Measure a broker of its own, and print one line of JSON",
		Long: `Measure a broker of its own, and print one line of JSON. The store is made under
$TMPDIR, which must be a real disk. It exits with 1 when a count is wrong.`,
		Example: "  postbag bench --workload pipe --transport tcp --producers 16 --consumers 16",
		Args:    argumentCount(0, 0),
		RunE: func(cmd *cobra.Command, _ []string) error {
			if err := s.Resolve(); err != nil {
				return usageError{err}
			}
			return runBench(cmd, s, profile)
		},
	}
	const most = 999_999_999
	parsedFlag(cmd, &s.Workload, "workload", parseChoice(bench.Workloads()...), "`NAME`: "+strings.Join(bench.Workloads(), ", "))
	parsedFlag(cmd, &s.Durability, "durability", parseChoice(bench.Fsync, bench.Periodic), "`MODE`: fsync (default) or periodic")
	parsedFlag(cmd, &s.Transport, "transport", parseChoice(bench.VM, bench.TCP), "`KIND`: vm (default), which is in-process, or tcp")
	parsedFlag(cmd, &s.Producers, "producers", parseIntBetween(1, 10_000), "`N` producers, for send, pipe, topic, virtual, paced and endure (default 1)")
	parsedFlag(cmd, &s.Consumers, "consumers", parseIntBetween(1, 10_000), "`N` consumers, for pipe, topic, virtual, paced, drain, tx, selector, poison and endure (default 1)")
	parsedFlag(cmd, &s.Size, "size", parseIntBetween(8, message.MaxBody), "the body's `BYTES` (default 1024, unless the workload has its own)")
	parsedFlag(cmd, &s.Seconds, "seconds", parseIntBetween(1, most), "send for `S` seconds, in send, pipe, topic, virtual, latency and paced (default 5)")
	parsedFlag(cmd, &s.Messages, "messages", parseIntBetween(1, most), "send `N` messages, or fill the queue with them first; for a workload of scale, its size")
	parsedFlag(cmd, &s.Rate, "rate", parseIntBetween(1, 1_000_000), "`N` sends a second, for paced")
	parsedFlag(cmd, &s.Batch, "batch", parseIntBetween(1, most), "`N` messages per commit, for tx (default 1)")
	parsedFlag(cmd, &s.Warmup, "warmup", parseIntBetween(0, most), "`S` untimed seconds of the same workload first (default 10)")
	parsedFlag(cmd, &s.PageSize, "page-size", parseIntBetween(1, most), "ActiveMQ's setting `N`, which has no effect here")
	parsedFlag(cmd, new(bool), "concurrent-store", strconv.ParseBool, "ActiveMQ's setting `BOOL`, which has no effect here")
	cmd.Flags().BoolVar(&s.Restart, "restart", false, "restart the broker once the queue is filled, so that it has nothing cached")
	parsedFlag(cmd, &s.RTT, "rtt", parseDuration, "the link's round trip, a `DURATION`, for transfer and forward (default 0)")
	parsedFlag(cmd, &s.HA, "ha", parseChoice(string(adapter.Database), string(adapter.SharedStore), string(adapter.Replicated)),
		"run a master and standbys in this `MODE`: database, shared_store or replicated")
	parsedFlag(cmd, &s.DSN, "dsn", parseNonEmpty, "the PostgreSQL `DSN` for --ha database or inserts, where it makes a store or a schema and deletes it again")
	parsedFlag(cmd, &s.Hold, "hold", parseDuration, "for endure, the `DURATION` of another client's transaction (default 0)")
	parsedFlag(cmd, &profile, "cpu-profile", parseNonEmpty, "write a profile of this process to `FILE`")
	return cmd
}

func runBench(cmd *cobra.Command, s bench.Settings, profile string) error {
	ctx, stop := untilSignal(cmd.Context())
	defer stop()
	if profile != "" {
		file, err := os.Create(profile)
		if err != nil {
			return err
		}
		defer file.Close()
		if err := pprof.StartCPUProfile(file); err != nil {
			return err
		}
		defer pprof.StopCPUProfile()
	}
	out := newConsole(cmd, true)
	const clearLine = "\r\x1b[K"
	if began := time.Now(); isTerminal(out.stderr) {
		s.Progress = func(phase string, messages int64) {
			fmt.Fprintf(out.stderr, "%s%3.0f s  %s: %s messages", clearLine, time.Since(began).Seconds(), phase, humanize.Comma(messages))
		}
	}
	result, err := bench.Run(ctx, s)
	if s.Progress != nil {
		fmt.Fprint(out.stderr, clearLine)
	}
	if err != nil {
		return fmt.Errorf("bench %s: %w", s.Workload, err)
	}
	return out.printJSON(result)
}
