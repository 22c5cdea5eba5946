package integration

import (
	"fmt"
	"io"
	"net"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/postbag/postbag/adapter"
	"github.com/postbag/postbag/dmq"
	"github.com/postbag/postbag/jms"
	"github.com/postbag/postbag/jms/admin"
)

func stompRig(t *testing.T, config adapter.Config) *rig {
	return parallelRig(t, overTCP, withStomp(config))
}

const stompOrders, stompInvoices = "destination:/queue/orders", "destination:/queue/invoices"

func TestStompsHeadersAndBodiesReachGo(t *testing.T) {
	r := stompRig(t, adapter.Config{})
	s, expires := r.stomp(), time.Now().Add(time.Hour).Truncate(time.Millisecond)
	s.call("SEND", "text", stompOrders, "priority:7", "correlation-id:c", "type:t", "reply-to:/topic/answers", fmt.Sprint("expires:", expires.UnixMilli()),
		"JMSXGroupID:g", "content-type:text/plain", `note:a\cb\nc`, "note:ignored", "message-id:copied", "redelivered:true")
	s.call("SEND", "a\x00b", "destination:orders", "content-length:3", "persistent:false", "reply-to:just words")
	_, consumer := r.consumer(jms.AutoAcknowledge, orders)
	m := r.expect(consumer, 1, "text")
	equal(t, "the headers", []any{m.Priority(), m.CorrelationID, m.Type, m.ReplyTo, m.Expiration().Equal(expires), m.DeliveryMode()},
		[]any{7, "c", "t", jms.Topic("answers"), true, jms.Persistent})
	equal(t, "the properties", m.Properties(), map[string]any{"JMSXGroupID": "g", "content-type": "text/plain", "note": "a:b\nc"})
	m = r.receive(consumer)
	equal(t, "the bytes", []any{must(m.Bytes())(t), m.DeliveryMode(), m.Property("reply-to")}, []any{[]byte("a\x00b"), jms.NonPersistent, "just words"})
}

func TestGosMessagesReachStompAndNoPropertyBecomesAnotherHeader(t *testing.T) {
	r := stompRig(t, adapter.Config{})
	s := r.stomp().subscribe("/queue/orders", "auto")
	r.post(r.producer(), orders, r.text("text", "n", int32(7), "destination", "/queue/other", "content-length", "1", "evil", "x\nack:1\n\n\x00SEND"))
	h := s.message("text").headers
	equal(t, "the headers", []string{h["destination"], h["n"], h["content-length"], h["ack"], h["evil"], h["persistent"], h["priority"], h["expires"]},
		[]string{"/queue/orders", "7", "", "", `x\nack\c1\n\n` + "\uFFFDSEND", "true", "4", "0"})
	large := strings.Repeat("x\x00", 1<<20)
	for _, c := range []struct {
		m                   *jms.Message
		body, header, value string
	}{
		{jms.NewBytesMessage([]byte(large)), large, "content-length", "2097152"},
		{jms.NewTextMessage("a\x00b"), "a\x00b", "amq-msg-type", "text"},
		{jms.NewMapMessage(map[string]any{"n": 1, "s": "x"}), `{"n":1,"s":"x"}`, "content-type", "application/json"},
		{jms.NewStreamMessage("a", true), `["a",true]`, "content-type", "application/json"},
	} {
		r.post(r.producer(), orders, c.m)
		equal(t, c.header, s.message(c.body).headers[c.header], c.value)
	}
}

func TestStompsReceiptsAndAcknowledgementsOutlastAKill(t *testing.T) {
	r := parallelRig(t, ownProcess, withStomp(adapter.Config{}))
	s := r.stomp()
	for _, text := range numbered(4) {
		s.call("SEND", text, stompOrders)
	}
	s.call("SEND", "once", stompInvoices)
	r.stomp().subscribe("/queue/invoices", "auto").message("once")
	s.subscribe("/queue/orders", "client")
	texts := numbered(4)
	s.message(texts[0])
	s.call("ACK", "", s.message(texts[1]).ack())
	r.crash()
	equal(t, "the orders", r.drain(orders), texts[2:])
	equal(t, "what ack:auto had delivered", r.drain(invoices), nil)
}

func TestANackRetriesAfterADelayAndThenDies(t *testing.T) {
	r := stompRig(t, adapter.Config{MaxDeliveryNum: 2})
	r.send(orders, "bad", "good")
	s := r.stomp().subscribe("/queue/orders", "client-individual", "activemq.prefetchSize:1")
	bad := s.message("bad")
	s.expectNone()
	nacked := time.Now()
	s.call("NACK", "", bad.ack())
	s.call("ACK", "", s.message("good").ack())
	again := s.message("bad")
	if again.headers["redelivered"] != "true" || time.Since(nacked) < time.Second {
		t.Errorf("after %v it came as %+v", time.Since(nacked), again)
	}
	s.call("NACK", "", again.ack())
	equal(t, "the cause", r.awaitDead(1)[0].Cause, dmq.MaxDeliveries)
	dead := r.stomp().subscribe("/queue/DMQ", "auto").message("bad").headers
	equal(t, "the dead message", []string{dead["original-destination"], dead["dlqDeliveryFailureCause"]}, []string{"/queue/orders", `max_deliveries\c a STOMP client sent NACK`})
}

func TestU3_AMessageThatKillsItsStompWorkerDiesAlone(t *testing.T) {
	r := stompRig(t, adapter.Config{MaxDeliveryNum: 2})
	r.send(orders, "deadly", "prefetched")
	for range 3 {
		s := r.stomp().subscribe("/queue/orders", "client-individual")
		s.message("deadly")
		s.message("prefetched")
		s.expectNone()
		ok(t, s.Close())
		eventually(t, "the worker is gone", func() bool { return r.info(orders).Consumers == 0 })
	}
	equal(t, "the dead one", textOf(r.awaitDead(1)[0].Message), "deadly")
	for range 5 { // a clean end charges nothing
		s := r.stomp().subscribe("/queue/orders", "client-individual")
		s.message("prefetched")
		s.call("DISCONNECT", "")
		s.expectEnd()
	}
	equal(t, "the other", r.drain(orders), []string{"prefetched"})
}

func TestJ5_AStompTransactionCoversSendsAndAcknowledgements(t *testing.T) {
	r := stompRig(t, adapter.Config{})
	r.send(orders, "order")
	s := r.stomp().subscribe("/queue/orders", "client-individual")
	order := s.message("order")
	for _, end := range []string{"ABORT", "COMMIT"} {
		s.write("BEGIN", "", "transaction:t")
		s.write("SEND", "invoice of "+end, stompInvoices, "transaction:t")
		s.call("ACK", "", order.ack(), "transaction:t")
		equal(t, "before "+end, []int{r.info(orders).Depth, len(r.drain(invoices))}, []int{1, 0})
		s.call(end, "", "transaction:t")
	}
	equal(t, "afterwards", []any{r.info(orders).Depth, r.drain(invoices)}, []any{0, []string{"invoice of COMMIT"}})
	s.write("COMMIT", "", "transaction:t")
	s.expectError("is not open")
}

func TestStompsDestinations(t *testing.T) {
	r := stompRig(t, adapter.Config{})
	s := r.stomp()
	pattern, virtual := r.stomp().subscribe("/topic/news.>", "auto"), r.stomp().subscribe("/queue/Consumer.a.VirtualTopic.x", "auto")
	s.call("SEND", "to all", "destination:/queue/orders, /topic/news.eu,/topic/VirtualTopic.x")
	equal(t, "the topic", pattern.message("to all").headers["destination"], "/topic/news.eu")
	virtual.message("to all")
	equal(t, "the queue", r.drain(orders), []string{"to all"})

	s.subscribe("/temp-queue/answers", "auto")
	s.call("SEND", "question", stompOrders, "reply-to:/temp-queue/answers")
	s.call("SEND", "question", stompInvoices, "reply-to:/temp-queue/answers")
	_, consumer := r.consumer(jms.AutoAcknowledge, orders)
	replyTo := r.expect(consumer, 1, "question").ReplyTo
	r.send(replyTo, "from Go")
	equal(t, "its own name", s.message("from Go").headers["destination"], "/temp-queue/answers")
	responder := r.stomp().subscribe("/queue/invoices", "auto")
	remote := "destination:" + responder.message("question").headers["reply-to"]
	responder.call("SEND", "from STOMP", remote)
	s.message("from STOMP")
	s.call("DISCONNECT", "")
	fails(t, r.trySend(r.producer(), replyTo), jms.ErrInvalidDestination)
	responder.call("SEND", "too late, and no error", remote)
}

func TestJ15_ABrokenStompConnectionIsForgottenAtOnce(t *testing.T) {
	r := stompRig(t, adapter.Config{})
	s := r.stomp().subscribe("/queue/orders", "client")
	s.call("SEND", "question", stompOrders, "reply-to:/temp-queue/answers")
	s.message("question")
	ok(t, s.Close())
	_, consumer := r.consumer(jms.AutoAcknowledge, orders)
	fails(t, r.trySend(r.producer(), r.expect(consumer, 2, "question").ReplyTo), jms.ErrInvalidDestination)
}

func TestAStompSelectorComparesHeadersAsNumbers(t *testing.T) {
	r := stompRig(t, adapter.Config{})
	s := r.stomp()
	for _, total := range []string{"99", "1000"} {
		s.call("SEND", total, stompOrders, "total:"+total)
	}
	s.subscribe("/queue/orders", "client", "selector:total > 100", "browser:true").message("1000")
	equal(t, "the end of the browse", s.message("").headers["browser"], "end")
	taker := r.stomp().subscribe("/queue/orders", "auto", "selector:total > 100")
	taker.message("1000")
	equal(t, "what is left", r.drain(orders), []string{"99"})
}

func TestAStompDurableSubscription(t *testing.T) {
	r := stompRig(t, adapter.Config{})
	const name = "activemq.subscriptionName:audit"
	r.stomp("client-id:shop").subscribe("/topic/news", "client", name).call("DISCONNECT", "")
	r.send(jms.Topic("news"), "meanwhile")
	s := r.stomp("client-id:shop").subscribe("/topic/news", "client", name)
	s.message("meanwhile")
	twin := r.dialStomp()
	twin.write("CONNECT", "", "client-id:shop")
	twin.expectError("client ID")
	s.call("UNSUBSCRIBE", "", "id:1")
	s.call("UNSUBSCRIBE", "", "id:1", name)
	fails(t, errorOf(r.admin().Subscription(r.ctx, admin.DurableName{Name: "audit", ClientID: "shop"})), jms.ErrInvalidDestination)
}

func TestStompsExclusiveConsumersKeysAndSchedules(t *testing.T) {
	r := stompRig(t, adapter.Config{})
	other := r.stomp().subscribe("/queue/orders", "auto")
	s := r.stomp().subscribe("/queue/orders", "client", "activemq.exclusive:true")
	s.call("SEND", "later", stompOrders, "AMQ_SCHEDULED_DELAY:200")
	s.call("SEND", "first", stompOrders, "idempotency-key:k")
	s.call("SEND", "repeat", stompOrders, "idempotency-key:k")
	var bodies []string
	for len(s.early) < 2 {
		s.early = append(s.early, s.expect("MESSAGE"))
	}
	for _, m := range s.early {
		bodies = append(bodies, m.body+m.headers["idempotency-key"])
	}
	slices.Sort(bodies)
	equal(t, "the messages", bodies, []string{"first", "later"})
	other.expectNone()
}

func TestStompsOlderVersionsAcknowledgeByMessageID(t *testing.T) {
	r := stompRig(t, adapter.Config{})
	for version, subscription := range map[string][]string{"1.0": nil, "1.1": {"id:s"}} {
		r.send(orders, "order")
		s := r.stomp("accept-version:" + version)
		s.call("SUBSCRIBE", "", append(subscription, stompOrders, "ack:client")...)
		s.call("ACK", "", "message-id:"+s.message("order").headers["message-id"])
		s.call("UNSUBSCRIBE", "", append(subscription, stompOrders)...)
		equal(t, "the queue in "+version, []int{r.info(orders).Depth, r.info(orders).Consumers}, []int{0, 0})
	}
}

func TestABadStompFrameEndsOnlyItsConnectionAfterTheEarlierReceipts(t *testing.T) {
	r := stompRig(t, adapter.Config{})
	bystander := r.stomp()
	subscribe := func(headers ...string) string {
		return frameText("SUBSCRIBE", "", append(headers, "id:1", stompOrders)...)
	}
	cases := map[string]string{
		"not a STOMP command":        frameText("HELLO", ""),
		"the limit is 31457280":      frameText("SEND", strings.Repeat("x", 1<<20), stompOrders, "content-length:4000000000"),
		"needs the header dest":      frameText("SEND", ""),
		"not a whole number":         frameText("SEND", "", stompOrders, "priority:high"),
		"only the broker writes":     frameText("SEND", "", "destination:/queue/DMQ"),
		"AMQ_SCHEDULED_DELAY":        frameText("SEND", "", stompOrders, "AMQ_SCHEDULED_DELAY:soon"),
		"not auto, client or":        subscribe("ack:manual"),
		"invalid selector":           subscribe("selector:a >"),
		"not to a queue":             subscribe("activemq.subscriptionName:x"),
		"no unacknowledged message":  frameText("ACK", "", "id:7"),
		"no such subscription":       frameText("UNSUBSCRIBE", "", "id:7"),
		"the client has connected a": frameText("CONNECT", ""),
	}
	for mention, bad := range cases {
		s := r.stomp()
		must(io.WriteString(s, frameText("SEND", "before", stompInvoices, "receipt:1")+bad))(t)
		s.expect("RECEIPT")
		s.expectError(mention)
	}
	bystander.call("SEND", "before", stompInvoices)
	equal(t, "the invoices", r.info(invoices).Depth, len(cases)+1)

	for mention, first := range map[string]string{
		"before CONNECT": frameText("SEND", "", stompOrders),
		"none of the":    frameText("CONNECT", "", "accept-version:2.0"),
		"heart-beat":     frameText("CONNECT", "", "heart-beat:soon"),
		"limit of 64":    frameText("CONNECT", "", "login:"+strings.Repeat("x", 100<<10)),
	} {
		s := r.dialStomp()
		must(io.WriteString(s, first))(t)
		s.expectError(mention)
	}
}

func TestALateStompAcknowledgementSettlesNoOtherMessage(t *testing.T) {
	r := stompRig(t, adapter.Config{})
	r.send(orders, "first")
	earlier := r.stomp().subscribe("/queue/orders", "client")
	late := earlier.message("first").ack()
	earlier.call("ACK", "", late)
	earlier.call("DISCONNECT", "")
	r.send(orders, "second")
	s := r.stomp().subscribe("/queue/orders", "client")
	s.message("second")
	s.write("ACK", "", late)
	s.expectNone()
	s.write("ACK", "", late, "receipt:r")
	equal(t, "the receipt's ID", s.expectError("no unacknowledged message").headers["receipt-id"], "r")
	equal(t, "the depth", r.info(orders).Depth, 1)
}

func TestB3_AStompSendToAFullQueue(t *testing.T) {
	r := stompRig(t, adapter.Config{MaxDeliveryNum: 1, Queues: []adapter.QueueConfig{{Name: string(invoices), MaxMessages: 1}}})
	r.send(invoices, "there")
	r.send(orders, "order")
	for range 3 { // the refusal is not charged to the order
		s := r.stomp().subscribe("/queue/orders", "client")
		s.message("order")
		s.write("SEND", "refused", stompInvoices, "receipt:r")
		s.expectError("max_messages")
	}
	s := r.stomp()
	s.write("SEND", "waits", stompInvoices)
	s.write("DISCONNECT", "", "receipt:r")
	eventually(t, "the send waits", func() bool { return r.info(invoices).WaitingProducers == 1 })
	_, consumer := r.consumer(jms.AutoAcknowledge, invoices)
	r.expect(consumer, 1, "there")
	s.expect("RECEIPT")
	r.expect(consumer, 1, "waits")
	equal(t, "the order", r.drain(orders), []string{"order"})
}

func TestAStompClientThatClosesItsOwnDirectionGetsItsReceipts(t *testing.T) {
	r := stompRig(t, adapter.Config{})
	s := r.stomp()
	s.write("SEND", "last", stompOrders, "receipt:r")
	ok(t, s.Conn.(*net.TCPConn).CloseWrite())
	s.expect("RECEIPT")
	s.expectEnd()
}

func TestB5_AStompClientIsDroppedOnceItsHeartBeatsStop(t *testing.T) {
	r := stompRig(t, adapter.Config{})
	r.send(orders, "held")
	s := r.dialStomp()
	s.write("CONNECT", "", "accept-version:1.1,1.2", "heart-beat:2000,1")
	agreed := s.expect("CONNECTED").headers
	equal(t, "what was agreed", []string{agreed["version"], agreed["heart-beat"]}, []string{"1.2", "100,2000"})
	s.subscribe("/queue/orders", "client").message("held")
	if beats := must(io.ReadAll(s.in))(t); len(beats) < 3 || strings.Trim(string(beats), "\n") != "" {
		t.Errorf("the broker sent %q", beats)
	}
	_, consumer := r.consumer(jms.AutoAcknowledge, orders)
	r.expect(consumer, 2, "held")
}

func TestStompHasTheSameUsersAndRights(t *testing.T) {
	config := adapter.Config{Users: []adapter.UserConfig{
		{Name: root, Password: passwordOf(root), Admin: true}, {Name: "shop", Password: `a:b\c`, Send: []string{"orders"}},
	}}
	r := stompRig(t, config)
	for _, login := range [][]string{nil, {"login:shop", "passcode:wrong"}} {
		s := r.dialStomp()
		s.write("CONNECT", "", login...)
		s.expectError("refused the user or the password")
	}
	shop := []string{"login:shop", `passcode:a:b\c`}
	s := r.stomp(shop...)
	s.call("SEND", "allowed", stompOrders)
	s.write("SEND", "denied", stompInvoices)
	s.expectError(`user "shop" may not send`)

	s = r.stomp(shop...)
	isListed := slices.ContainsFunc(listed(t, r.admin().Connections(r.ctx)), func(c admin.Connection) bool {
		return c.User == "shop" && c.Protocol == "stomp" && c.Address == s.LocalAddr().String()
	})
	equal(t, "it is listed", isListed, true)
	r.config.Users = r.config.Users[:1]
	ok(t, r.embedded.Reload(r.ctx, r.config))
	s.expectError("the user was removed")
}

// The usual libraries read nothing while a handler runs, so the socket's buffers fill.
func TestU4_ABusyStompWorkerIsNotTakenForAFrozenOne(t *testing.T) {
	const count, pastTheLimit = 100, 50 * time.Second
	r := stompRig(t, adapter.Config{})
	body := strings.Repeat("x", 200<<10)
	start := func(queue, mode string) *stomper {
		r.fill(jms.Queue(queue), slices.Repeat([]string{body}, count))
		s := r.stomp().subscribe(queue, mode)
		ok(t, s.SetDeadline(time.Now().Add(pastTheLimit+waitLimit)))
		return s
	}
	beating, atMostOnce := start("beating", "client"), start("auto", "auto")
	start("frozen", "client")
	r.send(jms.Queue("silent"), strings.Repeat("x", 25<<20)) // behind so much, the broker takes no frames
	r.stomp("heart-beat:1000,0").subscribe("silent", "auto")
	for end := time.Now().Add(pastTheLimit); time.Now().Before(end); time.Sleep(time.Second) {
		must(io.WriteString(beating, "\n"))(t)
	}
	for range count {
		beating.message(body)
		atMostOnce.message(body)
	}
	for _, queue := range []jms.Queue{"frozen", "silent"} {
		eventually(t, "the "+string(queue)+" one is dropped", func() bool { return r.info(queue).Consumers == 0 })
	}
}

func TestU2_ACrashOfAStompWorkerIsChargedToOneMessage(t *testing.T) {
	for name, work := range map[string]func(*stomper){
		"with two subscriptions": func(s *stomper) {
			s.subscribe("/queue/orders", "client-individual", "selector:deadly = 'yes'").message("deadly")
			s.call("SUBSCRIBE", "", "id:2", stompOrders, "ack:client-individual")
			s.message("prefetched")
		},
		"that acknowledges before it works": func(s *stomper) {
			deadly := s.subscribe("/queue/orders", "client-individual", "activemq.prefetchSize:1").message("deadly")
			s.write("BEGIN", "", "transaction:t")
			s.write("ACK", "", deadly.ack(), "transaction:t")
			s.message("prefetched")
		},
	} {
		t.Run(name, func(t *testing.T) {
			r := stompRig(t, adapter.Config{MaxDeliveryNum: 2})
			r.post(r.producer(), orders, r.text("deadly", "deadly", "yes"))
			r.send(orders, "prefetched")
			for range 3 {
				s := r.stomp()
				work(s)
				s.expectNone()
				ok(t, s.Close())
				eventually(t, "the worker is gone", func() bool { return r.info(orders).Consumers == 0 })
			}
			equal(t, "the dead one", textOf(r.awaitDead(1)[0].Message), "deadly")
			equal(t, "the other", r.drain(orders), []string{"prefetched"})
		})
	}
}

func TestS6_AStompWorkerWhoseCommitsWaitForRoomGetsNoMoreWork(t *testing.T) {
	r := stompRig(t, adapter.Config{Queues: []adapter.QueueConfig{{Name: string(invoices), MaxMessages: 1}}})
	texts := numbered(4)
	r.send(invoices, "there")
	r.send(orders, texts...)
	s := r.stomp().subscribe("/queue/orders", "client-individual", "activemq.prefetchSize:1")
	work := func(text string) {
		s.write("BEGIN", "", "transaction:t")
		s.write("SEND", text, stompInvoices, "transaction:t")
		s.write("ACK", "", s.message(text).ack(), "transaction:t")
		s.write("COMMIT", "", "transaction:t")
	}
	work(texts[0])
	eventually(t, "the commit waits", func() bool { return r.info(invoices).WaitingProducers == 1 })
	s.call("BEGIN", "", "transaction:after")
	work(texts[1]) // it was on its way
	s.expectNone()
	_, consumer := r.consumer(jms.AutoAcknowledge, invoices)
	r.expect(consumer, 1, "there", texts[0], texts[1])
	s.message(texts[2])
}

func TestA8_AStompSubscriptionTakesActiveMQsOtherSpellings(t *testing.T) {
	r := stompRig(t, adapter.Config{})
	r.send(orders, "order")
	r.stomp().subscribe("/queue/orders", "auto", "activemq.selector:region = 'EU'").expectNone()
	s := r.stomp().subscribe("/queue/orders", "client", "activemq.browser:true")
	s.message("order")
	equal(t, "what is in flight", r.info(orders).InFlight, 0)
	s.write("ACK", "", s.message("").ack()) // a library acknowledges the end of the browse too
	s.expectNone()
}

func TestAStompMessageExpiresWhateverItsTimestamp(t *testing.T) {
	r := stompRig(t, adapter.Config{})
	s, expires := r.stomp(), fmt.Sprint(time.Now().Add(time.Hour).UnixMilli())
	inMicroseconds := fmt.Sprint("timestamp:", time.Now().UnixMicro())
	s.call("SEND", "stale", stompOrders, inMicroseconds, "expires:1000")
	s.call("SEND", "fresh", stompOrders, inMicroseconds, "expires:"+expires)
	equal(t, "the expiry", s.subscribe("/queue/orders", "auto").message("fresh").headers["expires"], expires)
}

func TestAPropertyWithAStompHeadersNameArrivesIfItMisleadsNobody(t *testing.T) {
	r := stompRig(t, adapter.Config{})
	s := r.stomp()
	s.call("SEND", "visit", stompOrders, "browser:Firefox")
	s.call("SEND", "not the end", stompOrders, "browser:end")
	r.post(r.producer(), orders, r.text("property", "type", "order", "correlation-id", "c", " type", "padded"))
	both := r.text("both", "type", "property")
	both.Type = "header"
	r.post(r.producer(), orders, both)
	s.subscribe("/queue/orders", "auto")
	visit, notTheEnd, property := s.message("visit").headers, s.message("not the end").headers, s.message("property").headers
	equal(t, "the headers", []string{visit["browser"], notTheEnd["browser"], property["type"], property["correlation-id"], property[" type"], s.message("both").headers["type"]},
		[]string{"Firefox", "", "order", "c", "", "header"})
}

// Ruby's library takes the first content-length that it finds, anywhere in any line.
func TestNoHeaderPassesForTheLengthOfAStompBody(t *testing.T) {
	r := stompRig(t, adapter.Config{})
	for _, header := range []string{"x-content-length:1", "Content-Length:1", "correlation-id:content-length:1"} {
		s := r.stomp("accept-version:1.0")
		s.call("SEND", "text", stompOrders, header)
		s.subscribe("/queue/orders", "auto")
		_, after, _ := strings.Cut(strings.ToLower(must(s.in.ReadString(0))(t)), "content-length")
		if !strings.HasPrefix(after, ":4\n") || !strings.Contains(after, "\namq-msg-type:text\n") {
			t.Errorf("with %s the frame goes on %q", header, after)
		}
		s.call("DISCONNECT", "")
	}
}

func TestB3_AStompSendThatWaitsKeepsNoHeaderThatIsNotCounted(t *testing.T) {
	r := newRig(t, overTCP, withStomp(adapter.Config{Queues: []adapter.QueueConfig{{Name: string(orders), MaxMessages: 1}}}))
	heap := func() int64 {
		var stats runtime.MemStats
		runtime.GC()
		runtime.ReadMemStats(&stats)
		return int64(stats.HeapAlloc)
	}
	s, large := r.stomp(), strings.Repeat("x", 200<<10)
	before := heap()
	for range 500 {
		s.write("SEND", "", stompOrders, "message-id:"+large)
	}
	s.expectNone()
	if grown := heap() - before; grown > 50<<20 {
		t.Errorf("the waiting sends take %d MiB", grown>>20)
	}
	s.write("SEND", "", stompInvoices, "receipt:"+large)
	s.expectError("the header receipt")
}
