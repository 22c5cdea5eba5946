//go:build unix

package integration

import (
	"flag"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/postbag/postbag/adapter"
	"github.com/postbag/postbag/internal/wire"
)

var (
	tortureSeed  = flag.Uint64("torture.seed", 1, "the seed of the faults and the messages")
	tortureKills = flag.Int("torture.kills", 8, "how often the broker is killed")
)

const brokerKills, diskFilled = "broker killed", "disk filled"

// fault is something that goes wrong, and then comes right again.
type fault struct {
	name   string
	weight int
	apply  func(*torture)
}

var processFaults = append([]fault{
	{brokerKills, 30, func(x *torture) { x.crash() }},
	{brokerKills, 10, (*torture).crashDuringRecovery},
	{"broker stopped cleanly", 3, func(x *torture) { x.restart() }},
}, linkFaults...)

var linkFaults = []fault{
	{"broker frozen", 3, func(x *torture) { x.freeze(x.master().child) }},
	{"client killed", 20, (*torture).killClient},
	{"client frozen", 4, func(x *torture) { x.freeze(x.clients[x.random.IntN(len(x.clients))].process) }},
	{"connections cut", 5, func(x *torture) { x.eachProxy((*proxy).Cut) }},
	{"answers lost", 5, func(x *torture) { x.spoilClients((*proxy).LoseAnswers) }},
	{"requests lost", 3, func(x *torture) { x.spoilClients((*proxy).LoseRequests) }},
}

func (x *torture) eachProxy(do func(*proxy)) {
	for _, node := range x.machines() {
		do(node.proxy)
	}
}

func (x *torture) spoilClients(spoil func(*proxy)) {
	x.eachProxy(spoil)
	x.linger(50 * time.Millisecond)
	x.eachProxy((*proxy).Cut)
}

// linger lets the work go on for a random time, so that faults fall anywhere.
func (x *torture) linger(upTo time.Duration) { time.Sleep(time.Duration(x.random.Int64N(int64(upTo)))) }

func (x *torture) crashDuringRecovery() {
	x.kill()
	recovering := spawn(x, role{Broker: &brokerRole{x.config}}, &x.log)
	x.linger(x.startUp)
	recovering.kill()
	if len(recovering.lines) == 0 {
		x.faults["broker killed again before it was ready"]++
	}
	if x.random.IntN(2) == 0 {
		x.killClient()
	}
	x.start()
}

func (x *torture) killClient() {
	i := x.random.IntN(len(x.clients))
	c := x.clients[i]
	c.kill()
	if c.job != reviving { // each DMQ keeps its operator
		c.at = x.placeFor(c.job)
	}
	x.clients[i] = x.hire(c.job, c.at)
}

// freeze sometimes outlasts the lease.
func (x *torture) freeze(p *process) {
	ok(x, p.cmd.Process.Signal(syscall.SIGSTOP))
	x.linger(300 * time.Millisecond)
	if x.random.IntN(4) == 0 {
		time.Sleep(wire.Lease + time.Second)
	}
	ok(x, p.cmd.Process.Signal(syscall.SIGCONT))
}

// inflict applies random faults until it has had enough. Between two, the
// producers must get on, and now and then for long enough to reach a checkpoint.
func (x *torture) inflict(faults []fault, enough func() bool) {
	var lots []fault
	for _, f := range faults {
		lots = append(lots, slices.Repeat([]fault{f}, f.weight)...)
	}
	for !enough() && !x.Failed() {
		before := x.ledger.Confirmed()
		eventually(x, "the producers get on", func() bool { return x.ledger.Confirmed() >= before+30 })
		x.linger(200 * time.Millisecond)
		if x.random.IntN(12) == 0 {
			x.linger(3 * time.Second)
		}
		f := lots[x.random.IntN(len(lots))]
		f.apply(x)
		x.faults[f.name]++
	}
}

func (x *torture) killed(times int) func() bool {
	return func() bool { return x.faults[brokerKills] >= times }
}

func TestTortureByKills(t *testing.T) {
	for _, mode := range []adapter.SyncMode{adapter.SyncAlways, adapter.SyncPeriodic} {
		t.Run(string(mode), func(t *testing.T) {
			t.Parallel()
			x := newTorture(t, *tortureSeed, adapter.Config{Sync: mode}, "")
			x.inflict(processFaults, x.killed(*tortureKills))
			x.pass()
		})
	}
}

func (x *torture) mustFind(problem string) {
	x.Helper()
	problems := x.finish()
	if !slices.ContainsFunc(problems, func(found string) bool { return strings.HasPrefix(found, problem) }) {
		x.Fatalf("the checker found nothing %s, but %q", problem, problems[:min(len(problems), 5)])
	}
}

func TestTheTortureFindsAPlantedBug(t *testing.T) {
	for _, planted := range []bug{confirmsFromMemory, commitsApart} {
		t.Run(string(planted), func(t *testing.T) {
			t.Parallel()
			x := newTorture(t, *tortureSeed, adapter.Config{}, planted)
			eventually(t, "the work is under way", func() bool { return x.ledger.Confirmed() > 1000 })
			x.inflict(processFaults[:1], x.killed(2))
			x.mustFind(string(planted))
		})
	}
}
