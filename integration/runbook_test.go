package integration

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/postbag/postbag/adapter"
	"github.com/postbag/postbag/dmq"
	"github.com/postbag/postbag/jms"
	"github.com/postbag/postbag/jms/admin"
	"github.com/postbag/postbag/mdb"
)

// runbook runs the commands of one section of docs/operations.md, in their order. It fails if the test leaves any out.
type runbook struct {
	*rig
	commands []string
	dir      string
	// actual has the values that stand in for the examples' IDs and paths.
	actual map[string]string
}

func (r *rig) runbook(heading string) *runbook {
	_, section, _ := strings.Cut(string(must(os.ReadFile("../docs/operations.md"))(r)), "\n## "+heading+"\n")
	section, _, _ = strings.Cut(section, "\n## ")
	b := &runbook{rig: r, dir: r.TempDir(), actual: map[string]string{}}
	for line := range strings.Lines(section) {
		if command := strings.TrimSpace(line); strings.HasPrefix(command, "postbag ") {
			b.commands = append(b.commands, command)
		}
	}
	r.Cleanup(func() {
		if len(b.commands) > 0 && !r.Failed() {
			r.Errorf("the test leaves out %q", b.commands)
		}
	})
	return b
}

// step answers any question with yes, and checks that the output matches each pattern.
func (b *runbook) step(patterns ...string) {
	b.Helper()
	b.next(false, patterns)
}

func (b *runbook) failingStep(patterns ...string) {
	b.Helper()
	b.next(true, patterns)
}

func (b *runbook) next(mustFail bool, patterns []string) {
	b.Helper()
	if len(b.commands) == 0 {
		b.Fatal("the runbook has no further command")
	}
	command := b.commands[0]
	b.commands = b.commands[1:]
	for example, actual := range b.actual {
		command = strings.ReplaceAll(command, example, actual)
	}
	cmd := exec.CommandContext(b.ctx, "sh", "-c", command)
	cmd.Dir, cmd.Stdin = b.dir, strings.NewReader("y\n")
	cmd.Env = []string{"PATH=" + filepath.Dir(must(builtCommand())(b)), "POSTBAG_URL=" + b.url}
	output, err := cmd.CombinedOutput()
	if (err != nil) != mustFail {
		b.Fatalf("%s: %v\n%s", command, err, output)
	}
	for _, pattern := range patterns {
		if !regexp.MustCompile("(?m)" + pattern).Match(output) {
			b.Fatalf("%s: nothing matches %s in:\n%s", command, pattern, output)
		}
	}
}

func TestRunbookOfAStuckMessage(t *testing.T) {
	r := parallelRig(t, overTCP, adapter.Config{})
	b := r.runbook("A stuck message")
	id := r.post(r.producer(), orders, r.text("stuck", "JMSXGroupID", "g")).MessageID
	r.post(r.producer(), orders, r.text("behind it", "JMSXGroupID", "g"))
	b.actual["ID:7kq2"] = id
	hung := make(chan struct{})
	r.handle(mdb.ActivationSpec{Destination: orders}, func(ctx context.Context, d *mdb.Delivery) error {
		if d.Message.ID() == id {
			close(hung)
			<-ctx.Done()
			return ctx.Err()
		}
		return forward(ctx, d)
	})
	await(t, hung, "the handler")

	program := fmt.Sprintf(`pid %d on `, os.Getpid())
	b.step(`^` + id + ` .* in_flight +1 +stuck +held for \S+ by connection \w+ \(root, 127\.0\.0\.1:\d+, .*` + program)
	b.step(`^orders +\w+ .* 127\.0\.0\.1:\d+ +go .* ` + id + ` .*` + program)
	b.failingStep(`connection \w+ \(go, user "root", address "127\.0\.0\.1:\d+", program .*`+program, `--force`)
	equal(t, "the depth", r.info(orders).Depth, 2)
	b.step(`^dead-lettered ` + id + ` \(possibly processed\)`)
	b.step(` orders +operator +1 +stuck +possibly processed`)
	r.awaitDepth(invoices, 1)
	b.actual["1-42"] = r.awaitDead(1)[0].ID
	b.step(`^re-registered `)
	r.awaitDepth(invoices, 2)
	equal(t, "the invoices", r.drain(invoices), []string{"behind it", "stuck"})
}

func TestRunbookOfAGrowingQueue(t *testing.T) {
	r := parallelRig(t, overTCP, adapter.Config{})
	b := r.runbook("A growing queue")
	ok(t, admin.New(r.operator()).CreateQueue(r.ctx, "orders", admin.QueueSettings{MaxMessages: 60}))
	var urgent, reports []string
	r.inBulk(func(p *jms.Producer) {
		for _, n := range numbered(30) {
			reports, urgent = append(reports, "report "+n), append(urgent, "order "+n)
			r.post(p, orders, r.text("report "+n, "kind", "report"))
			r.post(p, orders, r.text("order "+n, "kind", "order"))
		}
	})
	fails(t, r.trySend(r.producer(), orders), jms.ErrFull)

	b.step(`^Depth +60$`, `^Consumers +0$`)
	b.step(`^no consumers$`)
	b.step(` ready +0 +report `)
	b.step(`^Max messages +500000$`)
	r.send(orders, "one more")
	b.step(`^would move 30 of 30 messages$`)
	equal(t, "the depth", r.info(orders).Depth, 61)
	b.step(`^moved 30 of 30 messages$`)
	equal(t, "what goes first", r.drain(orders), append(urgent, "one more"))
	b.step(`^moved 30 of 30 messages$`)
	equal(t, "what comes back", r.drain(orders), reports)
}

func TestRunbookOfAFloodOfDeadMessages(t *testing.T) {
	r := parallelRig(t, overTCP, adapter.Config{MaxDeliveryNum: 1})
	b := r.runbook("A flood of dead messages")
	var mended atomic.Bool
	r.handle(mdb.ActivationSpec{Destination: orders}, func(ctx context.Context, d *mdb.Delivery) error {
		switch text := textOf(d.Message); {
		case strings.HasPrefix(text, "bad"):
			return mdb.Reject(errors.New("no such customer"))
		case !mended.Load():
			return errors.New("the database is down")
		}
		return forward(ctx, d)
	})
	r.fill(orders, append(numbered(10), "bad address", "bad amount"))
	r.awaitDead(12)
	b.actual["1-42"] = r.dead(dmq.Filter{Cause: dmq.MaxDeliveries})[0].ID
	rejected := r.dead(dmq.Filter{Cause: dmq.Rejected})
	b.actual["1-56"], b.actual["1-57"] = rejected[0].ID, rejected[1].ID

	b.step(`^max_deliveries +orders +10 `, `^rejected +orders +2 `)
	b.step(`^the database is down +10 `, `^no such customer +2 `)
	b.step(`^Detail +the database is down$`)
	b.step(`receive stopped`)
	r.send(orders, "during the stop")
	mended.Store(true)
	b.step(`receive open`)
	b.step(`^re-registered `)
	b.step(`^would re-register 9 of 9 dead messages$`)
	b.step(`^re-registered 9 of 9 dead messages$`)
	b.step(`to queue "orders.manual"`)
	b.step()
	copied := filepath.Join(b.dir, "dead.jsonl")
	ok(t, os.WriteFile(copied, bytes.ReplaceAll(must(os.ReadFile(copied))(t), []byte("bad a"), []byte("good a")), 0o600))
	b.step()
	b.step(`^deleted `)
	r.awaitDepth(invoices, 12)
	equal(t, "the redirected ones", len(r.drain("orders.manual")), 1)
	equal(t, "the dead ones", len(r.dead(dmq.Filter{})), 0)
}
