package simulation

import (
	"container/heap"
	"fmt"
	"io"
	"math/rand/v2"
	"time"

	"github.com/postbag/postbag/internal/ledger"
)

// epoch is the wall clock at the start.
const epoch = int64(1_800_000_000 * time.Second)

// world is one thread of events in simulated time.
type world struct {
	random *rand.Rand
	now    time.Duration
	events eventHeap
	// scheduled orders the events of one instant.
	scheduled uint64
	ledger    *ledger.Ledger
	// trace, if set, takes all that the brokers store, log and send.
	trace io.Writer
	// faulty says that packets may go astray and advisories may be lost.
	faulty bool
	// deletions counts the log's lines about deleted messages.
	deletions int
}

type event struct {
	at     time.Duration
	number uint64
	run    func()
}

type eventHeap []event

func (h eventHeap) Len() int      { return len(h) }
func (h eventHeap) Swap(i, j int) { h[i], h[j] = h[j], h[i] }
func (h *eventHeap) Push(e any)   { *h = append(*h, e.(event)) }

func (h eventHeap) Less(i, j int) bool {
	return h[i].at < h[j].at || (h[i].at == h[j].at && h[i].number < h[j].number)
}

func (h *eventHeap) Pop() any {
	last := (*h)[len(*h)-1]
	*h = (*h)[:len(*h)-1]
	return last
}

func newWorld(seed uint64) *world {
	return &world{random: rand.New(rand.NewPCG(seed, 0)), ledger: ledger.New()}
}

func (w *world) after(delay time.Duration, run func()) {
	w.scheduled++
	heap.Push(&w.events, event{w.now + max(delay, 0), w.scheduled, run})
}

// run lets so much time pass.
func (w *world) run(span time.Duration) {
	// More events than this in one call mean that something spins.
	const maxEvents = 3_000_000
	end := w.now + span
	for count := 0; len(w.events) > 0 && w.events[0].at <= end; count++ {
		if count == maxEvents {
			panic(fmt.Sprintf("the simulation spins at %v", w.now))
		}
		next := heap.Pop(&w.events).(event)
		w.now = next.at
		next.run()
	}
	w.now = end
}

// upTo returns a random time above zero.
func (w *world) upTo(longest time.Duration) time.Duration {
	return 1 + time.Duration(w.random.Int64N(int64(longest)))
}

func (w *world) oneIn(n int) bool { return w.random.IntN(n) == 0 }

func pick[T any](w *world, choices ...T) T { return choices[w.random.IntN(len(choices))] }

func (w *world) tracef(format string, args ...any) {
	fmt.Fprintf(w.trace, "%v %s\n", w.now, fmt.Sprintf(format, args...))
}

// pipe delivers in order, after a random latency, until it is cut.
type pipe struct {
	world *world
	last  time.Duration
	cut   bool
}

func (p *pipe) send(deliver func()) {
	p.last = max(p.last, p.world.now+p.world.upTo(2*time.Millisecond))
	p.world.after(p.last-p.world.now, func() {
		if !p.cut {
			deliver()
		}
	})
}
