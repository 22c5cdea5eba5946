package integration

import (
	"fmt"
	"testing"

	"github.com/postbag/postbag/adapter"
	"github.com/postbag/postbag/internal/openwire"
	"github.com/postbag/postbag/jms"
)

func ackOf(consumer openwire.ConsumerID, kind openwire.AckType, id openwire.MessageID) *openwire.MessageAck {
	return &openwire.MessageAck{Consumer: consumer, Type: kind, First: id, Last: id, Count: 1}
}

// From 5.17.3 on, a client reports its first rollback too.
func TestJ4_EachRollbackOfAJavaClientCountsOnce(t *testing.T) {
	r := parallelRig(t, overTCP, withOpenWire(adapter.Config{}))
	for i, c := range []struct{ rollbacks, firstReported int }{{1, 1}, {3, 1}, {1, 2}, {3, 2}} {
		r.send(orders, "order")
		f := r.dialFrames(fmt.Sprint("client", i)).greet(0).logIn()
		consumer := f.consume(10, 1)
		id := f.deliveries[0].MessageID
		for rollback := 1; rollback <= c.rollbacks; rollback++ {
			ack := ackOf(consumer, openwire.Consumed, id)
			ack.Transaction = openwire.TransactionID{Number: int64(rollback), Connection: openwire.ConnectionID{Name: f.name}}
			f.call(&openwire.TransactionInfo{Transaction: ack.Transaction, Step: openwire.Begin})
			f.call(ack)
			f.call(&openwire.TransactionInfo{Transaction: ack.Transaction, Step: openwire.Rollback})
			if rollback >= c.firstReported {
				f.call(ackOf(consumer, openwire.Redelivered, id))
			}
		}
		f.call(&openwire.RemoveInfo{Object: &consumer, LastSeen: id.BrokerSequence})
		session, next := r.consumer(jms.AutoAcknowledge, orders)
		r.expect(next, c.rollbacks+1, "order")
		ok(t, session.Close())
	}
}

func (f *frames) sendTwins() openwire.MessageID {
	id := openwire.MessageID{Producer: openwire.ProducerID{Connection: f.name, Session: 1, Producer: 1}, Sequence: 1}
	for _, text := range []string{"a", "b"} {
		m := f.order(text)
		m.MessageID = id
		equal(f, "a send", f.call(m), "")
	}
	return id
}

func TestAJavaClientSettlesTwoMessagesWithOneIDApart(t *testing.T) {
	r := parallelRig(t, overTCP, withOpenWire(adapter.Config{}))
	f := r.dialFrames("twins").greet(0).logIn()
	sent := f.sendTwins()
	consumer := f.consume(10, 2)
	first, second := f.deliveries[0].MessageID, f.deliveries[1].MessageID
	equal(t, "the first's identity", []any{first.Producer, first.Sequence}, []any{sent.Producer, sent.Sequence})
	equal(t, "the second's ID", second.String(), sent.String())
	f.call(ackOf(consumer, openwire.Individual, first))
	f.call(&openwire.RemoveInfo{Object: &consumer, LastSeen: -1})
	equal(t, "left", r.drain(orders), []string{"b"})
}

func TestAnAcknowledgementRepeatedAfterAFailoverSparesAnotherMessageOfThatID(t *testing.T) {
	r := parallelRig(t, ownProcess, withOpenWire(adapter.Config{}))
	before := r.dialFrames("twins").greet(0).logIn()
	before.sendTwins()
	consumer := before.consume(0, 0)
	for before.write(&openwire.MessagePull{Consumer: consumer}); len(before.deliveries) == 0; {
		before.read()
	}
	handled := before.deliveries[0].MessageID
	before.call(ackOf(consumer, openwire.Consumed, handled))
	r.crash()
	f := r.dialFrames("twins").greet(0).logIn()
	f.consume(1, 1)
	f.call(ackOf(consumer, openwire.Consumed, handled))
	f.call(&openwire.RemoveInfo{Object: &consumer, LastSeen: -1})
	equal(t, "left", r.drain(orders), []string{"b"})
}

// Another broker of a network has the message in another place.
func TestATransactionSettlesAMessageThatHasMovedSinceAFailover(t *testing.T) {
	r := parallelRig(t, overTCP, withOpenWire(adapter.Config{}))
	f := r.dialFrames("moved").greet(0).logIn()
	m := f.order("a")
	m.MessageID = openwire.MessageID{Producer: openwire.ProducerID{Connection: f.name, Session: 1, Producer: 1}, Sequence: 1}
	f.call(m)
	consumer := f.consume(1, 1)
	ownCopy := f.deliveries[0].MessageID
	ownCopy.BrokerSequence -= 1<<20 + 1
	ack := ackOf(consumer, openwire.Consumed, ownCopy)
	ack.Transaction = openwire.TransactionID{Number: 1, Connection: openwire.ConnectionID{Name: f.name}}
	f.call(&openwire.TransactionInfo{Transaction: ack.Transaction, Step: openwire.Begin})
	f.call(ack)
	equal(t, "the commit", f.call(&openwire.TransactionInfo{Transaction: ack.Transaction, Step: openwire.Commit}), "")
	r.awaitDepth(orders, 0)
}

func TestA3_AJavaClientsCompositeSendReachesAllItsPartsOrNone(t *testing.T) {
	r := parallelRig(t, ownProcess, withOpenWire(adapter.Config{Queues: []adapter.QueueConfig{{Name: string(invoices), MaxMessages: 1}}}))
	f := r.dialFrames("composite").greet(0).logIn()
	for _, c := range []struct{ text, exception string }{{"a", ""}, {"b", "javax.jms.ResourceAllocationException"}} {
		m := f.order(c.text)
		m.Destination.Name = fmt.Sprint(orders, ",", invoices)
		equal(t, "a send", f.call(m), c.exception)
	}
	r.crash()
	equal(t, "orders", r.drain(orders), []string{"a"})
	equal(t, "invoices", r.drain(invoices), []string{"a"})
}

func TestAJavaClientCreatesAQueue(t *testing.T) {
	r := parallelRig(t, overTCP, withOpenWire(adapter.Config{}))
	f := r.dialFrames("creating").greet(0).logIn()
	const billing = "Consumer.billing.VirtualTopic.orders"
	for range 2 {
		equal(t, "the request", f.call(&openwire.DestinationInfo{Destination: openwire.Destination{Kind: openwire.Queue, Name: billing}}), "")
	}
	r.send(jms.Topic("VirtualTopic.orders"), "a")
	equal(t, "its messages", r.drain(billing), []string{"a"})
}
