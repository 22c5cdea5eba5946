package bench

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"time"

	"github.com/shirou/gopsutil/v4/process"

	"github.com/postbag/postbag/jms"
)

var (
	readyLine = regexp.MustCompile(`msg=ready url=(\S+)`)
	httpLine  = regexp.MustCompile(`msg="serving HTTP" url=(\S+)`)
)

// withServer runs a workload against postbag serve, in a process of its own
// whose memory and CPU can be told from the clients'. Its restart is kill -9.
func (b *bench) withServer(ctx context.Context, run func(*bench, context.Context) error) error {
	b.result.Scale = map[string]float64{}
	if b.Workload == cappedWorkload {
		release := b.capMemory()
		defer release()
	}
	kill := func() {}
	defer func() { kill() }()
	b.restart = func(ctx context.Context) (err error) {
		kill()
		kill, err = b.serve(ctx)
		return err
	}
	began := time.Now()
	if err := b.restart(ctx); err != nil {
		return err
	}
	b.result.StartupMS, b.result.IdleMiB = time.Since(began).Milliseconds(), b.residentMiB()
	b.result.Transport = TCP
	return run(b, ctx)
}

func (b *bench) serve(ctx context.Context) (kill func(), err error) {
	self, err := os.Executable()
	if err != nil {
		return func() {}, err
	}
	args := slices.Concat(b.launcher, []string{self, "serve", "--data", b.dir, "--listen", "127.0.0.1:0"})
	cmd := exec.CommandContext(ctx, args[0], args[1:]...)
	cmd.Env = append(os.Environ(), b.env...)
	if b.Durability == Periodic {
		cmd.Env = append(cmd.Env, "POSTBAG_SYNC=periodic")
	}
	log, err := cmd.StderrPipe()
	if err == nil {
		err = cmd.Start()
	}
	if err != nil {
		return func() {}, err
	}
	kill = func() {
		b.residentMiB()                                 // its peak ends with it
		_ = errors.Join(cmd.Process.Kill(), cmd.Wait()) // it is meant to die
	}
	b.measured.Store(&process.Process{Pid: int32(cmd.Process.Pid)})
	var last string
	for lines := bufio.NewScanner(log); lines.Scan(); last = lines.Text() {
		if found := httpLine.FindStringSubmatch(lines.Text()); found != nil {
			b.httpURL = found[1]
		}
		if ready := readyLine.FindStringSubmatch(lines.Text()); ready != nil {
			b.factory = &jms.ConnectionFactory{URL: ready[1]}
			go func() { _, _ = io.Copy(io.Discard, log) }()
			return kill, nil
		}
	}
	return kill, fmt.Errorf("the broker did not start: %s", last)
}

// idleCPU lets the broker finish what it was doing, and returns its share of
// one core, in percent, over the next five seconds.
func (b *bench) idleCPU(ctx context.Context) (float64, error) {
	b.enter("idling")
	if err := pause(ctx, 15*time.Second); err != nil {
		return 0, err
	}
	return b.measured.Load().PercentWithContext(ctx, 5*time.Second)
}

func pause(ctx context.Context, d time.Duration) error {
	select {
	case <-time.After(d):
	case <-ctx.Done():
	}
	return ctx.Err()
}

func (b *bench) diskMiB() float64 {
	var size int64
	_ = filepath.Walk(b.dir, func(_ string, file fs.FileInfo, err error) error {
		if err == nil { // files come and go meanwhile
			size += file.Size()
		}
		return nil
	})
	return float64(size >> 20)
}
