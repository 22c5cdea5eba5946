package simulation

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

// plantedBug replaces text in one file, under adapter/internal.
type plantedBug struct{ name, file, right, wrong string }

var plantedBugs = []plantedBug{
	{
		"sending: a request's outcome is not stored", "core/clients.go",
		"\tif durable {\n\t\ts.Store(&store.RequestApplied",
		"\tif !durable {\n\t\ts.Store(&store.RequestApplied",
	},
	{
		"sending: a repeated request is carried out again", "core/conn.go",
		"case !isHello && c.connection.applied.Has(r.request.ID):",
		"case false:",
	},
	{
		"sending: a queue's limit is ignored", "core/admission.go",
		"checkQueueLimits(targets, acks); err != nil {",
		"checkQueueLimits(targets, acks); false {",
	},
	{
		"sending: a send overtakes one that waits for room", "core/parking.go",
		"len(earlier) > 0 {",
		"len(earlier) < 0 {",
	},
	{
		"sending: a waiting send is not told from its replay", "core/commit.go",
		"if c.core.parking.adopt(s, c, r) {",
		"if false {",
	},
	{
		"sending: the send behind one that has waited is forgotten", "core/parking.go",
		"\t\t\tp.joinLine(next)\n",
		"",
	},
	{
		"transfer: the verdicts wait for a later step", "core/step.go",
		"\t\t\tq.process(s)\n\t\t}\n\t\tq.save(s)\n",
		"\t\t\tq.process(s)\n\t\t\tq.save(s)\n\t\t}\n",
	},
	{
		"delivery: a selector sleeps through a message", "queue/field_index.go",
		"\t\tv.entered(it)\n",
		"\t\tv.cursor.entered(it)\n",
	},
	{
		"sending: a commit keeps what it acknowledges", "core/commit_plan.go",
		"\t\tack.to.queue.Settle(s, ack.item)\n",
		"\t\tack.returnUnseen(s)\n",
	},
	{
		"sending: a wait for room never ends", "core/room_waits.go",
		"\t\t\tw.source.Requeue(s, w.item)\n",
		"",
	},
	{
		"delivery: being in flight is not stored", "core/delivery.go",
		"\td.mayBeSeen = true\n\tif q := d.to.queue; q.lasts(d.item) {",
		"\td.mayBeSeen = true\n\tif q := d.to.queue; !q.lasts(d.item) {",
	},
	{
		"delivery: an acknowledgement is not stored", "core/message.go",
		"\t\ts.Store(&store.Settle{Key: q.storeKey(it)})\n",
		"",
	},
	{
		"delivery: a lost transport keeps its messages", "core/conn.go",
		"range consumer.deliveries.Values() {",
		"range consumer.deliveries.Values()[:0] {",
	},
	{
		"delivery: groups are ignored", "core/message.go",
		"q.Messages.Add(it, r.Group, s.Wall)",
		"q.Messages.Add(it, \"\", s.Wall)",
	},
	{
		"DMQ: the move takes two steps", "core/dead_letters.go",
		"\td.usable().Enqueue(s, NewMessage(e))\n",
		"\td.core.env.Later(func(s *Step) { d.usable().Enqueue(s, NewMessage(e)) })\n",
	},
	{
		"DMQ: a message that it has no room for is deleted", "core/dead_letters.go",
		"case failedTransfer && !d.core.DeletesFailedTransfers():",
		"case false:",
	},
	{
		"DMQ: the limit is reached one failure early", "core/retry.go",
		"failures < limit) {",
		"failures < limit-1) {",
	},
	{
		"DMQ: the sweep does nothing", "core/retry.go",
		"\t\tc.deadLetters.startMove(s, key)\n",
		"\t\t_ = key\n",
	},
	{
		"DMQ: a re-registered entry stays", "core/dead_entries.go",
		"\te.dmq.Settle(s, e.item)\n",
		"",
	},
	{
		"transfer: a number is not stored", "peers/transmitter.go",
		"\tm.Queue.StoreHistory(s, m.Item)\n\tt.add(l, m, number)",
		"\tt.add(l, m, number)",
	},
	{
		"transfer: verdicts are not stored", "channel/reorder_buffer.go",
		"\t\tin.def().Memory = verdicts\n\t\tin.queue.Redefine(s)\n",
		"\t\tin.def().Memory = verdicts\n",
	},
	{
		"transfer: a verdict leaves before it is stored", "peers/link.go",
		"\ts.WhenStored(func() { l.transport.SendReport(packet) })",
		"\tl.transport.SendReport(packet)",
	},
	{
		"transfer: a held message is forgotten at a restart", "channel/reorder_buffer.go",
		"\tin.sequencer.Restore(it.History.Transit.Number, it)\n",
		"",
	},
	{
		"transfer: a timeout settles a message in doubt", "channel/sender.go",
		"_ *queue.Item) { out.transmitter.Sender.AskAgain(s.Uptime) }",
		"it *queue.Item) {\n\tout.transmitter.Sender.Abandon(it.History.Transit.Number, s.Uptime)\n\tout.queue.FailTransfer(s, it, message.TransferExpired, \"\")\n}",
	},
	{
		"network: verdicts are not stored", "bridge/receive.go",
		"\t\tin.Memory = verdicts\n\t\tbr.save(s)\n",
		"\t\tin.Memory = verdicts\n",
	},
	{
		"network: a refused message is dropped", "bridge/send.go",
		"\t\t\tm.Requeue(s)\n",
		"\t\t\tm.Queue.Settle(s, m.Item)\n",
	},
	{
		"network: a message in doubt is ready again after a restart", "core/recovery.go",
		"\t\tq.core.network.RecoverForwarded(q, it)\n",
		"",
	},
	{
		"network: durable subscriptions elsewhere are forgotten at a restart", "bridge/network.go",
		"\t\tn.topology().Restore(broker, interests)\n",
		"\t\t_, _ = broker, interests\n",
	},
	{
		"patterns: a queue that has found its consumer without credit is forgotten", "core/attachment.go",
		"c.unvisited.Set(&a.unvisited, c.several)",
		"c.unvisited.Set(&a.unvisited, false)",
	},
	{
		"patterns: another broker's queue is not asked for", "bridge/wildcards.go",
		"\t\tn.core.AttachWildcards(s, name)\n",
		"",
	},
	{
		"copies: one keeps the destination that it was sent to", "core/bodies.go",
		"if e.Death == nil && q.isCopy(it) {",
		"if false {",
	},
	{
		"copies: a virtual topic's queue elsewhere gets none", "core/copies.go",
		"return d.core.network.RemoteVirtualQueues(topic)",
		"return nil",
	},
	{
		"exclusive: every consumer is served", "core/exclusive.go",
		"(set.exclusive == nil || set.exclusive == a)",
		"true",
	},
	{
		"groups: one stays with a consumer that has ended", "queue/reader.go",
		"\tr.CloseGroups()\n",
		"",
	},
	{
		"schedules: only the first due time is stored", "core/scheduler.go",
		"\tk.queue.StoreHistory(s, it)\n",
		"\tif sent == 0 {\n\t\tk.queue.StoreHistory(s, it)\n\t}\n",
	},
	{
		"schedules: one that has waited for room is not tried again", "core/scheduler.go",
		"|| !k.retryWaiting(s) ",
		"",
	},
	{
		"keys: they are not stored", "core/idempotency.go",
		"s.Wall, s.storeValue)",
		"s.Wall, func(string, []byte) {})",
	},
	{
		"cancels: a transaction does not hold its message", "core/cancel.go",
		"\t\tm.queue.Messages.Hold(m.item)\n",
		"\t\t_ = m\n",
	},
	{
		"cancels: a lost transport keeps its message", "core/conn.go",
		"\t\tk.rollBack(s)\n",
		"\t\t_ = k\n",
	},
	{
		"operators: a batch's result is not stored", "core/results.go",
		"\ts.Store(&store.SetValue{Name: resultName(id, request), Value: result})\n",
		"",
	},
	{
		"operators: force leaves the holder connected", "core/change.go",
		"\tholder.closeForOperator(s)\n",
		"",
	},
	{
		"operators: a move ignores the target's limit", "core/change_actions.go",
		"\tif err := sending.admitSome(targets); err != nil {",
		"\tif err := sending.admitSome(targets); false {",
	},
	{
		"operators: a message that was acknowledged during the recall is changed", "core/change.go",
		"if m.item.State() == queue.Gone {",
		"if false {",
	},
	{
		"snoozes: they are charged", "core/retry.go",
		"if (!fail.Uncharged &&",
		"if (fail.Awaits == nil &&",
	},
	{
		"settings: a lowered delivery limit takes a message from its consumer", "core/queue_settings.go",
		"if waits && int(",
		"if (waits || state == queue.InFlight) && int(",
	},
	{
		"XA: a restart delivers a prepared branch's message", "core/branch_prepared.go",
		"b := t.recovering[q.key(it)]",
		"b := t.recovering[q.storeKey(new(queue.Item))]",
	},
	{
		"XA: a restart forgets the room that is reserved", "core/branch_prepared.go",
		"\t\tt.list(b)\n\t\tb.reserve(s, 1)\n",
		"\t\tt.list(b)\n\t\tb.Reserved = nil\n",
	},
	{
		"XA: a branch is joined after a restart has lost its first part", "core/branch_open.go",
		"\t\tb.open = new(openBranch)\n\t\tb.save(s)\n",
		"\t\tb.open = new(openBranch)\n",
	},
	{
		"XA: an operator's decision is not stored", "core/branch_admin.go",
		"\t\tb.save(s)\n",
		"",
	},
}

// plant returns the file's absolute path, and its text with the bug.
func (bug plantedBug) plant(t *testing.T) (path, text string) {
	t.Helper()
	path, err := filepath.Abs(filepath.Join("..", bug.file))
	if err != nil {
		t.Fatal(err)
	}
	source, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	if count := strings.Count(string(source), bug.right); count != 1 {
		t.Fatalf("%s: %s has its text %d times: bring the planted bug up to date", bug.name, bug.file, count)
	}
	return path, strings.Replace(string(source), bug.right, bug.wrong, 1)
}

func TestEachPlantedBugStillFitsItsFile(t *testing.T) {
	for _, bug := range plantedBugs {
		bug.plant(t)
	}
}
