package bench

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strings"
	"time"
)

// cpuTick is the least CPU time that the system reports.
const cpuTick = 10 * time.Millisecond

// residentMiB gives 0 while there is no process to measure. It keeps the peak up to date.
func (b *bench) residentMiB() int64 {
	p := b.measured.Load()
	if p == nil {
		return 0
	}
	memory, err := p.MemoryInfo()
	if err != nil {
		return 0
	}
	mib := int64(memory.RSS >> 20)
	b.peak.Store(max(b.peak.Load(), mib, highWaterMiB(p.Pid)))
	return mib
}

// highWaterMiB returns the most that a process has had resident, or 0 where the system does not say.
func highWaterMiB(pid int32) int64 {
	status, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", pid))
	_, rest, _ := strings.Cut(string(status), "VmHWM:")
	var kib int64
	_, _ = fmt.Sscan(rest, &kib)
	return kib >> 10
}

// cpuTime gives 0 for a process that has ended.
func (b *bench) cpuTime() time.Duration {
	times, err := b.measured.Load().Times()
	if err != nil {
		return 0
	}
	return time.Duration((times.User + times.System) * float64(time.Second))
}

// awaitQuiet waits until the broker uses little more than a bystander causes, and returns how long it was busy.
func (b *bench) awaitQuiet(ctx context.Context) (busy time.Duration, err error) {
	// The quiet must outlast the pause between two rounds of the broker's maintenance.
	const sample, quietCPU, quietFor = 250 * time.Millisecond, 50 * time.Millisecond, 1250 * time.Millisecond
	for began := time.Now(); time.Since(began) < busy+quietFor; {
		before := b.cpuTime()
		if err := pause(ctx, sample); err != nil {
			return busy, err
		}
		if b.cpuTime()-before > quietCPU {
			busy = time.Since(began)
		}
		if busy > trialTimeout {
			return busy, errors.New("the broker is still busy after " + trialTimeout.String())
		}
	}
	return busy, nil
}
