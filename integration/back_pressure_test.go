package integration

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/postbag/postbag/adapter"
	"github.com/postbag/postbag/internal/openwire"
	"github.com/postbag/postbag/jms"
)

func (r *rig) awaitWaitingProducers(q jms.Queue, count int) {
	r.Helper()
	eventually(r, fmt.Sprint(count, " producers wait for ", q), func() bool { return r.info(q).WaitingProducers == count })
}

func ordersLimitedTo(messages int, whenFull adapter.WhenFull) adapter.Config {
	return adapter.Config{
		HTTP: anyPort, Queues: []adapter.QueueConfig{{Name: string(orders)}},
		Policies: []adapter.PolicyConfig{{Match: "orders.>", MaxMessages: messages, WhenFull: whenFull}},
	}
}

func TestB3_ASendWaitsForRoomThroughAKillAndOneThatGivesUpIsNotStored(t *testing.T) {
	r := parallelRig(t, ownProcess, ordersLimitedTo(1, adapter.WaitWhenFull))
	session := r.session(jms.AutoAcknowledge)
	p := session.CreateProducer()
	r.sendWith(p, orders, "first")

	impatient, giveUp := context.WithCancel(r.ctx)
	abandoned := background(func() error { return errorOf(p.Send(impatient, orders, r.text("abandoned"))) })
	r.awaitWaitingProducers(orders, 1)
	equal(t, "the metric", r.metric(`postbag_producers_waiting{for="queue"}`), 1)
	r.sendWith(p, invoices, "the connection carries on")
	giveUp()
	err := await(t, abandoned, "the send")
	fails(t, err, context.Canceled)
	if !errors.Is(err, jms.ErrOutcomeUnknown) { // as on a machine so busy that the broker's answer comes late
		fails(t, err, jms.ErrFull)
	}
	r.awaitWaitingProducers(orders, 0)

	waited := background(func() error { return errorOf(p.Send(r.ctx, orders, r.text("second"))) })
	r.awaitWaitingProducers(orders, 1)
	r.crash()
	r.awaitWaitingProducers(orders, 1)
	consumer := must(session.CreateConsumer(r.ctx, orders))(t)
	r.expect(consumer, 1, "first", "second")
	ok(t, await(t, waited, "the send"))
	r.expectNone(consumer)
}

func TestB4_ASubscriberPastItsLimitIsClosedWithACountOfWhatItLost(t *testing.T) {
	r := parallelRig(t, overTCP, adapter.Config{Policies: []adapter.PolicyConfig{{Match: "topic://>", MaxMessages: 3}}})
	_, receiver := r.consumer(jms.AutoAcknowledge, news)
	_, listener := r.consumer(jms.AutoAcknowledge, news)
	r.send(news, "1", "2", "3", "4")
	fails(t, errorOf(receiver.Receive(r.ctx)), jms.ErrFull, "too far behind", "lost 4 messages")
	fails(t, listener.Listen(r.ctx, func(context.Context, *jms.Message) error { return nil }), jms.ErrClosed, "lost 4 messages")
}

// flood sends more orders than the broker parks, and asks for no answers.
func (f *frames) flood(count int) <-chan error {
	return background(func() error {
		for i := range count {
			m := f.order(fmt.Sprint(i, strings.Repeat(".", 1<<20)))
			m.ID = int32(1000 + i)
			frame, err := openwire.Append(nil, m, openwire.MaxFrame)
			if err == nil {
				_, err = f.Write(frame)
			}
			if err != nil {
				return err
			}
		}
		return nil
	})
}

func TestB3_AJavaSenderThatExpectsNoAnswerIsSlowedAndLosesNothing(t *testing.T) {
	const count = 24
	r := parallelRig(t, overTCP, withOpenWire(ordersLimitedTo(2, "")))
	sent := r.dialFrames("sender").greet(0).logIn().flood(count)
	r.awaitLog("a connection is not read")
	_, consumer := r.consumer(jms.AutoAcknowledge, orders)
	for i := range count {
		equal(t, "the order", strings.TrimRight(textOf(r.receive(consumer)), "."), fmt.Sprint(i))
	}
	ok(t, await(t, sent, "the sends"))
}

func TestB3_AJavaConnectionWhoseOwnConsumerBlocksItsSendsIsClosed(t *testing.T) {
	r := parallelRig(t, overTCP, withOpenWire(ordersLimitedTo(2, "")))
	f := r.dialFrames("both").greet(0).logIn()
	f.consume(1, 0)
	sent := f.flood(24)
	for {
		if failure, is := f.read().(*openwire.ConnectionError); is {
			equal(t, "the exception", failure.Failure.Class, "javax.jms.ResourceAllocationException")
			break
		}
	}
	f.awaitEnd()
	_ = await(t, sent, "the sends") // they may all have fitted in the sockets
}

// No copy of such a commit's messages is kept in memory, so the step that stores them asks the store for them.
func TestAWaitingConsumerGetsTheMessagesOfALargeCommit(t *testing.T) {
	r := parallelRig(t, inProcess, adapter.Config{})
	texts := slices.Repeat([]string{strings.Repeat("x", 64<<10)}, 80)
	_, consumer := r.consumer(jms.AutoAcknowledge, orders)
	first := background(func() error { return errorOf(consumer.Receive(r.ctx)) })
	r.fill(orders, texts)
	ok(t, await(t, first, "the first"))
	r.expect(consumer, 1, texts[1:]...)
}
