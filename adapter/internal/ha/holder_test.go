package ha

import (
	"context"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/gofrs/flock"
)

func holdDirectory(t *testing.T, dir, node string) (*flock.Flock, *Term) {
	t.Helper()
	lock, err := Lock(dir, false)
	if err != nil {
		t.Fatal(err)
	}
	term, err := startTerm(t.Context(), dir, lock, Identity{Node: node, Host: node})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(term.Release)
	return lock, term
}

// Closing the lock behind the master's back stands for a file server that takes it back.

func TestS3_AMasterNoticesThatItsLockWasTakenBack(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		lock, term := holdDirectory(t, t.TempDir(), "n1")
		time.Sleep(time.Second)
		if term.Err() != nil {
			t.Fatalf("the term ended while the lock was held: %v", context.Cause(term))
		}
		lock.Close()
		time.Sleep(trustTime)
		if cause := context.Cause(term); cause == nil || !strings.Contains(cause.Error(), "taken back") {
			t.Errorf("the term's end is %v", cause)
		}
	})
}

func TestS3_TheNextHolderOfALockThatWasTakenBackStartsOnlyAfterTheLastHasStopped(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		dir := t.TempDir()
		lock, first := holdDirectory(t, dir, "n1")
		if err := first.Check(); err != nil {
			t.Fatal(err)
		}
		lock.Close()
		_, second := holdDirectory(t, dir, "n2")
		if first.Err() == nil || first.Check() == nil {
			t.Error("the last master may still write")
		}
		first.Release()
		time.Sleep(time.Second)
		if second.Err() != nil {
			t.Errorf("the next master's term ended: %v", context.Cause(second))
		}
	})
}

func TestC1_ACleanStopHandsTheLockOverWithoutAWait(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		dir, began := t.TempDir(), time.Now()
		_, first := holdDirectory(t, dir, "n1")
		first.Release()
		holdDirectory(t, dir, "n2")
		if waited := time.Since(began); waited > 0 {
			t.Errorf("the next master waited for %v", waited)
		}
	})
}
