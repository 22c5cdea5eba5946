//go:build java

package integration

import (
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/postbag/postbag/adapter"
	"github.com/postbag/postbag/dmq"
	"github.com/postbag/postbag/jms"
)

// importer runs the command, which reaches each broker through a proxy.
type importer struct {
	*rig
	binary string
	source *proxy
	output logBuffer
}

func (r *rig) importerFrom(source activeMQ) *importer {
	i := &importer{rig: r, binary: filepath.Join(r.TempDir(), "postbag"), source: newProxy(r)}
	if output, err := exec.Command("go", "build", "-o", i.binary, "../cmd/postbag").CombinedOutput(); err != nil {
		r.Fatalf("%v\n%s", err, output)
	}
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
