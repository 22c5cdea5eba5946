package bench

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/shirou/gopsutil/v4/process"

	"github.com/postbag/postbag/adapter"
	"github.com/postbag/postbag/jms"
	"github.com/postbag/postbag/jms/admin"
)

const (
	failoverWorkload = "failover"
	// failovers is how often the master is ended in each way.
	failovers = 9
)

// node is one postbag serve of a group.
type node struct {
	listen, dir string
	env         []string
	cmd         *exec.Cmd
}

type group []*node

// freeAddresses holds all of them open at once, so that they differ.
func freeAddresses(count int) (addresses []string, err error) {
	for range count {
		listener, err := net.Listen("tcp", "127.0.0.1:0")
		if err != nil {
			return nil, err
		}
		defer listener.Close()
		addresses = append(addresses, listener.Addr().String())
	}
	return addresses, nil
}

func (b *bench) planGroup() (g group, err error) {
	count := 2
	secret := rand.Text()
	if b.HA == string(adapter.Replicated) {
		count = 3
	}
	addresses, err := freeAddresses(2 * count)
	for i := 0; i < count && err == nil; i++ {
		n := &node{listen: addresses[i], dir: b.dir, env: []string{
			"POSTBAG_HA_MODE=" + b.HA, fmt.Sprint("POSTBAG_HA_NODE=n", i+1), fmt.Sprint("POSTBAG_MAX_DELIVERY_NUM=", poisonDeliveries),
			"POSTBAG_SYNC=" + string(cmp.Or(b.configured(adapter.Config{}).Sync, adapter.SyncAlways)),
		}}
		n.env = append(n.env, b.env...)
		if b.HA == string(adapter.Replicated) {
			n.dir = filepath.Join(b.dir, fmt.Sprint("n", i+1))
			n.env = append(n.env, "POSTBAG_HA_LISTEN="+addresses[count+i], "POSTBAG_HA_NODES="+strings.Join(addresses[count:], ","), "POSTBAG_HA_SECRET="+secret)
		}
		g = append(g, n)
	}
	return g, err
}

func (n *node) start(ctx context.Context) error {
	self, err := os.Executable()
	if err != nil {
		return err
	}
	n.cmd = exec.CommandContext(ctx, self, "serve", "--data", n.dir, "--listen", n.listen)
	n.cmd.Env = append(os.Environ(), n.env...)
	return n.cmd.Start()
}

func (n *node) end(signal os.Signal) {
	if n.cmd != nil && n.cmd.Process != nil {
		_ = errors.Join(n.cmd.Process.Signal(signal), n.cmd.Wait()) // it is meant to end
	}
}

func (g group) url() string {
	var addresses []string
	for _, n := range g {
		addresses = append(addresses, n.listen)
	}
	return "failover:(" + strings.Join(addresses, ",") + ")"
}

// settled waits until every node answers and every replica is current, and returns the master.
func (g group) settled(ctx context.Context) (*node, error) {
	ctx, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()
	for {
		reports, err := admin.Status(ctx, &jms.ConnectionFactory{URL: g.url()})
		at := slices.IndexFunc(reports, func(r admin.Node) bool { return r.Status.Role == admin.Master && r.Status.Ready })
		if at >= 0 && !slices.ContainsFunc(reports, func(r admin.Node) bool { return r.Err != nil || (r.Status.Ready && r.Status.Problem != "") }) &&
			!slices.ContainsFunc(reports[at].Status.Replicas, func(r admin.Replica) bool { return !r.Current }) {
			return g[at], nil
		}
		err = cmp.Or(err, pause(ctx, 20*time.Millisecond))
		if err != nil {
			return nil, fmt.Errorf("wait for the nodes: %w", err)
		}
	}
}

// withGroup runs a workload against a master and its standbys, each in a process of its own.
func (b *bench) withGroup(ctx context.Context) (err error) {
	lastSignal := os.Kill
	if b.HA == string(adapter.Database) {
		lastSignal = os.Interrupt // a store cannot be deleted while a lease runs
		var removeStore func() error
		b.env, removeStore, err = b.createDatabaseStore(ctx)
		if err != nil {
			return err
		}
		defer func() { err = errors.Join(err, removeStore()) }()
	}
	if b.HA == string(adapter.SharedStore) {
		if err := adapter.Init(ctx, adapter.Config{DataDir: b.dir, Logger: slog.New(slog.DiscardHandler)}); err != nil {
			return err
		}
	}
	g, err := b.planGroup()
	began := time.Now()
	for _, n := range g {
		defer n.end(lastSignal)
		err = errors.Join(err, n.start(ctx))
	}
	if err != nil {
		return err
	}
	master, err := g.settled(ctx)
	if err != nil {
		return err
	}
	b.measured.Store(&process.Process{Pid: int32(master.cmd.Process.Pid)})
	b.factory = &jms.ConnectionFactory{URL: g.url()}
	b.result.StartupMS, b.result.IdleMiB, b.result.Transport, b.result.HA = time.Since(began).Milliseconds(), b.residentMiB(), TCP, b.HA
	switch b.Workload {
	case failoverWorkload:
		return b.failover(ctx, g)
	case endureWorkload:
		return b.endure(ctx)
	}
	return b.measure(ctx)
}

// failover times how long after a signal to the master the next send is confirmed.
func (b *bench) failover(ctx context.Context, g group) error {
	r := b.newRound(b.Settings, &b.result)
	defer r.close()
	session, err := r.session(ctx, jms.AutoAcknowledge)
	if err == nil {
		err = r.prefill(ctx, 0, int64(b.Messages))
	}
	b.result.Messages, b.result.Depth, b.result.Scale = int64(b.Messages), b.Messages, map[string]float64{}
	send := func() error {
		b.result.Messages++
		_, err := session.CreateProducer().Send(ctx, r.a, r.message(r.filler, b.result.Messages))
		return err
	}
	for name, signal := range map[string]os.Signal{"kill": os.Kill, "stop": os.Interrupt} {
		var seconds []float64
		for b.enter(name); len(seconds) < failovers && err == nil; {
			var took time.Duration
			took, err = g.timeFailover(ctx, signal, send)
			seconds = append(seconds, took.Seconds())
		}
		slices.Sort(seconds)
		if err != nil {
			return err
		}
		b.note("after_"+name+"_median_s", seconds[failovers/2])
		b.note("after_"+name+"_worst_s", seconds[failovers-1])
	}
	return awaitDepth(ctx, session, r.a, b.result.Messages)
}

func (g group) timeFailover(ctx context.Context, signal os.Signal, send func() error) (time.Duration, error) {
	master, err := g.settled(ctx)
	// The pause lets a restarted node learn the routes, as an operator's would.
	err = cmp.Or(err, pause(ctx, time.Second), send())
	if err != nil {
		return 0, err
	}
	began := time.Now()
	master.end(signal)
	if err := send(); err != nil {
		return 0, err
	}
	return time.Since(began), master.start(ctx)
}
