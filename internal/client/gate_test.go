package client

import (
	"testing"
	"testing/synctest"
	"time"
)

func TestTheGateLetsASuspectRunAloneAndWaitsForAStragglerOnlyOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var g gate
		waitOf := func(alone bool) (time.Duration, func()) {
			began := time.Now()
			leave := g.enter(t.Context(), alone)
			return time.Since(began), leave
		}
		expect := func(who string, got, want time.Duration) {
			t.Helper()
			if got != want {
				t.Fatalf("%s waited %v, want %v", who, got, want)
			}
		}
		time.AfterFunc(time.Second, g.enter(t.Context(), false))
		waited, leave := waitOf(true)
		expect("a suspect behind a listener", waited, time.Second)

		time.AfterFunc(2*time.Second, leave)
		waited, straggler := waitOf(false)
		expect("a listener behind a suspect", waited, 2*time.Second)

		for _, want := range []time.Duration{gatePatience, 0} {
			waited, leave = waitOf(true)
			expect("a suspect behind a straggler", waited, want)
			leave()
		}
		straggler()

		_, leave = waitOf(true)
		defer leave()
		waited, _ = waitOf(false)
		expect("a listener behind a slow suspect", waited, gatePatience)
	})
}
