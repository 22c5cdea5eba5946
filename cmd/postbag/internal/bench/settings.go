// Package bench measures a broker through Postbag's public API, with the same
// work and the same checks as the ActiveMQ harness in bench/activemq.
package bench

import (
	"cmp"
	"errors"
	"maps"
	"slices"
	"time"

	"github.com/postbag/postbag/adapter"
)

// Settings choose a run. A zero Size, Seconds, Messages or PageSize means the workload's default.
type Settings struct {
	Workload, Durability, Transport string
	Producers, Consumers            int
	Size, Batch                     int
	Seconds, Messages, Warmup       int
	// Rate is the sends a second of paced.
	Rate int
	// PageSize is ActiveMQ's setting, and is only echoed.
	PageSize int
	// Restart restarts the broker between the pre-filling and the clock.
	Restart bool
	// HA, if set, is the ha.mode of brokers in processes of their own.
	HA string
	// DSN is the database of that mode or of inserts, and Hold how long another client keeps a transaction open there.
	DSN  string
	Hold time.Duration
	// RTT is the round trip of a link.
	RTT time.Duration
	// Progress is told, a few times a second, what is going on.
	Progress func(phase string, messages int64)
}

// The values of Durability and Transport.
const (
	Fsync, Periodic = "fsync", "periodic"
	VM, TCP         = "vm", "tcp"
)

// Workloads returns the names of the workloads.
func Workloads() []string {
	return slices.Concat(slices.Sorted(maps.Keys(workloads)), []string{transferWorkload, forwardWorkload, failoverWorkload, endureWorkload},
		slices.Sorted(maps.Keys(scaleWorkloads)), slices.Sorted(maps.Keys(shapes)))
}

func (s *Settings) prefilled() bool { return workloads[s.Workload].depth > 0 }

// Resolve fills in the workload's defaults, and refuses settings that contradict it.
func (s *Settings) Resolve() error {
	if s.Workload == insertsWorkload {
		s.Size = cmp.Or(s.Size, insertsSize)
	}
	s.Size = cmp.Or(s.Size, shapes[s.Workload].size, 1024)
	s.Messages = cmp.Or(s.Messages, shapes[s.Workload].messages)
	isScale := scaleWorkloads[s.Workload] != nil || shapes[s.Workload].run != nil
	switch isTransfer := s.Workload == transferWorkload || s.Workload == forwardWorkload; {
	case (s.Rate > 0) != (s.Workload == "paced"):
		return errors.New("--rate is for paced, which needs it")
	case s.RTT > 0 && !isTransfer:
		return errors.New("--rtt is for transfer and forward")
	case s.HA != "" && (s.Restart || isTransfer || isScale):
		return errors.New("--ha is for failover and the workloads that ActiveMQ's harness has, without --restart")
	case (s.DSN != "") != (s.HA == string(adapter.Database) || s.Workload == insertsWorkload):
		return errors.New("--dsn is for --ha database and for inserts, which need it")
	case s.Hold > 0 && s.Workload != endureWorkload:
		return errors.New("--hold is for endure")
	case s.Workload == endureWorkload && (s.DSN == "" || s.Seconds > 0 || (s.Messages > 0 && s.Messages < 5)):
		return errors.New("endure needs --ha database and five messages or more, and takes no --seconds")
	case s.Workload == endureWorkload:
		s.Messages = cmp.Or(s.Messages, 5_000_000)
		return nil
	case s.Workload == failoverWorkload && (s.HA == "" || s.Seconds > 0):
		return errors.New("failover needs --ha, and takes no --seconds")
	case s.Workload == failoverWorkload:
		s.Producers, s.Consumers, s.Messages = 1, 0, cmp.Or(s.Messages, 10_000)
		return nil
	case isScale:
		return nil
	case isTransfer && s.Seconds == 0 && !s.Restart:
		s.Producers, s.Consumers, s.Messages = 1, 1, cmp.Or(s.Messages, 100_000)
		return nil
	case isTransfer:
		return errors.New("--seconds and --restart are not for transfer and forward")
	case workloads[s.Workload].run == nil:
		return errors.New("--workload is required")
	case s.Seconds > 0 && (s.prefilled() || s.Messages > 0):
		return errors.New("--seconds is for send, pipe, topic, virtual, latency and paced, without --messages")
	case s.Restart && !s.prefilled():
		return errors.New("--restart is for drain, tx, selector and poison")
	}
	if s.Workload == "tx" && s.Batch == 1 {
		s.Messages = cmp.Or(s.Messages, 5_000)
	}
	s.Messages = cmp.Or(s.Messages, workloads[s.Workload].depth)
	if s.Messages == 0 {
		s.Seconds = cmp.Or(s.Seconds, 5)
	}
	switch {
	case s.prefilled():
		s.Producers = 0
	case s.Workload == "send":
		s.Consumers = 0
	case s.Workload == "latency":
		s.Producers = 1
		s.Consumers = 1
	}
	return nil
}

// Result is the line of JSON that a run prints.
type Result struct {
	Peer       string `json:"peer"`
	Workload   string `json:"workload"`
	Durability string `json:"durability"`
	Transport  string `json:"transport"`
	HA         string `json:"ha,omitempty"`
	Producers  int    `json:"producers"`
	Consumers  int    `json:"consumers"`
	Size       int    `json:"size"`
	Batch      int    `json:"batch,omitempty"`
	Messages   int64  `json:"messages"`
	Rate       int64  `json:"msgs_per_s"`
	P50        int64  `json:"p50_us,omitempty"`
	P99        int64  `json:"p99_us,omitempty"`
	P999       int64  `json:"p999_us,omitempty"`
	Depth      int    `json:"depth,omitempty"`
	PageSize   int    `json:"page_size,omitempty"`
	Stalled    *bool  `json:"stalled,omitempty"`
	// ConcurrentStore is always false: a message is stored before it is delivered.
	ConcurrentStore bool  `json:"concurrent_store"`
	StartupMS       int64 `json:"startup_ms"`
	IdleMiB         int64 `json:"rss_idle_mib"`
	PeakMiB         int64 `json:"rss_peak_mib"`
	// Scale holds the figures that are particular to a workload that ActiveMQ's harness lacks.
	Scale map[string]float64 `json:"scale,omitempty"`
}
