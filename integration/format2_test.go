package integration

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/postbag/postbag/adapter"
	"github.com/postbag/postbag/dmq"
	"github.com/postbag/postbag/internal/message"
	"github.com/postbag/postbag/internal/openwire"
	"github.com/postbag/postbag/jms"
	"github.com/postbag/postbag/jms/admin"
	"github.com/postbag/postbag/mdb"
)

// Format 2's files have most things twice, under these names.
const checkpointed, journaled = "checkpointed", "journaled"

const (
	prices, weather, regions = jms.Topic("prices"), jms.Topic("weather"), jms.Topic("regions")
	largeBacklog, keyed      = jms.Queue("large"), jms.Queue("keyed")
	reports, ticks           = jms.Queue("reports"), jms.Queue("ticks")
	forwarded, copies        = jms.Queue("forwarded"), jms.Queue("copies")
	buried                   = jms.Queue("buried")
	// So many messages of largeText make a backlog that gets a stream of its own.
	largeCount = 36
)

var nestedValue = map[string]any{"list": []any{int32(1), "a"}}

func largeText(i int) string { return strings.Repeat(fmt.Sprintf("%8d", i), 4<<10) }

// format2Config has nothing run out while the files age.
func format2Config(t testing.TB) adapter.Config {
	config := withOpenWire(withUsers(t, tokyoConfig()))
	config.IdempotencyWindow = century
	config.Link.Peers = append(config.Link.Peers, adapter.PeerConfig{Name: "kyoto"})
	config.Network.Allow = []string{"127.0.0.1"}
	config.Policies = []adapter.PolicyConfig{{Match: "queue://forwarded", Forward: []adapter.ForwardConfig{{To: "queue://copies"}}}}
	return config
}

// addFormat2 stores what format 1's files lack.
func (r *rig) addFormat2(name string) {
	if name == checkpointed {
		r.addBacklogs()
	} else {
		_, consumer := r.consumer(jms.AutoAcknowledge, largeBacklog)
		for i := range largeCount - 1 { // so its last pack is settled in part
			r.expect(consumer, 1, largeText(i))
		}
		ok(r, consumer.Close())
	}
	r.send(prices, name)
	r.send(weather, name)
	r.post(r.producer(), forwarded, r.text(name, "nested", nestedValue, "JMSXGroupID", name))
	r.post(r.producer(), keyed, withKey(name, name))
	r.addSchedules(name)
	r.addDead(name)
	r.addBranches(name)
}

func (r *rig) addBacklogs() {
	for i := range largeCount {
		r.send(largeBacklog, largeText(i))
	}
	for _, owner := range []string{"billing", "wide"} { // two, so that they share each body
		ok(r, r.admin().CreateSubscription(r.ctx, admin.DurableName{Name: owner}, admin.SubscriptionTerms{Topic: string(prices), Shared: true, Owner: owner}))
	}
	ok(r, r.admin().StopTransfer(r.ctx, "kyoto", admin.Send))
	nara := r.startNara()
	ok(r, must(nara.operator().CreateSharedDurableConsumer(r.ctx, weather, "forecast"))(r).Close())
	r.awaitSubscriptions("nara", 1)
	nara.stop()
}

// startNara starts a member of the broker's network.
func (r *rig) startNara() *rig {
	return newRig(r.TB, overTCP, adapter.Config{
		Name: "nara", Link: adapter.LinkConfig{Secret: linkSecret}, Network: adapter.NetworkConfig{Discovery: []string{"static:(" + r.linkAddress + ")"}},
	})
}

func (r *rig) addSchedules(name string) {
	ok(r, r.producer().Schedule(r.ctx, name, yearly, reports, r.text(name)))
	must(jmsHook.Session(r.operator()).Send(r.ctx, &message.Envelope{
		ID: message.NewID(), Timestamp: 1, Priority: 4, Destination: message.Destination{Name: string(ticks)}, Kind: message.TextBody, Body: []byte(name),
		Schedule: &message.Schedule{Delay: time.Millisecond, Period: century / 4, Repeat: 2},
	}, nil))(r)
	r.awaitDepth(ticks, slices.Index([]string{checkpointed, journaled}, name)+1)
}

// addDead leaves one message with each new cause of death. The operator's has had three IDs.
func (r *rig) addDead(name string) {
	r.send(buried, name)
	for round := range 3 {
		must(r.admin().ChangeMessages(r.ctx, admin.Source{Queue: string(buried)}, admin.MessageQuery{}, admin.Change{Action: admin.DeadLetter}))(r)
		r.awaitDepth(buried, 0)
		if dead := r.dead(dmq.Filter{Origin: buried}); round < 2 {
			must(r.dmq().Reregister(r.ctx, dead[len(dead)-1].ID))(r)
		}
	}
	topic := jms.Topic("changed." + name)
	ok(r, must(r.operator().CreateSharedDurableConsumer(r.ctx, topic, name))(r).Close())
	r.send(topic, name)
	ok(r, must(r.operator().CreateSharedDurableConsumer(r.ctx, topic, name, jms.WithSelector("a = 1")))(r).Close())
	eventually(r, "the backlog is dead", func() bool { return len(r.dead(dmq.Filter{Origin: topic})) == 1 })
}

// addBranches leaves an XA branch that is prepared, one that an operator has settled, and one that is lost.
func (r *rig) addBranches(name string) {
	r.sendWith(r.producer().WithPriority(9), orders, "held by a branch")
	f := r.prepareOrder(name)
	f.work(name+", settled", nil, invoices).xa(name+", settled", openwire.Prepare, xaPrepared)
	f.work(name+", lost", nil, invoices)
	ok(r, r.admin().RollBackTransaction(r.ctx, xidOf(name+", settled").XID()))
	f.Close()
}

// killUnderTwoSelectors leaves a subscription with an earlier selector, which lasts only while its handler may run.
func (r *rig) killUnderTwoSelectors() {
	for _, selector := range []string{"region = 'uk'", "region = 'eu'"} {
		r.startAuditor(mdb.ActivationSpec{Destination: regions, SubscriptionName: "regions", Durable: true, Selector: selector})
	}
	r.send(jms.Queue("marker"), "its confirmation follows the selectors")
	r.kill()
	r.proxy = newProxy(r) // the handlers must not find the next broker
}

// checkFormat2 takes what addFormat2 has left, so that only format 1's things remain.
func (r *rig) checkFormat2() {
	both := []string{checkpointed, journaled}
	equal(r, "the large backlog", r.drain(largeBacklog), []string{largeText(largeCount - 1)})
	for _, owner := range []string{"billing", "wide"} {
		equal(r, "the owner", r.subscription(owner).Subscription.Owner, owner)
	}
	equal(r, "the shared bodies", r.rest(must(r.as("wide", jms.AutoAcknowledge).CreateSharedDurableConsumer(r.ctx, prices, "wide"))(r)), both)
	equal(r, "the other subscription's depth", r.subscription("billing").Depth, 2)
	for _, region := range []string{"uk", "eu", "us"} {
		r.post(r.producer(), regions, r.text(region, "region", region))
	}
	equal(r, "what both selectors take", r.subscription("regions").Depth, 2)
	equal(r, "whether the peer is stopped", r.peer("kyoto").SendStopped, true)
	nara := r.remote("nara")
	equal(r, "another broker's subscriptions and backlog", []int{nara.Subscriptions, nara.Backlog}, []int{1, 2})

	_, consumer := r.consumer(jms.AutoAcknowledge, copies)
	for _, name := range both {
		m := r.expect(consumer, 1, name)
		equal(r, "the copy", []any{m.OriginalDestination(), m.Properties()}, []any{forwarded, map[string]any{"nested": nestedValue, "JMSXGroupID": name}})
		equal(r, "whether the key is known", r.post(r.producer(), keyed, withKey("again", name)).Duplicate, true)
	}
	equal(r, "the keyed messages", r.drain(keyed), both)
	r.checkSchedules(both)
	r.checkDead(both)
	r.checkBranches(both)
}

func (r *rig) checkSchedules(names []string) {
	var got []string
	for _, s := range r.schedules() {
		if s.Cron == "" {
			got = append(got, fmt.Sprint(s.Destination, " ", s.Owner, " ", s.Repeats, " ", s.Period))
		} else {
			got = append(got, fmt.Sprint(s.ID, " ", s.Owner, " ", s.Cron, " ", s.Due.UTC().Format("Jan 2 15:04")))
		}
	}
	series := fmt.Sprint(ticks, " root 1 ", century/4)
	equal(r, "the schedules", sorted(got), sorted([]string{series, series, names[0] + " root " + yearly + " Jul 1 03:00", names[1] + " root " + yearly + " Jul 1 03:00"}))
	equal(r, "what the series have sent", r.drain(ticks), names)
}

func (r *rig) checkDead(names []string) {
	for _, cause := range []dmq.Cause{dmq.ByOperator, dmq.SubscriptionChanged} {
		var texts []string
		for _, entry := range r.dead(dmq.Filter{Cause: cause}) {
			texts = append(texts, textOf(entry.Message))
			ids := []string{"", jmsHook.Stored(entry.Message).FirstID, entry.Message.OriginalID(), entry.Message.ID()}
			equal(r, "whether it has had three IDs", len(slices.Compact(sorted(ids))) == 4, cause == dmq.ByOperator)
			ok(r, r.dmq().Delete(r.ctx, entry.ID))
		}
		equal(r, "the dead messages of the cause "+string(cause), texts, names)
	}
}

func (r *rig) checkBranches(names []string) {
	f := r.manager("recovery")
	equal(r, "the branches", sorted(f.recovered()), []string{names[0], names[0] + ", settled", names[1], names[1] + ", settled"})
	equal(r, "the orders that they hold", len(listed(r.TB, r.admin().Messages(r.ctx, admin.Source{Queue: string(orders)}, admin.MessageQuery{State: admin.Prepared}))), 2)
	for _, name := range names {
		f.xa(name, openwire.CommitPrepared, xaDone).xa(name+", settled", openwire.CommitPrepared, xaHeuristicRollback)
	}
	equal(r, "the invoices", r.drain(invoices), names)
}
