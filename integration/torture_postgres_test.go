//go:build postgres && torture

package integration

import (
	"flag"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/postbag/postbag/adapter"
)

func TestTortureOfFailoverByADatabaseLease(t *testing.T) {
	d := newDatabase(t)
	g, ways := d.pair(time.Second, tortureConfig(adapter.Config{}))
	x := tortureGroup(t, g)
	x.inflict(slices.Concat(failoverFaults, []fault{
		{masterCutOff, 8, func(x *torture) {
			old := x.master()
			ways[old].cutOff()
			eventually(x, "another node takes over", func() bool { return x.master() != old })
			ways[old].SetTarget(d.Address)
			ways[old].Cut()
		}},
		{"master frozen past its lease", 4, func(x *torture) {
			defer x.master().freezeNode()()
			x.linger(3 * time.Second)
		}},
	}), x.untilFailovers(max(*tortureFailovers, 6), masterCutOff))
	x.pass()
}

var (
	tortureDatabaseKills = flag.Int("torture.database-kills", 2, "how often PostgreSQL is killed")
	torturePromotions    = flag.Int("torture.promotions", 1, "how often its synchronous standby is promoted")
)

func TestTortureOfFailoverOnADatabase(t *testing.T) {
	const databaseKilled, standbyPromoted = "database killed", "standby promoted"
	settings := []string{"synchronous_commit=off", "synchronous_standby_names=*", "wal_retrieve_retry_interval=100ms", "wal_keep_size=1GB"}
	primary := newDatabase(t, settings...)
	standby := primary.Standby(freeAddress(), settings...)
	g, ways := primary.group(3, shortLease, tortureConfig(adapter.Config{}))
	x := tortureGroup(t, g)
	// Now and then an outage outlasts the lease.
	outage := func() { x.linger([]time.Duration{time.Millisecond, 2 * shortLease}[x.random.IntN(2)]) }
	eachWay := func(do func(*proxy)) {
		for _, way := range ways {
			do(way)
		}
	}
	replaceMaster := func(isolate func(*rig) (mend func())) {
		old := x.master()
		defer isolate(old)()
		eventually(x, "another node takes over", func() bool { return x.master() != old })
	}
	failovers := x.untilFailovers(*tortureFailovers, masterFrozen, masterCutOff)
	x.inflict(slices.Concat(failoverFaults, []fault{
		{masterFrozen, 10, func(*torture) { replaceMaster((*rig).freezeNode) }},
		{masterCutOff, 10, func(*torture) { replaceMaster(func(old *rig) func() { return ways[old].Silence() }) }},
		{"the database's answers lost", 10, func(x *torture) {
			eachWay((*proxy).LoseAnswers)
			x.linger(100 * time.Millisecond)
			eachWay((*proxy).Cut)
		}},
		{databaseKilled, 20, func(*torture) {
			primary.Kill()
			outage()
			primary.Start()
		}},
		{standbyPromoted, 6, func(*torture) {
			primary.Kill()
			outage()
			ok(t, os.RemoveAll(filepath.Join(primary.Dir, "data")))
			primary.Server = standby
			primary.Column("SELECT pg_promote()")
			eachWay(func(way *proxy) { way.SetTarget(primary.Address) })
			standby = primary.Standby(freeAddress(), settings...)
		}},
	}), func() bool {
		return failovers() && x.faults[databaseKilled] >= *tortureDatabaseKills && x.faults[standbyPromoted] >= *torturePromotions
	})
	x.pass()
	primary.Await("SELECT count(*) FROM postbag_store_body", "0")
}
