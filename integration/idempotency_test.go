package integration

import (
	"fmt"
	"strings"
	"testing"

	"github.com/postbag/postbag/adapter"
	"github.com/postbag/postbag/internal/message"
	"github.com/postbag/postbag/internal/openwire"
	"github.com/postbag/postbag/jms"
)

func withKey(text, key string) *jms.Message {
	m := jms.NewTextMessage(text)
	m.IdempotencyKey = key
	return m
}

func TestH3_OneKeyMakesOneMessageThroughAKill(t *testing.T) {
	r := parallelRig(t, ownProcess, adapter.Config{})
	const keys = 300 // more than a page of them
	first := r.post(r.producer(), orders, withKey("0", "0"))
	r.inBulk(func(p *jms.Producer) {
		for _, text := range numbered(keys) {
			r.post(p, orders, withKey(text, "bulk "+text))
		}
	})
	r.crash()

	again := r.post(r.producer(), orders, withKey("again", "0"))
	equal(t, "the repeat's receipt", [2]any{again.Duplicate, again.MessageID}, [2]any{true, first.MessageID})
	receipts := make(chan jms.Receipt, keys)
	for _, text := range numbered(keys) {
		ok(t, r.producer().SendAsync(r.ctx, orders, withKey("again", "bulk "+text), func(receipt jms.Receipt, _ error) { receipts <- receipt }))
	}
	for range keys {
		equal(t, "Duplicate", await(t, receipts, "a receipt").Duplicate, true)
	}
	_, consumer := r.consumer(jms.AutoAcknowledge, orders)
	received := r.receive(consumer)
	equal(t, "the key of a received message", received.IdempotencyKey, "")
	equal(t, "sending it on is a repeat", r.post(r.producer(), orders, received).Duplicate, false)
	equal(t, "the rest", len(r.rest(consumer)), keys+1)
	fails(t, errorOf(r.producer().Send(r.ctx, orders, withKey("", strings.Repeat("k", 257)))), jms.ErrInvalidArgument, "256")
}

func TestH3_KeysOutlastABackupAndAFailover(t *testing.T) {
	t.Parallel()
	fill := func(r *rig) {
		r.inBulk(func(p *jms.Producer) {
			for _, text := range numbered(300) {
				r.post(p, orders, withKey(text, text))
			}
		})
	}
	restored, group := newRig(t, ownProcess, adapter.Config{}), sharedStore(t, adapter.Config{})
	if *databaseDSN == "" { // goBackTo needs a directory
		fill(restored)
		restored.goBackTo(restored.backUp())
	}
	fill(group)
	group.master().kill()
	for _, r := range []*rig{restored, group} {
		fill(r)
		equal(t, "the orders", r.info(orders).Depth, 300)
	}
}

func TestH3_ASchedulesKeyIsRefusedSinceItsReplacementWouldBeDropped(t *testing.T) {
	r := parallelRig(t, inProcess, adapter.Config{})
	fails(t, r.producer().Schedule(r.ctx, "report", yearly, orders, withKey("", "k")), jms.ErrInvalidArgument, "IdempotencyKey")
}

func TestH3_AJavaClientsKeyCoversEachPartOfAComposite(t *testing.T) {
	r := parallelRig(t, overTCP, withOpenWire(adapter.Config{}))
	f := r.dialFrames("keyed").greet(0).logIn()
	long := jms.Queue(strings.Repeat("q", message.MaxName))
	send := func(text, key string) (exception string) {
		m := must(openwire.FromEnvelope(&message.Envelope{
			ID: message.NewID(), Destination: wireOrders.Address(), Kind: message.TextBody, Body: []byte(text),
			Properties: message.EncodeMap(map[string]any{message.IdempotencyKeyProperty: key}),
		}))(t)
		m.Destination.Name = fmt.Sprint(orders, ",", long)
		return f.call(m)
	}
	equal(t, "the exceptions", []string{send("first", "k"), send("repeat", "k")}, []string{"", ""})
	equal(t, "a long key is refused", send("refused", strings.Repeat("k", 257)) != "", true)
	equal(t, "the messages", [][]string{r.drain(orders), r.drain(long)}, [][]string{{"first"}, {"first"}})
}
