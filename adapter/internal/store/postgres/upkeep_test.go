//go:build postgres

package postgres

import (
	"context"
	"fmt"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/postbag/postbag/adapter/internal/store"
	"github.com/postbag/postbag/adapter/internal/store/storetest"
	"github.com/postbag/postbag/internal/pgtest"
)

const countBodies = "SELECT count(*) FROM postbag_store_body"

// holdOpen runs SQL in a transaction, which lasts until the result is called.
func holdOpen(t *testing.T, server *pgtest.Server, sql string) (end func()) {
	conn, err := pgx.Connect(t.Context(), pgtest.DSN(server.Address))
	check(t, err)
	end = func() { _ = conn.Close(context.Background()) }
	t.Cleanup(end)
	_, err = conn.Exec(t.Context(), "BEGIN ISOLATION LEVEL REPEATABLE READ; "+sql)
	check(t, err)
	return end
}

func TestRecoveryReadsNoBody(t *testing.T) {
	server := newServer(t)
	n := newMaster(t, server, time.Hour)
	n.write(puts(1, 1, 3, 10)...)
	holdOpen(t, server, "LOCK postbag_store_body")
	n.expectMessages(1, 3)
}

func TestQueuesShareABodyUntilTheLastHasSettledIt(t *testing.T) {
	server := newServer(t)
	n := newMaster(t, server, time.Hour)
	other := newNode(t, server.Address, "other", time.Hour)
	other.takeOver()
	shared := storetest.Put(1, 1, 10)
	shared.Copies = []store.Copy{{Key: store.Key{Queue: 2, Seq: 1}}, {Key: store.Key{Queue: 3, Seq: 7}}}
	for _, each := range []*node{n, other} {
		each.write(storetest.Define(1), storetest.Define(2), storetest.Define(3), shared)
	}
	for _, step := range []struct {
		op     store.Op
		bodies string
	}{{settles(1, 1, 1)[0], "2"}, {&store.Drop{Queue: 2}, "2"}, {settles(3, 7, 7)[0], "1"}} {
		n.write(step.op)
		if got := server.Value(countBodies); got != step.bodies {
			t.Errorf("after %T there are %s bodies, want %s", step.op, got, step.bodies)
		}
	}
}

func TestB1_APurgeAndADropDeleteTheirRowsOverSeveralWritesAndThroughARestart(t *testing.T) {
	const deep = 4 * maxRemovedMessages
	server := newServer(t)
	n := newMaster(t, server, time.Hour)
	n.write(&store.Define{Queue: 1, Definition: []byte(`{"name":"orders"}`)}, storetest.Define(2))
	n.write(append(puts(1, 1, deep+1, 10), puts(2, 1, deep, 10)...)...)
	n.store.Append(store.Entry{Ops: append(settles(1, 1, deep), &store.Drop{Queue: 2}), Urgent: true, Stored: func() { n.store.Abort(context.Canceled) }})
	<-n.store.Failed()
	if got, want := server.Value(countMessages), fmt.Sprint(2*deep+1-maxRemovedMessages); got != want {
		t.Errorf("one write has left %s rows, want %s", got, want)
	}
	if got := server.Value("SELECT messages FROM postbag_queues"); got != "1" {
		t.Errorf("the view shows %s messages", got)
	}
	n.expectMessages(1, 1)
	server.Await(countMessages, "1")
	server.Await(countBodies, "1")
	server.Await("SELECT count(*) FROM postbag_store_removal", "0")
}

func TestTheLogIsMergedByItself(t *testing.T) {
	server := newServer(t)
	n := newMaster(t, server, time.Hour)
	for range 3 {
		n.write(&store.SetValue{Name: "large", Value: make([]byte, minLogGrowth)})
	}
	server.Await("SELECT count(*) FROM postbag_store_log", "1")
	if got := len(n.takeOver().Values["large"]); got != minLogGrowth {
		t.Errorf("the value has %d bytes", got)
	}
}

func TestTheTablesShrinkOnceAnOldSnapshotHasEnded(t *testing.T) {
	const perWrite, writes = 4000, 60
	const areSmall = "SELECT sum(pg_total_relation_size(t)) < 4 << 20 FROM unnest('{postbag_store_message,postbag_store_body}'::regclass[]) t"
	server := newServer(t, "autovacuum=off", "fsync=off")
	n := newMaster(t, server, time.Hour)
	end := holdOpen(t, server, "SELECT 1")
	for first := uint64(1); first < perWrite*writes; first += perWrite {
		n.write(puts(1, first, first+perWrite-1, 200)...)
		n.write(settles(1, first, first+perWrite-1)...)
	}
	if server.Value(areSmall) != "f" {
		t.Fatal("the snapshot has kept no rows")
	}
	end()
	server.Await(areSmall, "t")
}

func TestB1_APurgeOfLargeMessagesIsSplitByItsBytes(t *testing.T) {
	const size, count = 1 << 20, 3 * maxRemovedBytes >> 20
	server := newServer(t, "fsync=off")
	n := newMaster(t, server, time.Hour)
	n.write(puts(1, 1, count, size)...)
	n.takeOver() // recovery must learn the sizes too
	n.store.Append(store.Entry{Ops: settles(1, 1, count), Urgent: true, Stored: func() { n.store.Abort(context.Canceled) }})
	<-n.store.Failed()
	if got, want := server.Value(countBodies), fmt.Sprint(count*2/3); got != want {
		t.Errorf("one write has left %s bodies, want %s", got, want)
	}
	n.expectMessages(1, 0)
}
