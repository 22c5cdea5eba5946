package integration

import (
	"context"
	"errors"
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

func TestC5_AQueuesMessagesGoWhereItsConsumerIsAndOnlyThen(t *testing.T) {
	m := chain(t, 3, func(i int, c *adapter.Config) { c.NoAutoCreate = i == 1 })
	texts := append(numbered(3000), strings.Repeat("x", 5<<20))
	m[0].fill(orders, texts)
	m[0].restart() // so that the bodies come from the disk
	first := m[0].post(m[0].producer().WithPriority(9).WithTimeToLive(time.Hour), invoices, m[0].text("whole", "n", int16(7)))
	m[0].send(backlog, "nobody wants this")

	if !slices.Equal(next(t, m[2].collect(orders), len(texts)), texts) {
		t.Error("the orders came in another order")
	}
	_, consumer := m[2].consumer(jms.AutoAcknowledge, invoices)
	got := m[2].expect(consumer, 1, "whole")
	equal(t, "the message", []any{got.ID(), got.Priority(), got.Property("n"), got.Expiration().IsZero()}, []any{first.MessageID, 9, int16(7), false})
	m[0].awaitDepth(orders, 0)
	m[1].awaitDepth(orders, 0)
	equal(t, "what was not wanted", m[0].browse(backlog), []string{"nobody wants this"})
}

func TestC5_LocalConsumersComeFirstAndIdleOnesElsewhereShareABacklog(t *testing.T) {
	m := chain(t, 2)
	remote := m[1].collect(orders)
	m[0].awaitWant("b", orders, true)
	_, local := m[0].consumer(jms.AutoAcknowledge, orders)
	for _, text := range numbered(50) {
		m[0].send(orders, text)
		m[0].expect(local, 1, text)
	}
	equal(t, "forwarded", m[0].bridge("b").Forwarded, 0)

	// The local consumer stalls, with some in its prefetch.
	texts := numbered(200)
	m[0].fill(orders, texts)
	equal(t, "what the idle consumer got", slices.Sorted(slices.Values(next(t, remote, len(texts)))), texts)
}

func TestC5_ASlowConsumerDrawsNoBacklogToItself(t *testing.T) {
	m := chain(t, 2)
	m[0].fill(orders, numbered(100))
	_, consumer := m[1].consumer(jms.AutoAcknowledge, orders)
	m[1].expect(consumer, 1, "m0000")
	m[0].send(invoices, "behind all that the first receive asked for")
	next(t, m[1].collect(invoices), 1)
	if forwarded := 100 - m[0].info(orders).Depth; forwarded > 3 {
		t.Errorf("%d were forwarded", forwarded)
	}
}

func TestC5_SelectorsAreHonouredAtEveryHop(t *testing.T) {
	m := chain(t, 3)
	m[0].consumer(jms.AutoAcknowledge, orders, jms.WithSelector("colour = 'none'"))
	m[0].inBulk(func(p *jms.Producer) {
		for i := range 300 {
			colour := []string{"red", "green", "blue"}[i%3]
			m[0].post(p, orders, m[0].text(colour, "colour", colour))
		}
	})
	for i, colour := range []string{"red", "blue"} {
		equal(t, "what arrived", next(t, m[i+1].collect(orders, jms.WithSelector("colour = '"+colour+"'")), 100), slices.Repeat([]string{colour}, 100))
	}
	m[0].awaitDepth(orders, 100)
	equal(t, "what stayed", m[0].browse(orders), slices.Repeat([]string{"green"}, 100))
	equal(t, "forwarded", []uint64{m[0].bridge("b").Forwarded, m[2].bridge("b").Received}, []uint64{200, 100})
}

func TestC5_MessagesFollowAConsumerThatMovesEvenBackAndKeepTheirCount(t *testing.T) {
	m := chain(t, 3, func(_ int, c *adapter.Config) { c.MaxDeliveryNum = 5 })
	m[0].send(orders, "restless")
	for i, at := range []*rig{m[2], m[0], m[1], m[2], m[0]} {
		session, consumer := at.consumer(jms.ClientAcknowledge, orders)
		at.expect(consumer, i+1, "restless")
		session.Close()
	}
	equal(t, "the deliveries", m[0].awaitDead(1)[0].Deliveries, 5)

	// D2: the DMQ is never forwarded.
	_, dead := m[1].consumer(jms.AutoAcknowledge, deadQueue)
	m[1].expectNone(dead)
	m[1].collect(invoices)
	m[0].awaitWant("b", invoices, true)
	m[0].awaitWant("b", deadQueue, false)
}

func TestC5_AGroupStaysWithOneBroker(t *testing.T) {
	m := chain(t, 3)
	left, right := m[0].collect(orders), m[2].collect(orders)
	m[1].awaitWant("a", orders, true)
	m[1].awaitWant("c", orders, true)
	m[1].inBulk(func(p *jms.Producer) {
		for _, text := range numbered(50) {
			for _, group := range strings.Split("abcdefghij", "") {
				m[1].post(p, orders, m[1].text(group+text, "JMSXGroupID", group))
			}
		}
	})
	arrivals := map[string][]string{}
	for range 500 {
		select {
		case text := <-left:
			arrivals["left "+text[:1]] = append(arrivals["left "+text[:1]], text[1:])
		case text := <-right:
			arrivals["right "+text[:1]] = append(arrivals["right "+text[:1]], text[1:])
		case <-m[1].ctx.Done():
			t.Fatal("messages are missing")
		}
	}
	for where, texts := range arrivals {
		equal(t, where, texts, numbered(50))
	}
}

func TestC5_AFullQueueLeavesTheRestWhereItIs(t *testing.T) {
	m := chain(t, 2, func(i int, c *adapter.Config) {
		c.Queues = []adapter.QueueConfig{{Name: string(orders), MaxBytes: int64(22 * i)}}
	})
	texts := numbered(12)
	m[0].send(orders, strings.Repeat("too large for b", 2))
	m[0].fill(orders, texts)
	session, consumer := m[1].consumer(jms.ClientAcknowledge, orders)
	for part := range slices.Chunk(texts, 4) {
		m[1].expect(consumer, 1, part...)
		fails(t, errorOf(consumer.ReceiveTimeout(m[1].ctx, 100*time.Millisecond)), jms.ErrNoMessage)
		ok(t, session.Acknowledge(m[1].ctx))
	}
	m[0].awaitDepth(orders, 1)
	equal(t, "the dead", len(m[0].dead(dmq.Filter{})), 0)
}

func TestC5_NothingDoublesInARingOrAMesh(t *testing.T) {
	for name, dials := range map[string][][]int{"ring": {{}, {0}, {1}, {2, 0}}, "mesh": {{}, {0}, {0, 1}, {0, 1, 2}}} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			var m []*rig
			var subscribers []<-chan string
			for i, indexes := range dials {
				var peers []*rig
				for _, j := range indexes {
					peers = append(peers, m[j])
				}
				m = append(m, join(t, member(string(rune('a'+i)), peers...)))
				subscribers = append(subscribers, m[i].collect(news))
			}
			for _, r := range m {
				for _, other := range m {
					if other != r {
						r.awaitSubscriptions(other.config.Name, 1)
					}
				}
			}
			var want []string
			var mend func()
			for _, text := range numbered(50) {
				for _, r := range m {
					r.send(news, text+r.config.Name)
					r.send(orders, text+r.config.Name)
					want = append(want, text+r.config.Name)
				}
				if text == "m0020" { // the ways change under the copies
					mend = m[1].sever()
				}
			}
			mend() // what was in doubt on those bridges waits for them
			subscribers = append(subscribers, m[2].collect(orders))
			for _, texts := range subscribers {
				equal(t, "what arrived", slices.Sorted(slices.Values(next(t, texts, len(want)))), want)
			}
			for _, r := range m {
				r.awaitDepth(orders, 0)
				eventually(t, "no copy is under way", func() bool {
					return !slices.ContainsFunc(r.status().Brokers, func(b wire.RemoteInfo) bool { return b.Backlog > 0 })
				})
			}
			m[0].send(news, "last")
			m[0].send(orders, "last")
			for _, texts := range subscribers {
				equal(t, "what came next", next(t, texts, 1), []string{"last"})
			}
		})
	}
}

func TestC5_CopiesWaitForADurableSubscriptionWhoseBrokerIsAway(t *testing.T) {
	m := chain(t, 3)
	ok(t, must(m[2].operator().CreateSharedDurableConsumer(m[2].ctx, news, "kept", jms.WithSelector("wanted")))(t).Close())
	m[0].awaitSubscriptions("c", 1)
	m[2].kill()
	m[1].kill()
	m[0].post(m[0].producer(), news, m[0].text("first", "wanted", true))
	m[0].crash()
	m[0].send(news, "passed over")
	m[0].post(m[0].producer(), news, m[0].text("second", "wanted", true))
	m[0].post(m[0].producer().WithTimeToLive(time.Second), news, m[0].text("third", "wanted", true))
	entry := m[0].awaitDead(1)[0]
	equal(t, "the backlog", m[0].remote("c").Backlog, 2)
	m[1].start()
	m[2].start()
	consumer := must(m[2].operator().CreateSharedDurableConsumer(m[2].ctx, news, "kept", jms.WithSelector("wanted")))(t)
	m[2].expect(consumer, 1, "first", "second")
	must(m[0].dmq().Reregister(m[0].ctx, entry.ID))(t)
	m[2].expect(consumer, 1, "third")

	ok(t, consumer.Close())
	ok(t, m[2].operator().Unsubscribe(m[2].ctx, "kept"))
	m[0].awaitSubscriptions("c", 0)
}

func TestC5_AReplyFindsItsTemporaryQueue(t *testing.T) {
	m := chain(t, 3, func(_ int, c *adapter.Config) { c.Network.Include = []string{"queue://orders"} })
	m[2].handle(mdb.ActivationSpec{Destination: orders}, func(ctx context.Context, d *mdb.Delivery) error {
		return errorOf(d.Producer.Send(ctx, d.Message.ReplyTo, m[2].text("re: "+textOf(d.Message), "count", d.Message.DeliveryCount())))
	})
	var last jms.Destination
	for i, text := range numbered(20) {
		session, request := m[0].session(jms.AutoAcknowledge), jms.NewTextMessage(text)
		request.ReplyTo = must(session.CreateTemporaryQueue(m[0].ctx))(t)
		if i%2 == 1 {
			request.ReplyTo = must(session.CreateTemporaryTopic(m[0].ctx))(t)
		}
		replies := must(session.CreateConsumer(m[0].ctx, request.ReplyTo))(t)
		m[0].post(session.CreateProducer(), orders, request)
		equal(t, "the handler's tries", m[0].expect(replies, 1, "re: "+text).Property("count"), 1)
		session.Close()
		last = request.ReplyTo
	}
	eventually(t, "its end is known", func() bool { return errors.Is(m[2].trySend(m[2].producer(), last), jms.ErrInvalidDestination) })
}

func TestC5_HopsAreLimited(t *testing.T) {
	m := chain(t, 3, func(i int, c *adapter.Config) { c.Network.MaxHops = 1 + min(i, 1) })
	far := m[2].collect(orders)
	m[2].collect(news)
	m[1].awaitSubscriptions("c", 1)
	m[0].send(orders, "two hops away")
	m[1].send(orders, "one hop away")
	equal(t, "what arrived", next(t, far, 1), []string{"one hop away"})
	m[0].send(invoices, "later")
	next(t, m[1].collect(invoices), 1)
	equal(t, "what stayed", m[0].browse(orders), []string{"two hops away"})
	equal(t, "the subscriptions served", m[0].remote("c").Subscriptions, 0)
}

func TestC5_DestinationsAreIncludedAndExcluded(t *testing.T) {
	m := chain(t, 3, func(i int, c *adapter.Config) {
		c.Network.Include, c.Network.Exclude = [][]string{{"eu.>"}, nil, nil}[i], [][]string{nil, {"eu.private", "topic://eu.both"}, nil}[i]
	})
	for _, name := range []string{"us.orders", "eu.private", "eu.both"} {
		m[2].collect(jms.Topic(name))
	}
	public := m[2].collect(jms.Topic("eu.news"))
	m[0].awaitSubscriptions("c", 1)
	m[0].send(jms.Topic("eu.news"), "copied")
	equal(t, "the topic", next(t, public, 1), []string{"copied"})
	var both <-chan string
	for _, q := range []jms.Queue{"us.orders", "eu.private", "eu.both"} {
		m[0].send(q, string(q))
		both = m[2].collect(q)
	}
	equal(t, "the queue", next(t, both, 1), []string{"eu.both"})
	equal(t, "the wants", m[0].bridge("b").Wanted, []string{"eu.both"})
}

// inDoubtAtB forwards a message that b stores, and whose verdict never comes.
func inDoubtAtB(m []*rig) {
	_, consumer := m[1].consumer(jms.AutoAcknowledge, orders)
	m[1].expectNone(consumer)
	m[0].send(invoices, "behind the want")
	next(m[1], m[1].collect(invoices), 1)
	m[0].awaitDepth(invoices, 0)
	m[0].linkProxy.LoseRequests()
	m[0].send(orders, "in doubt")
	m[1].awaitDepth(orders, 1)
	ok(m[1], consumer.Close())
}

func TestC5_AMessageInDoubtIsGivenToNobodyElseAndArrivesOnce(t *testing.T) {
	m := chain(t, 2)
	inDoubtAtB(m)
	m[1].kill()
	m[0].crash()
	equal(t, "at a meanwhile", m[0].drain(orders), nil)
	fails(t, m[0].command(&wire.DeleteQueue{Name: string(orders)}), jms.ErrInUse, "in doubt")
	m[0].stop()
	renamed := m[0].config
	renamed.Name = "z"
	fails(t, errorOf(adapter.Start(m[0].ctx, renamed)), jms.ErrInvalidArgument, `keep the name "a"`)
	m[0].start()
	m[1].start()
	m[0].awaitDepth(orders, 0)
	equal(t, "at b", m[1].browse(orders), []string{"in doubt"})
}

func TestAnOperatorGivesUpABrokerThatIsGone(t *testing.T) {
	m := chain(t, 2)
	ok(t, m[1].subscribe(m[1].operator(), "kept").Close())
	m[0].awaitSubscriptions("b", 1)
	fails(t, m[0].command(&wire.ForgetBroker{Name: "b"}), jms.ErrInUse)
	inDoubtAtB(m)
	m[0].sever()
	m[0].awaitHops("b", 0)
	m[0].send(news, "for b")
	ok(t, m[0].command(&wire.ForgetBroker{Name: "b"}))
	equal(t, "the cause", m[0].awaitDead(1)[0].Cause, dmq.InDoubt)
	m[0].kill()
	m[1].stop()
	m[0].start()
	m[0].send(news, "for nobody")
	equal(t, "the other brokers", m[0].status().Brokers, nil)
}

// pair is a master and a slave that are one member. They differ even in their names.
func pair(t testing.TB, config adapter.Config) (g *rig, masterSlave string) {
	g = sharedStore(t, config, func(i int, c *adapter.Config) {
		c.Link.Listen, c.Name = freeAddress(), c.Name+strings.Repeat("-slave", i)
	})
	return g, "masterslave:(" + g.nodes[1].withLinkProxy().linkProxy.Address() + "," + g.nodes[0].withLinkProxy().linkProxy.Address() + ")"
}

func TestC8_BridgesAndTransfersFollowTheMaster(t *testing.T) {
	t.Parallel()
	g, masterSlave := pair(t, member("pair"))
	config := member("a")
	config.Network.Discovery = []string{masterSlave}
	a := join(t, config)
	sender := newRig(t, ownProcess, adapter.Config{
		Name: "sender", Link: adapter.LinkConfig{Secret: linkSecret, Peers: []adapter.PeerConfig{{Name: "pair", Address: masterSlave}}},
		Queues: []adapter.QueueConfig{transferQueue(toOsaka, "pair", backlog)},
	})
	_, forwarded := g.consumer(jms.AutoAcknowledge, orders)
	_, transferred := g.consumer(jms.AutoAcknowledge, backlog)
	_, back := a.consumer(jms.AutoAcknowledge, invoices)
	for _, text := range numbered(3) {
		a.send(orders, text)
		sender.send(toOsaka, text)
		g.send(invoices, text)
		g.expect(forwarded, 1, text)
		g.expect(transferred, 1, text)
		a.expect(back, 1, text)
		equal(t, "the pair's name", g.status().Name, "pair")
		g.failOver((*rig).kill)
	}
	equal(t, "the sender's bridges", sender.status().Bridges, nil)
}
