package client

import (
	"testing"
	"testing/synctest"
	"time"
)

func TestAnIsolatedMessageRunsByItselfAndWaitsForASlowListenerOnlyOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var l isolationLock
		waitOf := func(isolated bool) (time.Duration, func()) {
			began := time.Now()
			unlock := l.lock(t.Context(), isolated)
			return time.Since(began), unlock
		}
		expect := func(who string, got, want time.Duration) {
			t.Helper()
			if got != want {
				t.Fatalf("%s waited %v, want %v", who, got, want)
			}
		}
		time.AfterFunc(time.Second, l.lock(t.Context(), false))
		waited, unlock := waitOf(true)
		expect("an isolated message behind a listener", waited, time.Second)

		time.AfterFunc(2*time.Second, unlock)
		waited, straggler := waitOf(false)
		expect("a listener behind an isolated message", waited, 2*time.Second)

		for _, want := range []time.Duration{isolationTimeout, 0} {
			waited, unlock = waitOf(true)
			expect("an isolated message behind a slow listener", waited, want)
			unlock()
		}
		straggler()

		_, unlock = waitOf(true)
		defer unlock()
		waited, _ = waitOf(false)
		expect("a listener behind a slow isolated message", waited, isolationTimeout)
	})
}
