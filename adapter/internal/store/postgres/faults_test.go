//go:build postgres

package postgres

import (
	"testing"
	"time"

	"github.com/postbag/postbag/adapter/internal/store"
	"github.com/postbag/postbag/adapter/internal/store/storetest"
	"github.com/postbag/postbag/internal/pgtest"
)

const countMessages = "SELECT count(*) FROM postbag_store_message"

// newMaster has the empty queue 1.
func newMaster(t *testing.T, server *pgtest.Server, lease time.Duration) *node {
	t.Helper()
	n := newNode(t, server.Address, "postbag", lease)
	n.takeOver()
	n.write(storetest.Define(1))
	return n
}

func isClosed(c <-chan struct{}) bool {
	select {
	case <-c:
		return true
	default:
		return false
	}
}

func TestC10_AWriteWhoseAnswerIsLostTakesEffectOnce(t *testing.T) {
	server := newServer(t)
	n := newMaster(t, server, time.Hour)
	n.write(puts(1, 1, 1, 10)...) // so that the next is one round trip
	n.proxy.LoseAnswers()
	stored := n.append(puts(1, 2, 2, 10)...)
	server.Await(countMessages, "2")
	n.proxy.Cut()
	check(t, n.await(stored))
	n.write(puts(1, 3, 3, 10)...)
	n.expectMessages(1, 3)
}

func TestC10_WritesAndReadsWaitForADatabaseThatRestarts(t *testing.T) {
	server := newServer(t)
	n := newMaster(t, server, time.Hour)
	n.write(puts(1, 1, 1, 10)...)
	server.Kill()
	stored := n.append(puts(1, 2, 2, 10)...)
	read := make(chan int)
	go func() {
		envelopes, _ := n.store.Read(1, []uint64{1})
		read <- len(envelopes)
	}()
	server.Start()
	check(t, n.await(stored))
	if found := <-read; found != 1 {
		t.Errorf("the read found %d messages", found)
	}
	n.expectMessages(1, 2)
}

// hangInWrite leaves a transaction open that has the next write's number, as when COMMIT never arrives.
func (n *node) hangInWrite() {
	s, err := acquire(n.t.Context(), n.pool)
	check(n.t, err)
	n.t.Cleanup(s.release)
	check(n.t, s.send(n.t.Context(), begin[0], sql("SELECT postbag_store_append($1, $2, $3, '')", n.id, n.store.epoch, n.lastWrite.Load()+1)))
}

func TestC10_AWriteEndsTheSessionOfAnEarlierAttemptThatHangs(t *testing.T) {
	n := newMaster(t, newServer(t), time.Second)
	n.hangInWrite()
	n.write(puts(1, 1, 1, 10)...)
	n.expectMessages(1, 1)
}

func TestC9_AMasterThatIsFrozenWithinAWriteNeitherDelaysTheTakeoverNorWritesAfterIt(t *testing.T) {
	server := newServer(t)
	old := newMaster(t, server, time.Second)
	old.hangInWrite()
	successor := newNode(t, server.Address, "postbag", time.Second)
	successor.takeOver()
	// Once the log is merged, the old master's next number is free again.
	successor.write(puts(1, 1, 1, 10)...)
	_, err := successor.store.mergeLog(t.Context(), 0, successor.lastWrite.Load())
	check(t, err)
	if err := old.await(old.append(puts(1, 2, 2, 10)...)); !IsDeposed(err) {
		t.Errorf("the old master's write gave %v", err)
	}
	if err := old.store.Renew(t.Context()); !IsDeposed(err) {
		t.Errorf("the old master's renewal gave %v", err)
	}
	successor.expectMessages(1, 1)
}

func TestC9_ARunningLeaseIsNotTaken(t *testing.T) {
	server := newServer(t)
	master := newMaster(t, server, time.Hour)
	standby := newNode(t, server.Address, "postbag", time.Hour)
	lease, err := standby.ReadLease(t.Context())
	check(t, err)
	_, taken, err := standby.TakeOver(t.Context(), []byte("standby"))
	check(t, err)
	if taken || !lease.Running || lease.Own {
		t.Errorf("the standby read %+v, and took it: %t", lease, taken)
	}
	master.write(puts(1, 1, 1, 10)...)
	check(t, master.store.Release(t.Context()))
	standby.expectMessages(1, 1)
}

// atCommit runs PL/pgSQL as each write commits.
func atCommit(server *pgtest.Server, body string) {
	server.Column(`CREATE FUNCTION at_commit() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN ` + body + `; RETURN NULL; END $$;
		CREATE CONSTRAINT TRIGGER at_commit AFTER INSERT ON postbag_store_message INITIALLY DEFERRED FOR EACH ROW EXECUTE FUNCTION at_commit()`)
}

func TestSynchronousCommitIsRaisedAndNeverLowered(t *testing.T) {
	server := newServer(t)
	n := newMaster(t, server, time.Hour)
	server.Column("CREATE TABLE seen (seq bigint, setting text)")
	atCommit(server, "INSERT INTO seen VALUES (NEW.seq, current_setting('synchronous_commit'))")
	for i, setting := range []string{"off", "local", "remote_write", "remote_apply"} {
		server.Set("synchronous_commit", setting)
		n.pool.Reset()
		n.write(puts(1, uint64(i+1), uint64(i+1), 10)...)
	}
	if got := server.Value("SELECT setting FROM seen ORDER BY seq"); got != "on,on,on,remote_apply" {
		t.Errorf("the writes committed with %s", got)
	}
}

// Behind a pooler, nothing can be set for the session.
func TestTheServersTimeoutsAndIsolationDoNotApply(t *testing.T) {
	server := newServer(t)
	n := newMaster(t, server.Pooler(freeAddress(t), 4), time.Hour)
	server.Column(`CREATE FUNCTION slowly() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN PERFORM pg_sleep(1.5); RETURN NULL; END $$;
		CREATE TRIGGER slowly AFTER INSERT ON postbag_store_body EXECUTE FUNCTION slowly()`)
	server.Set("default_transaction_isolation", "serializable")
	server.Set("idle_in_transaction_session_timeout", "1s")
	server.Set("statement_timeout", "1s")
	n.pool.Reset()
	snapshot, err := n.store.Snapshot(t.Context())
	check(t, err)
	n.write(puts(1, 1, 1, 10)...)
	check(t, snapshot.Entries(func([]byte) error { return nil }))
	if n.log.has("a write has failed") || server.Value("SELECT count(*) FROM pg_stat_activity WHERE state = 'idle in transaction'") == "0" {
		t.Error("the write was cancelled, or the snapshot's session was ended")
	}
}

// In both cases the rows are visible, and only the primary has them.
func TestC10_AWriteIsNotConfirmedUntilTheSynchronousStandbyHasIt(t *testing.T) {
	for _, interrupt := range []string{"pg_cancel_backend", "pg_terminate_backend"} {
		t.Run(interrupt, func(t *testing.T) {
			server := newServer(t, "client_min_messages=error")
			n := newMaster(t, server, time.Hour)
			server.Set("synchronous_standby_names", "absent")
			n.pool.Reset()
			const waiting = " FROM pg_stat_activity WHERE wait_event = 'SyncRep'"
			var stored <-chan struct{}
			// The setting reaches the committing sessions by way of another process.
			seq := uint64(0)
			for server.Value("SELECT count(*)"+waiting) == "0" {
				if stored == nil || isClosed(stored) {
					seq++
					stored = n.append(puts(1, seq, seq, 10)...)
				}
			}
			first := server.Value("SELECT backend_xid" + waiting)
			server.Column("SELECT " + interrupt + "(pid)" + waiting)
			server.Await("SELECT count(*)"+waiting+" AND backend_xid::text <> '"+first+"'", "1")
			if isClosed(stored) {
				t.Error("the write was confirmed")
			}
			server.Set("synchronous_standby_names", "")
			check(t, n.await(stored))
			n.expectMessages(1, int(seq))
		})
	}
}

func TestADatabaseThatWentBackInTimeStopsTheMasterAndIsLogged(t *testing.T) {
	const alarm = "GONE BACK IN TIME"
	for _, takesOverFirst := range []string{"the master", "the standby"} {
		t.Run(takesOverFirst, func(t *testing.T) {
			server := newServer(t)
			master := newMaster(t, server, time.Second)
			standby := newNode(t, server.Address, "postbag", time.Second)
			replica := server.Standby(freeAddress(t))
			replica.Stop()
			master.write(puts(1, 1, 1, 10)...)
			server.Stop()
			replica.Start()
			replica.Column("SELECT pg_promote()")
			standby.proxy.SetTarget(replica.Address)
			if takesOverFirst == "the standby" {
				standby.takeOver()
				for range 3 { // it passes the master's last number
					standby.write(&store.Beat{})
				}
				if !standby.log.has("was promoted") {
					t.Error("a node that had seen no write did not notice the new timeline")
				}
			}
			master.proxy.SetTarget(replica.Address)
			if master.await(master.append(puts(1, 2, 2, 10)...)) == nil {
				t.Fatal("the master wrote on")
			}
			if master.log.has(alarm) {
				t.Fatal("the alarm came before the lease was read")
			}
			master.expectMessages(1, 0)
			if !master.log.has(alarm) {
				t.Error("the loss was not logged")
			}
		})
	}
}

func TestAnOrdinaryTakeoverRaisesNoAlarm(t *testing.T) {
	server := newServer(t)
	first := newMaster(t, server, time.Second)
	second := newNode(t, server.Address, "postbag", time.Second)
	for i, n := range []*node{second, first, first, second} {
		n.takeOver()
		n.write(puts(1, uint64(i+1), uint64(i+1), 10)...)
	}
	for _, alarm := range []string{"GONE BACK IN TIME", "was promoted"} {
		if first.log.has(alarm) || second.log.has(alarm) {
			t.Errorf("a node logged %q", alarm)
		}
	}
}

// pauseCommits holds each transaction that updates a table at its commit, until the result is called.
func pauseCommits(t *testing.T, server *pgtest.Server, table string) (resume func()) {
	server.Column(`CREATE FUNCTION pause() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN PERFORM pg_advisory_xact_lock_shared(1); RETURN NULL; END $$;
		CREATE CONSTRAINT TRIGGER pause AFTER UPDATE ON ` + table + ` INITIALLY DEFERRED FOR EACH ROW EXECUTE FUNCTION pause()`)
	return holdOpen(t, server, "SELECT pg_advisory_xact_lock(1)")
}

const countWaiting = "SELECT count(*) FROM pg_locks WHERE NOT granted"

func inBackground(call func() error) <-chan error {
	result := make(chan error, 1)
	go func() { result <- call() }()
	return result
}

func TestC10_AnAttemptThatArrivesLateDuringAMergeRevivesNothing(t *testing.T) {
	server := newServer(t)
	n := newMaster(t, server, time.Hour)
	ops := puts(1, 1, 1, 10)
	late, err := newWrite(n.id, ops, depths{})
	check(t, err)
	appended := sql("SELECT postbag_store_append($1, $2, $3, $4)", n.id, n.store.epoch, n.lastWrite.Load()+1, late.changes)
	n.write(ops...)
	n.write(settles(1, 1, 1)...)
	n.write(storetest.Define(2))
	resume := pauseCommits(t, server, "postbag_store_log")
	merged := inBackground(func() error {
		_, err := n.store.mergeLog(t.Context(), 0, n.lastWrite.Load())
		return err
	})
	server.Await(countWaiting, "1")
	arrived := inBackground(func() error { return n.transact(t.Context(), appended, late.statements[0]) })
	server.Await(countWaiting, "2")
	resume()
	check(t, <-merged)
	if <-arrived == nil {
		t.Error("the late attempt took effect")
	}
	n.expectMessages(1, 0)
}

func TestC9_AStandbyLeavesAnothersTakeoverAloneUnlessThatIsFrozen(t *testing.T) {
	server := newServer(t)
	first := newNode(t, server.Address, "postbag", time.Hour)
	patient, impatient := newNode(t, server.Address, "postbag", time.Hour), newNode(t, server.Address, "postbag", time.Second)
	resume := pauseCommits(t, server, "postbag_store")
	takeOver := func(n *node) error {
		_, _, err := n.TakeOver(t.Context(), []byte("node"))
		return err
	}
	frozen := inBackground(func() error { return takeOver(first) })
	server.Await(countWaiting, "1")
	session := server.Value("SELECT pid FROM pg_locks WHERE NOT granted")
	check(t, takeOver(patient))
	server.Await("SELECT pid FROM pg_locks WHERE NOT granted", session)
	ended := inBackground(func() error {
		defer resume()
		return <-frozen
	})
	impatient.takeOver()
	if <-ended == nil {
		t.Error("the frozen node took over too")
	}
}

func TestC10_ARepeatedWriteEndsNoBackup(t *testing.T) {
	n := newMaster(t, newServer(t), time.Second)
	n.write(puts(1, 1, 1, 10)...)
	snapshot, err := n.store.Snapshot(t.Context())
	check(t, err)
	n.hangInWrite()
	n.write(puts(1, 2, 2, 10)...)
	check(t, snapshot.Entries(func([]byte) error { return nil }))
}

func TestAnIdleMasterNoticesThatTheDatabaseWentBack(t *testing.T) {
	server := newServer(t)
	n := newMaster(t, server, time.Hour)
	check(t, n.store.Renew(t.Context()))
	server.Column("DELETE FROM postbag_store_log WHERE number = (SELECT max(number) FROM postbag_store_log)")
	if err := n.store.Renew(t.Context()); !IsDeposed(err) {
		t.Errorf("the renewal gave %v", err)
	}
}

func TestC10_ANewNodeLearnsThatTheDatabaseRestartedUnderTheLastMaster(t *testing.T) {
	server := newServer(t)
	newMaster(t, server, time.Hour)
	for _, want := range []bool{false, true} {
		lease, err := newNode(t, server.Address, "postbag", time.Hour).ReadLease(t.Context())
		check(t, err)
		if lease.Interrupted != want {
			t.Errorf("Interrupted is %t", lease.Interrupted)
		}
		server.Stop()
		server.Start()
	}
}
