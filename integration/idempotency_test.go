package integration

import (
	"strings"
	"testing"

	"github.com/postbag/postbag/adapter"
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
