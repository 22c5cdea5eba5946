//go:build java

package integration

import (
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/postbag/postbag/adapter"
	"github.com/postbag/postbag/dmq"
	"github.com/postbag/postbag/jms"
	"github.com/postbag/postbag/jms/admin"
)

// importer runs the command, which reaches each broker through a proxy.
type importer struct {
	*rig
	binary string
	source *proxy
	output logBuffer
}

func (r *rig) importerFrom(source activeMQ) *importer {
	i := &importer{rig: r, binary: must(builtCommand())(r), source: newProxy(r)}
	i.source.SetTarget(source.address)
	r.Cleanup(func() {
		if r.Failed() {
			r.Log(i.output.String())
		}
	})
	return i
}

func (i *importer) begin(args ...string) *process {
	cmd := exec.Command(i.binary, append([]string{
		"import", "messages", "--json", "--timeout", "1m", "--url", i.clientURL(), "--user", root, "--from", "tcp://" + i.source.Address(), "--from-user", root,
	}, args...)...)
	cmd.Env = append(os.Environ(), "POSTBAG_PASSWORD="+passwordOf(root), "POSTBAG_FROM_PASSWORD="+passwordOf(root))
	return startProcess(i, &i.output, cmd)
}

type tally struct {
	Taken, Stored, Left, Depth int
	Earlier                    int `json:"stored_earlier"`
}

func (i *importer) complete(status int, args ...string) map[string]tally {
	i.Helper()
	p, tallies := i.begin(args...), map[string]tally{}
	for line := range p.lines {
		var row struct {
			Queue string
			tally
		}
		ok(i, json.Unmarshal([]byte(line), &row))
		tallies[row.Queue] = row.tally
	}
	equal(i, "exit status", p.cmd.ProcessState.ExitCode(), status)
	return tallies
}

func (i *importer) said(texts ...string) {
	i.Helper()
	for _, text := range texts {
		if !strings.Contains(i.output.String(), text) {
			i.Errorf("the importer did not say %q", text)
		}
	}
}

func (j java) importThroughKills(t *testing.T) {
	source := j.activeMQ(t)
	j.run(t, source.url, nil, "Stock.hundredThousand")
	r := newRig(t, ownProcess, withUsers(t, adapter.Config{Queues: []adapter.QueueConfig{{Name: "orders"}}}))
	i := r.importerFrom(source)
	const notes = jms.Queue("postbag.import")
	killAt := func(depth int, spoil func()) {
		p := i.begin()
		eventually(t, "the import has got further", func() bool { return r.info(orders).Depth >= depth })
		spoil()
		p.kill()
	}
	killAt(10_000, func() {})
	killAt(30_000, func() { r.proxy.LoseAnswers(); r.crash() })
	source.crash()
	killAt(50_000, func() { // stored, and never acknowledged
		before := r.info(notes).Depth
		i.source.LoseRequests()
		eventually(t, "a batch is in doubt", func() bool { return r.info(notes).Depth > before || r.info(notes).Depth >= 4 })
	})
	last := i.complete(0)["orders"]
	if last.Earlier == 0 || last.Taken != last.Stored+last.Earlier || last.Left != 0 || last.Depth != 90_000 {
		t.Errorf("the last run's tally is %+v", last)
	}
	j.run(t, source.url, nil, "Stock.hundredThousandHaveGone")
	equal(t, "queues", r.namesSeenBy(root), []string{"DMQ", "invoices", "orders"})

	n, previous := 0, ""
	for _, q := range []jms.Queue{"invoices", orders} {
		for m, err := range must(r.operator().CreateBrowser(r.ctx, q))(t).Messages(r.ctx) {
			ok(t, err)
			if textOf(m) != fmt.Sprint("order ", n) || m.Property("n") != int32(n) || m.CorrelationID != previous {
				t.Fatalf("in place %d, after %s, is %q with %v, which followed %s", n, previous, textOf(m), m.Properties(), m.CorrelationID)
			}
			n, previous = n+1, m.ID()
		}
	}
	equal(t, "messages", n, 100_000)
}

func (j java) importOfEveryKind(t *testing.T) {
	source := j.activeMQ(t)
	j.run(t, source.url, nil, "Stock.everyKind")
	expired := time.After(time.Second)
	r := newRig(t, overTCP, withUsers(t, adapter.Config{Queues: []adapter.QueueConfig{{Name: "small", MaxMessages: 1}}}))
	i := r.importerFrom(source)
	<-expired

	i.complete(1, "--from-user", "nobody")
	i.complete(1, "--queue", "smal")
	i.said("password is invalid", `ActiveMQ has no queue "smal"`)
	equal(t, "one queue", i.complete(0, "--queue", "copy.a"), map[string]tally{"copy.a": {Taken: 1, Stored: 1, Depth: 1}})
	equal(t, "tallies", i.complete(1), map[string]tally{
		"copy.a": {Depth: 1}, "copy.b": {Taken: 1, Stored: 1, Depth: 1}, "samples": {Taken: 6, Stored: 6, Depth: 6}, "poisoned": {},
		"small": {Left: 2}, "odd": {Taken: 3, Stored: 3, Left: 3, Depth: 3}, "expiring": {Taken: 1, Stored: 1, Depth: 1},
		"ActiveMQ.DLQ": {Taken: 2, Stored: 2, Depth: 2},
	})
	i.said("a blob message", "30 MiB", "more than 64 MiB", `"small" holds at most 1 messages`)
	j.run(t, source.url, nil, "Stock.whatCouldNotMoveIsUntouched")

	r.expectSamples("samples")
	_, consumer := r.consumer(jms.AutoAcknowledge, jms.Queue("expiring"))
	m := r.expect(consumer, 1, "in time")
	equal(t, "headers", []any{m.Priority(), m.Expiration().Sub(m.Timestamp())}, []any{8, time.Hour})
	dead := r.awaitDead(2)
	slices.SortFunc(dead, func(a, b *dmq.Entry) int { return strings.Compare(textOf(a.Message), textOf(b.Message)) })
	equal(t, "expired", []any{dead[0].Origin, dead[0].Cause}, []any{jms.Queue("expiring"), dmq.Expired})
	equal(t, "poison", []any{dead[1].Origin, dead[1].Cause, dead[1].Deliveries}, []any{jms.Queue("poisoned"), dmq.MaxDeliveries, 7})
	must(r.dmq().Reregister(r.ctx, dead[1].ID))(t)
	equal(t, "re-registered", r.drain("poisoned"), []string{"poison"})
}

func (j java) importOfSchedules(t *testing.T) {
	source := j.activeMQ(t)
	began := time.Now()
	j.run(t, source.url, nil, "ScheduledStock.fill")
	filled := time.Now()
	// The first policy is for killAfterItsFirstSchedule. What a composite queue kept must not be forwarded again.
	r := newRig(t, overTCP, withUsers(t, adapter.Config{Policies: []adapter.PolicyConfig{
		{Match: "postbag.import", MaxMessages: 1, WhenFull: adapter.WaitWhenFull},
		{Match: "kept", Forward: []adapter.ForwardConfig{{To: "kept"}, {To: "copies"}}},
	}}))
	i := r.importerFrom(source)

	// The first run is killed with a job stored here that ActiveMQ still has, and which then fires there too.
	j.run(t, source.url, nil, "ScheduledStock.oneThatIsDueSoon")
	i.killAfterItsFirstSchedule()
	j.run(t, source.url, nil, "ScheduledStock.thatOneHasFired")
	p := i.begin()
	eventually(t, "more are stored", func() bool { return len(r.schedules()) > 20 })
	p.kill()

	tallies := i.complete(1)
	equal(t, "jobs left", tallies["ActiveMQ.Scheduler.Management"].Left, 1)
	equal(t, "the job that fired at both brokers", tallies["soon"], tally{Taken: 1, Earlier: 1, Depth: 1})
	i.said("move each with --queue")
	i.complete(0, "--queue", "Consumer.B.VirtualTopic.>")
	for _, q := range []jms.Queue{"Consumer.A.VirtualTopic.X", "Consumer.B.VirtualTopic.>"} {
		_, consumer := r.consumer(jms.AutoAcknowledge, q)
		equal(t, "a virtual topic's queue", r.origins(consumer, 1), []string{"virtual in " + string(q) + " from VirtualTopic.X"})
	}
	equal(t, "what a forwarding queue kept", r.drain("kept"), []string{"kept"})
	equal(t, "its target", r.drain("copies"), nil)
	i.said("longer than its time to live", "of its 3 are left", "time zone")
	j.run(t, source.url, nil, "ScheduledStock.onlyTheHiddenOneIsLeft")

	byName := map[string][]admin.Schedule{}
	for _, s := range r.schedules() {
		name := fmt.Sprintf("%T %s", s.Destination, s.Destination)
		byName[name] = append(byName[name], s)
	}
	equal(t, "delayed messages", len(byName["jms.Queue later"]), 200)
	for name, want := range map[string]struct {
		after, period time.Duration
		repeats       int
	}{
		"jms.Queue left": {time.Hour, 0, 0}, "jms.Topic right": {time.Hour, 0, 0},
		"jms.Queue begun": {time.Hour, time.Hour, 1}, "jms.Topic endless": {2 * time.Hour, 2 * time.Hour, -1},
	} {
		equal(t, "the schedules of "+name, len(byName[name]), 1)
		got := byName[name][0]
		equal(t, "the repeats of "+name, []any{got.Period, got.Repeats}, []any{want.period, want.repeats})
		// The slack is that of a commit on a busy machine.
		if got.Due.Before(began.Add(want.after)) || got.Due.After(filled.Add(want.after+waitLimit)) {
			t.Errorf("%s is due %v after the start, want %v", name, got.Due.Sub(began), want.after)
		}
	}
	yearly := byName["jms.Queue yearly"][0]
	equal(t, "the cron job", []any{yearly.Cron, yearly.Due.Format("Jan 2 15:04")}, []any{"0 3 1 7 *", "Jul 1 03:00"})
	_, consumer := r.consumer(jms.AutoAcknowledge, jms.Queue("soon"))
	m := r.expect(consumer, 1, "soon")
	equal(t, "its property, priority and type", []any{m.Property("n"), m.Priority(), m.Type}, []any{int32(7), 8, ""})
	r.expectNone(consumer)
}

// killAfterItsFirstSchedule keeps ActiveMQ from hearing of it. The commit waits for room in the
// queue of notes, which is the signal that the importer has found the job.
func (i *importer) killAfterItsFirstSchedule() {
	const notes = jms.Queue("postbag.import")
	i.send(notes, "{}")
	p := i.begin("--queue", "soon")
	eventually(i, "the first commit waits", func() bool { return i.info(notes).WaitingProducers > 0 })
	i.source.LoseRequests()
	s, consumer := i.consumer(jms.AutoAcknowledge, notes)
	i.expect(consumer, 1, "{}")
	ok(i, s.Close())
	i.awaitDepth(notes, 1)
	p.kill()
	i.config.Policies = i.config.Policies[1:]
	i.restart()
	i.source.Cut()
}
