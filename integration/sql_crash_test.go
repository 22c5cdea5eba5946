//go:build postgres

package integration

import (
	"strconv"
	"syscall"
	"testing"

	"github.com/postbag/postbag/adapter"
)

// crashDatabase is kill -9 of one of the server's processes, after which the
// server ends the others and recovers from its log.
func (s *sqlRig) crashDatabase() {
	db := s.connect(s.dsnAt(s.server.Address), nil, nil)
	victim, observer := must(db.Conn(s.ctx))(s), must(db.Conn(s.ctx))(s)
	defer victim.Close()
	defer observer.Close()
	var pid int
	ok(s, victim.QueryRowContext(s.ctx, `SELECT pg_backend_pid()`).Scan(&pid))
	ok(s, syscall.Kill(pid, syscall.SIGKILL))
	eventually(s, "the server crashes", func() bool { return observer.PingContext(s.ctx) != nil })
	s.db = s.connect(s.dsnAt(s.server.Address), nil, nil)
	eventually(s, "the server recovers", func() bool { return s.db.PingContext(s.ctx) == nil })
}

func TestSQLOrdersOutlastKillsOfWorkersBrokerAndDatabase(t *testing.T) {
	const rounds, perRound = 12, 100
	s := newDatabase(t).rig(parallelRig(t, ownProcess, adapter.Config{}))
	start := func() *process {
		worker := s.spawn(sqlRole{Book: true, Relay: true})
		worker.expect("ready")
		return worker
	}
	workers, texts := []*process{start(), start()}, numbered(rounds*perRound)
	for round := range rounds {
		s.fill(orders, texts[round*perRound:][:perRound])
		eventually(s, "round "+strconv.Itoa(round)+" is under way", func() bool { return s.count(`bookings`) > round*perRound+5 })
		switch round % 6 {
		case 2:
			s.crash()
		case 5:
			s.crashDatabase()
		default:
			workers[round%2].kill()
			workers[round%2] = start()
		}
	}
	s.settled(texts...)
	s.awaitDead(0)
}
