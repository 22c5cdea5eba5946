package integration

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/postbag/postbag/adapter"
	"github.com/postbag/postbag/dmq"
	"github.com/postbag/postbag/internal/wire"
	"github.com/postbag/postbag/jms"
	"github.com/postbag/postbag/mdb"
)

func smallMemory(_ int, c *adapter.Config) { c.MaxMemory = 1 << 20 }

var tenKilobytes = strings.Repeat("x", 10_000)

func TestC5_BrokersWhoseMemoryIsFullOfEachOthersCopiesDoNotDeadlock(t *testing.T) {
	m := chain(t, 2, smallMemory)
	topics := []jms.Topic{"for.a", "for.b"}
	var consumers []*jms.Consumer
	for i, r := range m {
		consumers = append(consumers, must(r.operator().CreateSharedDurableConsumer(r.ctx, topics[i], "kept"))(t))
		m[1-i].awaitSubscriptions(r.config.Name, 1)
	}
	mend, texts := m[0].sever(), slices.Repeat([]string{tenKilobytes}, 150)
	for i, r := range m {
		r.sendWith(r.producer().WithDeliveryMode(jms.NonPersistent), topics[1-i], texts...)
	}
	mend()
	for i, r := range m {
		r.expect(consumers[i], 1, texts...)
	}
}

func TestC5_RepliesThatNobodyReadsHoldUpNothingElse(t *testing.T) {
	m := chain(t, 2, smallMemory)
	unread := must(m[1].operator().CreateTemporaryQueue(m[1].ctx))(t)
	ok(t, m[1].subscribe(m[1].operator(), "kept").Close())
	m[0].awaitSubscriptions("b", 1)
	m[0].fill(unread, slices.Repeat([]string{tenKilobytes}, 110))
	m[0].send(news, "behind them")
	m[1].expect(m[1].subscribe(m[1].operator(), "kept"), 1, "behind them")
	equal(t, "the replies, which have spilled", m[1].info(unread).Depth, 110)
}

func TestC5_AGroupWaitsForItsBrokerThroughRefusalsAndALostLink(t *testing.T) {
	m := chain(t, 3, func(_ int, c *adapter.Config) { c.Queues = []adapter.QueueConfig{{Name: string(orders)}} },
		func(i int, c *adapter.Config) { c.Queues[0].MaxBytes = int64(60 * (1 - i%2)) })
	type handling struct {
		at   *rig
		text string
	}
	handled, proceed := make(chan handling, 8), make(chan struct{})
	defer close(proceed)
	for _, r := range []*rig{m[0], m[2]} {
		r.handle(mdb.ActivationSpec{Destination: orders, MaxSessions: 4}, func(_ context.Context, d *mdb.Delivery) error {
			handled <- handling{r, textOf(d.Message)}
			<-proceed
			return nil
		})
		m[1].awaitWant(r.config.Name, orders, true)
	}
	texts := numbered(6)
	for _, text := range texts {
		m[1].post(m[1].producer(), orders, m[1].text(text, "JMSXGroupID", "g"))
	}
	var home *rig
	for i, text := range texts {
		h := await(t, handled, text)
		home = cmp.Or(home, h.at)
		if h.at != home || h.text != text {
			t.Fatalf("broker %s got %s, when broker %s was to get %s", h.at.config.Name, h.text, home.config.Name, text)
		}
		if i == 2 {
			map[*rig]*proxy{m[0]: m[0].linkProxy, m[2]: m[1].linkProxy}[home].Cut()
		}
		proceed <- struct{}{}
	}
}

func TestC5_ASerialQueueThatWaitsDrawsNoBacklog(t *testing.T) {
	m := chain(t, 2, func(_ int, c *adapter.Config) {
		c.Queues = []adapter.QueueConfig{{Name: string(orders), Mode: adapter.Serial}}
	})
	m[0].fill(orders, numbered(100))
	tries := make(chan string, 16)
	m[1].handle(mdb.ActivationSpec{Destination: orders, RedeliveryDelay: 500 * time.Millisecond}, func(_ context.Context, d *mdb.Delivery) error {
		tries <- textOf(d.Message)
		return errPoison
	})
	equal(t, "the tries", next(t, tries, 2), []string{"m0000", "m0000"})
	if depth := m[1].info(orders).Depth; depth > 2 {
		t.Errorf("%d were forwarded", depth)
	}
}

func TestC5_AWantOutlastsATransferQueueOfTheSameName(t *testing.T) {
	m := chain(t, 2, func(i int, c *adapter.Config) {
		c.Queues = []adapter.QueueConfig{transferQueue(orders, "b", backlog)}[i:]
	})
	texts := m[1].collect(orders)
	m[0].awaitWant("b", orders, true)
	ok(t, m[0].command(&wire.DeleteQueue{Name: string(orders)}))
	m[0].send(orders, "now local")
	equal(t, "what arrived", next(t, texts, 1), []string{"now local"})
}

func TestC7_BrokersAreFoundAfterTheySwapAddresses(t *testing.T) {
	t.Parallel()
	b, c := join(t, member("b")), join(t, member("c"))
	a := join(t, member("a", b, c))
	for _, r := range []*rig{b, c} {
		a.awaitHops(r.config.Name, 1)
		r.sever()
		a.awaitHops(r.config.Name, 0)
	}
	b.linkProxy.SetTarget(c.linkAddress)
	a.awaitHops("c", 1)
	c.linkProxy.SetTarget(b.linkAddress)
	a.awaitHops("b", 1)
}

func TestAnOperatorGivesUpWhatCannotGetToABrokerThatIsStillThere(t *testing.T) {
	t.Parallel()
	config := member("c")
	config.Network.Exclude = []string{"topic://news", "orders", "invoices"}
	c := join(t, config)
	a := join(t, member("a", c))
	b := join(t, member("b", a, c))
	ok(t, b.subscribe(b.operator(), "kept").Close())
	a.awaitSubscriptions("b", 1)
	inDoubtAtB([]*rig{a, b})
	a.sever()
	awaitLink(a, "b", false)
	a.awaitHops("b", 2)
	a.send(news, "it has no way")
	ok(t, a.command(&wire.ForgetBroker{Name: "b"}))
	equal(t, "the cause", a.awaitDead(1)[0].Cause, dmq.InDoubt)
	a.send(news, "it is not copied")
	equal(t, "what is kept for b", a.remote("b"), wire.RemoteInfo{Name: "b", Hops: 2, Via: "c"})
}
