//go:build disks

package integration

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/postbag/postbag/adapter"
	"github.com/postbag/postbag/jms"
	"github.com/postbag/postbag/jms/admin"
)

func TestU12_EveryConfirmedSendSurvivesAPowerCut(t *testing.T) {
	d := newDisk(t, 512<<20)
	r := newRig(t, ownProcess, adapter.Config{DataDir: d.dataDir()})
	var want []string
	// The rounds end before, during and after checkpoints.
	for round, count := range []int{1, 20, 400, 1500, 3} {
		for _, text := range numbered(count) {
			want = append(want, fmt.Sprint(round, text, strings.Repeat(".", 10<<10)))
			r.send(orders, want[len(want)-1])
		}
		unflushed := filepath.Join(d.mount, "unflushed")
		ok(t, os.WriteFile(unflushed, []byte("lost"), 0o600))
		r.kill()
		d.cutPower()
		if kept, _ := os.ReadFile(unflushed); len(kept) > 0 {
			t.Fatal("the power cut kept what was never flushed")
		}
		_ = os.Remove(unflushed) // its name may have survived
		r.start()
		equal(t, "depth", r.info(orders).Depth, len(want))
	}
	equal(t, "the queue", r.drain(orders), want)
}

func TestU13_AFullDiskRefusesSendsAndConsumersStillDrain(t *testing.T) {
	r := newRig(t, ownProcess, adapter.Config{DataDir: newDisk(t, 96<<20).dataDir()})
	for range 2 {
		var sent []string
		for {
			text := fmt.Sprint(len(sent), strings.Repeat(".", 64<<10))
			if _, err := r.producer().Send(r.ctx, orders, r.text(text)); err != nil {
				fails(t, err, jms.ErrFull, "disk")
				break
			}
			sent = append(sent, text)
		}
		if len(sent) < 300 {
			t.Fatalf("the disk took only %d messages", len(sent))
		}
		r.crash()
		equal(t, "the queue", r.drain(orders), sent)
		eventually(t, "the space is reclaimed", func() bool {
			return errorOf(r.producer().Send(r.ctx, invoices, jms.NewBytesMessage(make([]byte, 24<<20)))) == nil
		})
		r.drain(invoices)
		r.awaitReclaimed(4 << 20)
	}
}

func TestU13_ADiskThatAnotherProgramFillsLosesNothing(t *testing.T) {
	d := newDisk(t, 96<<20)
	r := newRig(t, ownProcess, adapter.Config{DataDir: d.dataDir()})
	sent := numbered(500)
	r.send(orders, sent...)
	free := d.fill()
	for {
		text := fmt.Sprint(len(sent), strings.Repeat(".", 64<<10))
		_, err := r.producer().Send(r.ctx, orders, r.text(text))
		if errors.Is(err, jms.ErrFull) {
			break
		}
		ok(t, err)
		sent = append(sent, text)
	}
	equal(t, "the queue", r.drain(orders), sent)
	free()
	eventually(t, "sends work again", func() bool { return r.trySend(r.producer(), invoices) == nil })
	r.crash()
	equal(t, "what came back", r.drain(orders), nil)
}

// The engine does not answer a write that fails, so the broker must not wait for that.
func TestU13_ADiskThatFillsUnderAWriteRestartsTheStoreAtOnce(t *testing.T) {
	d := newDisk(t, 256<<20)
	r := newRig(t, ownProcess, adapter.Config{DataDir: d.dataDir()})
	for tries := 0; !strings.Contains(r.log.String(), "ritical write error"); tries++ {
		if tries == 50 {
			t.Fatal("no write has failed")
		}
		r.send(orders, "so that the broker has just seen free space")
		free := d.fill()
		_ = errorOf(r.producer().Send(r.within(time.Second), orders, jms.NewBytesMessage(make([]byte, 1<<20)))) // it may be refused in time
		free()
		eventually(t, "sends are taken", func() bool { return r.trySend(r.producer(), orders) == nil })
	}
	r.awaitLog("the store failed")
	if log := r.log.String(); !regexp.MustCompile(`the store failed.*ritical write error`).MatchString(log) {
		t.Fatal("the store waited for an answer")
	}
}

func TestRunbookOfAFullDisk(t *testing.T) {
	const reports, events = jms.Queue("reports"), jms.Topic("events")
	r := newRig(t, ownProcess, adapter.Config{DataDir: newDisk(t, 96<<20).dataDir()})
	b := r.runbook("A full disk")
	b.actual["/mnt/spare"] = b.dir
	ok(t, admin.New(r.operator()).CreateSubscription(r.ctx, admin.DurableName{Name: "audit"}, admin.SubscriptionTerms{Topic: string(events), Shared: true}))
	r.send(events, "unread")
	r.send(orders, "kept")
	large, sent := r.text(strings.Repeat(".", 256<<10)), 0
	for errorOf(r.producer().Send(r.ctx, reports, large)) == nil {
		sent++
	}
	fails(t, errorOf(r.producer().Send(r.ctx, orders, large)), jms.ErrFull, "disk")

	b.step(fmt.Sprintf(`^reports +%d .* MiB `, sent))
	b.step(`^events +audit +true +1 `)
	b.step(`send stopped`)
	b.step()
	b.step(fmt.Sprintf(`^purged %d messages`, sent))
	b.step(`^purged 1 message `)
	eventually(t, "the space comes back", func() bool {
		return errorOf(r.producer().Send(r.ctx, invoices, jms.NewBytesMessage(make([]byte, 8<<20)))) == nil
	})
	b.step(`^Max bytes +10 GiB$`)
	b.step(`send open`)
	equal(t, "the copy's messages", bytes.Count(must(os.ReadFile(filepath.Join(b.dir, "reports.jsonl")))(t), []byte("\n")), sent)
	equal(t, "the other queue", r.drain(orders), []string{"kept"})
}
