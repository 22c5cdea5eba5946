package simulation

import (
	"flag"
	"os"
	"runtime"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/postbag/postbag/internal/ledger"
)

var (
	firstSeed = flag.Uint64("simulate.seed", 1, "the first seed")
	crashes   = flag.Int("simulate.crashes", 800, "how many crashes to simulate in all")
	tracePath = flag.String("simulate.trace", "", "write the first seed's trace to this file")
)

func TestSimulation(t *testing.T) {
	seeds := uint64((*crashes + crashesPerSeed - 1) / crashesPerSeed)
	var next atomic.Uint64
	var mu sync.Mutex
	var sum ledger.Totals
	var workers sync.WaitGroup
	for range runtime.GOMAXPROCS(0) {
		workers.Go(func() {
			for i := next.Add(1) - 1; i < seeds && !t.Failed(); i = next.Add(1) - 1 {
				totals := playSeed(t, *firstSeed+i)
				mu.Lock()
				sum.Confirmed += totals.Confirmed
				sum.Arrived += totals.Arrived
				sum.Dead += totals.Dead
				sum.Revived += totals.Revived
				mu.Unlock()
			}
		})
	}
	workers.Wait()
	if t.Failed() {
		return
	}
	t.Logf("%d seeds and %d crashes: %d commits were confirmed; %d messages arrived, %d of them dead and %d re-registered",
		seeds, seeds*crashesPerSeed, sum.Confirmed, sum.Arrived, sum.Dead, sum.Revived)
	if sum.Arrived == 0 || (seeds > 10 && (sum.Dead == 0 || sum.Revived == 0)) {
		t.Error("the simulation did not do every kind of work")
	}
}

func playSeed(t *testing.T, seed uint64) ledger.Totals {
	w := newWorld(seed)
	if *tracePath != "" && seed == *firstSeed {
		file, err := os.Create(*tracePath)
		if err != nil {
			t.Error(err)
			return ledger.Totals{}
		}
		defer file.Close()
		w.trace = file
	}
	if problems := newScenario(w).play(); len(problems) > 0 {
		t.Errorf("seed %d has %d problems. Replay it with: make simulate SEED=%d CRASHES=1 TRACE=trace.txt\n%s",
			seed, len(problems), seed, strings.Join(problems[:min(len(problems), 10)], "\n"))
	}
	return w.ledger.Totals()
}

func TestOneSeedGivesTheSameTraceTwice(t *testing.T) {
	trace := func(seed uint64) []string {
		var text strings.Builder
		w := newWorld(seed)
		w.trace = &text
		newScenario(w).play()
		return strings.Split(text.String(), "\n")
	}
	var previous []string
	for seed := *firstSeed; seed < *firstSeed+uint64(max(*crashes/2000, 3)); seed++ {
		first, second := trace(seed), trace(seed)
		for i := range min(len(first), len(second)) {
			if first[i] != second[i] {
				t.Fatalf("seed %d differs at line %d:\n%s\n%s", seed, i+1, first[i], second[i])
			}
		}
		if len(first) != len(second) || slices.Equal(first, previous) {
			t.Fatalf("seed %d has traces of %d and %d lines, after one of %d", seed, len(first), len(second), len(previous))
		}
		previous = first
	}
}
