//go:build java

package integration

import (
	"encoding/json"
	"fmt"
	"math"
	"strconv"
	"strings"
	"testing"

	"github.com/postbag/postbag/adapter"
	"github.com/postbag/postbag/dmq"
	"github.com/postbag/postbag/jms"
)

// expectSamples receives what Messages.samples makes, and returns the same, made anew in Go.
func (r *rig) expectSamples(from jms.Queue) []*jms.Message {
	const text = "plain \x00 注文 📦 \r\n"
	properties := map[string]any{
		"yes": true, "byte": int8(-8), "short": int16(-16), "int": int32(-32), "long": int64(math.MinInt64),
		"float": float32(1.5), "double": -0.1, "string": text, "empty": "",
	}
	values := []any{true, int8(-8), int16(-16), uint16('注'), int32(-32), int64(math.MinInt64), float32(1.5), -0.1, text, []byte{0, 255}}
	fields := map[string]any{}
	for i, value := range values {
		fields[fmt.Sprint("v", i)] = value
	}
	_, consumer := r.consumer(jms.AutoAcknowledge, from)
	next := func(kind jms.Kind) *jms.Message {
		m := r.receive(consumer)
		equal(r, "kind", m.Kind(), kind)
		equal(r, "properties", m.Properties(), properties)
		return m
	}
	equal(r, "text", must(next(jms.KindText).Text())(r), text)
	equal(r, "bytes", must(next(jms.KindBytes).Bytes())(r), []byte{0, 1, 255})
	equal(r, "map", must(next(jms.KindMap).Map())(r), fields)
	equal(r, "stream", must(next(jms.KindStream).Stream())(r), values)
	object := next(jms.KindObject)
	equal(r, "object", string(must(object.Bytes())(r)), "\xac\xed\x00\x05t\x00\x09an object\x79")
	next(jms.KindNone)
	made := []*jms.Message{jms.NewTextMessage(text), jms.NewBytesMessage([]byte{0, 1, 255}), jms.NewMapMessage(fields), jms.NewStreamMessage(values...), object, new(jms.Message)}
	for _, m := range made {
		for name, value := range properties {
			ok(r, m.SetProperty(name, value))
		}
	}
	return made
}

func (j java) withGo(t *testing.T) {
	r := newRig(t, overTCP, likeActiveMQ(t))
	equal(t, "cases", j.run(t, r.javaURL(), deeds{
		"echo": func() {
			for _, m := range r.expectSamples("samples") {
				r.post(r.producer(), jms.Queue("echoes"), m)
			}
			_, consumer := r.consumer(jms.AutoAcknowledge, jms.Queue("nested"))
			nested := r.receive(consumer)
			equal(t, "a list", nested.Property("property"), any([]any{must(nested.Map())(t)["field"]}))
			r.post(r.producer(), jms.Queue("echoes"), nested)
		},
		"requests": func() {
			session, asked := r.consumer(jms.AutoAcknowledge, jms.Queue("ask.go"))
			r.send(r.receive(asked).ReplyTo, "from Go")
			request := r.text("price")
			request.ReplyTo = must(session.CreateTemporaryQueue(r.ctx))(t)
			r.post(session.CreateProducer(), jms.Queue("ask.java"), request)
			r.expect(must(session.CreateConsumer(r.ctx, request.ReplyTo))(t), 1, "from Java")
		},
		"dead": func() {
			e := r.awaitDead(1)[0]
			equal(t, "the death", []any{e.Origin, e.Cause, e.Deliveries, strings.HasSuffix(e.Detail, "no stock")}, []any{orders, dmq.MaxDeliveries, 7, true})
		},
	}, "OnlyPostbag.exchangeWithGo", "OnlyPostbag.requestsBothWays", "OnlyPostbag.poison"), 3)
}

func (j java) withStomp(t *testing.T) {
	r := newRig(t, overTCP, withStomp(likeActiveMQ(t)))
	j.run(t, r.javaURL(), deeds{"answer": func() {
		s := r.stomp().subscribe("/queue/samples", "auto")
		h := s.message("plain \x00 注文 📦 \r\n").headers
		equal(t, "the properties", []string{h["int"], h["yes"], h["string"]}, []string{"-32", "true", `plain 注文 \r\n`})
		s.message("\x00\x01\xff")
		var fields map[string]any
		ok(t, json.Unmarshal([]byte(s.expect("MESSAGE").body), &fields))
		equal(t, "a map", []any{fields["v0"], fields["v3"], fields["v4"]}, []any{true, "注", -32.0})
		var items []any
		ok(t, json.Unmarshal([]byte(s.expect("MESSAGE").body), &items))
		equal(t, "a stream", items[:5], []any{true, -8.0, -16.0, "注", -32.0})
		replyTo := "destination:" + h["reply-to"]
		s.call("SEND", "注文", replyTo, "correlation-id:c", "type:t", "total:150")
		s.call("SEND", "\x00\xff", replyTo, "content-length:2")
	}}, "OnlyPostbag.exchangeWithStomp")
}

func (j java) replies(t *testing.T) {
	r := newRig(t, overTCP, likeActiveMQ(t))
	shop, request := r.as("shop", jms.AutoAcknowledge), r.text("price")
	request.ReplyTo = must(shop.CreateTemporaryQueue(r.ctx))(t)
	j.run(t, r.javaURL(), deeds{
		"request from Go": func() { r.post(shop.CreateProducer(), orders, request) },
		"reply to Go":     func() { r.expect(must(shop.CreateConsumer(r.ctx, request.ReplyTo))(t), 1, "pooled") },
	}, "OnlyPostbag.repliesOnOtherConnections")
}

func (j java) refusals(t *testing.T) {
	config := likeActiveMQ(t)
	config.Queues = append(config.Queues, adapter.QueueConfig{Name: "small", MaxMessages: 1})
	config.Policies = []adapter.PolicyConfig{{Match: "narrow.>", MaxMessages: 2}}
	config.MaxMemory = 1 << 20
	r := newRig(t, overTCP, config)
	equal(t, "cases", j.run(t, r.javaURL(), deeds{"await a waiting producer": func() { r.awaitWaitingProducers("narrow.commit", 1) }},
		"OnlyPostbag.extensions", "OnlyPostbag.rules", "OnlyPostbag.rights",
		"OnlyPostbag.nothingIsDropped", "OnlyPostbag.commitWaitsForRoom", "OnlyPostbag.copiesWithOneIDAreSettledApart"), 6)
	equal(t, "orders", r.drain(orders), []string{"allowed"})
}

func (j java) rights(t *testing.T) {
	config := likeActiveMQ(t)
	open := []string{"open.>"}
	config.Users = append(config.Users, adapter.UserConfig{Name: "clerk", Password: passwordOf("clerk"), Send: open, Receive: open})
	r := newRig(t, overTCP, config)
	equal(t, "cases", j.run(t, r.javaURL(), nil, "Rights"), 4)
}

func (j java) extensionsThroughAKill(t *testing.T) {
	r := newRig(t, ownProcess, likeActiveMQ(t))
	j.run(t, r.javaURL(), deeds{"kill": r.crash}, "OnlyPostbag.extensionsOutlastAKill")
}

func (j java) network(t *testing.T) {
	near := join(t, withOpenWire(member("a")))
	far := join(t, withOpenWire(member("b", near)))
	near.awaitHops("b", 1)
	far.awaitHops("a", 1)
	j.run(t, near.javaURL()+" "+far.javaURL(), nil, "Network")
}

func (j java) unseenMessages(t *testing.T) {
	config := likeActiveMQ(t)
	config.Policies = []adapter.PolicyConfig{{Match: "topic://>", MaxBytes: 1 << 20}}
	r := newRig(t, ownProcess, config)
	equal(t, "cases", j.run(t, r.javaURL(), deeds{"kill": r.crash},
		"OnlyPostbag.prefetchOutlastsAFailover", "OnlyPostbag.closingChargesNoPrefetch", "OnlyPostbag.slowSubscriberIsTold"), 3)
	equal(t, "dead", len(r.dead(dmq.Filter{})), 0)
}

func (j java) replays(t *testing.T) {
	r := newRig(t, ownProcess, likeActiveMQ(t))
	r.fill(orders, []string{"creates the queue"})
	r.drain(orders)
	way := newProxy(t)
	way.SetTarget(r.config.OpenWire)
	// stored is the depth at which the send has got as far as it will.
	var stored int
	settled := func() { r.awaitDepth(orders, stored) }
	j.run(t, "tcp://"+way.Address(), deeds{
		"lose answers":  func() { stored = r.info(orders).Depth + 1; way.LoseAnswers() },
		"lose requests": func() { stored = r.info(orders).Depth; way.LoseRequests() },
		"cut":           func() { settled(); way.Cut() },
		"kill":          func() { settled(); r.crash() },
	}, "OnlyPostbag.replays")
}

func (j java) failovers(t *testing.T) {
	addresses := []string{freeAddress(), freeAddress()}
	g := sharedStore(t, likeActiveMQ(t), func(i int, c *adapter.Config) { c.OpenWire = addresses[i] })
	const invoices = jms.Queue("invoices")
	g.send(invoices, "creates the queue")
	g.drain(invoices)
	j.run(t, "failover:(tcp://"+strings.Join(addresses, ",tcp://")+")?maxReconnectDelay=50", deeds{
		"kills": func() {
			for range *tortureFailovers {
				before := g.info(invoices).Depth
				eventually(t, "invoices flow", func() bool { return g.info(invoices).Depth > before+200 })
				g.failOver((*rig).kill)
			}
		},
		"drain": func() { g.awaitDepth(orders, 0) },
	}, "OnlyPostbag.failovers")
	want := make([]string, must(strconv.Atoi(g.drain("count")[0]))(t))
	for i := range want {
		want[i] = fmt.Sprintf("%08d", i)
	}
	equal(t, "dead", len(g.dead(dmq.Filter{})), 0)
	equal(t, "invoices", sorted(g.drain(invoices)), want)
	t.Log(len(want), "orders through", *tortureFailovers, "failovers")
}

func (j java) closingConnections(t *testing.T) {
	config := likeActiveMQ(t)
	config.MaxDeliveryNum = adapter.Unlimited // each close charges whichever messages are in hand
	r := newRig(t, ownProcess, config)
	j.run(t, r.javaURL(), nil, "SpringOnPostbag")
	j.run(t, r.javaURL(), nil, "PoolsOnPostbag")
}
