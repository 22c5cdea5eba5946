package integration

import (
	"testing"

	"github.com/postbag/postbag/adapter"
	"github.com/postbag/postbag/internal/openwire"
)

// closingRace writes, in one packet, what two threads of a client do: one works in the session, and the other closes it.
type closingRace struct {
	*frames
	consumer openwire.ConsumerID
	packet   []byte
	// answer is the commit's.
	answer *openwire.Response
}

func (c *closingRace) add(command openwire.Command) {
	c.packet = must(openwire.Append(c.packet, command, openwire.MaxFrame))(c)
}

func (c *closingRace) flush() {
	must(c.Write(c.packet))(c)
	c.packet = nil
	if c.answer == nil {
		c.answer = c.read().(*openwire.Response)
	}
}

func (c *closingRace) transaction(number int64) openwire.TransactionID {
	return openwire.TransactionID{Number: number, Connection: openwire.ConnectionID{Name: c.name}}
}

func (c *closingRace) step(number int64, step openwire.Step) {
	info := &openwire.TransactionInfo{Transaction: c.transaction(number), Step: step}
	c.lastID++
	info.Header = openwire.Header{ID: c.lastID, WantsResponse: step == openwire.Commit}
	c.add(info)
}

func (c *closingRace) invoice(number int64) {
	m := c.order("invoice")
	m.Destination.Name, m.Transaction, m.MessageID.Producer = string(invoices), c.transaction(number), openwire.ProducerID{Connection: c.name, Session: 1}
	c.add(m)
}

func (c *closingRace) acknowledge(number int64) {
	id := c.deliveries[0].MessageID
	c.add(&openwire.MessageAck{Consumer: c.consumer, Transaction: c.transaction(number), Type: openwire.Consumed, First: id, Last: id, Count: 1})
}

func TestACommitThatRacesWithAClosingIsWholeOrNothing(t *testing.T) {
	acknowledged := func(race func(*closingRace)) func(*closingRace) {
		return func(c *closingRace) {
			c.acknowledge(1)
			race(c)
		}
	}
	rolledBackFirst := func(c *closingRace) {
		c.step(1, openwire.Rollback)
		c.step(2, openwire.Begin)
		c.invoice(2)
		c.step(2, openwire.Commit)
	}
	aheadOfTheRollback := func(c *closingRace) {
		c.step(2, openwire.Begin)
		c.invoice(2)
		c.step(2, openwire.Commit)
		c.step(1, openwire.Rollback)
	}
	aheadOfItsAcknowledgement := func(c *closingRace) {
		c.invoice(1)
		c.step(1, openwire.Commit)
		c.acknowledge(1)
	}
	answeredBeforeItsAcknowledgement := func(c *closingRace) {
		c.invoice(1)
		c.step(1, openwire.Commit)
		c.flush()
		c.acknowledge(1)
	}
	aheadOfAnotherTransaction := func(c *closingRace) {
		c.invoice(1)
		c.step(1, openwire.Commit)
		c.step(2, openwire.Begin)
		c.acknowledge(2)
		c.step(2, openwire.Rollback)
	}
	for name, test := range map[string]struct {
		race func(*closingRace)
		full bool
	}{
		"after the rollback":                      {race: acknowledged(rolledBackFirst)},
		"ahead of the rollback":                   {race: acknowledged(aheadOfTheRollback)},
		"after an empty rollback":                 {race: rolledBackFirst},
		"ahead of an empty rollback":              {race: aheadOfTheRollback},
		"ahead of its acknowledgement":            {race: aheadOfItsAcknowledgement},
		"answered before its acknowledgement":     {race: answeredBeforeItsAcknowledgement},
		"ahead of its acknowledgement in another": {race: aheadOfAnotherTransaction},
		"refused before its acknowledgement":      {race: answeredBeforeItsAcknowledgement, full: true},
	} {
		for _, closed := range []string{"session", "connection"} {
			t.Run(name+", "+closed, func(t *testing.T) {
				r := parallelRig(t, overTCP, withOpenWire(adapter.Config{Queues: []adapter.QueueConfig{{Name: "invoices", MaxMessages: 1}}}))
				r.send(orders, "order")
				want := [][]string{{"order"}, nil}
				if test.full {
					r.send(invoices, "in the way")
					want[1] = []string{"in the way"}
				}
				c := &closingRace{frames: r.manager("racing")}
				c.consumer = c.consume(1, 1)
				c.step(1, openwire.Begin)
				test.race(c)
				goodbye := &openwire.RemoveInfo{Object: &openwire.ConnectionID{Name: c.name}}
				if closed == "session" {
					c.add(&openwire.RemoveInfo{Object: &c.consumer.SessionID})
				} else {
					c.add(goodbye)
				}
				c.flush()
				if c.answer.Failure == nil {
					want = [][]string{nil, {"invoice"}}
				}
				c.call(goodbye)
				eventually(t, "nothing is in flight", func() bool { return r.info(orders).InFlight == 0 })
				equal(t, "the orders and the invoices", [][]string{r.drain(orders), r.drain(invoices)}, want)
			})
		}
	}
}

// Another thread of the client may still be at work. A failover client would take the socket's end for a failure, and not hear the answer to its goodbye.
func TestACommandAfterALogoutLeavesTheSocketOpen(t *testing.T) {
	r := parallelRig(t, overTCP, withOpenWire(adapter.Config{}))
	r.send(orders, "order")
	c := &closingRace{frames: r.manager("closing")}
	c.consumer = c.consume(1, 1)
	c.add(&openwire.RemoveInfo{Header: openwire.Header{ID: -1, WantsResponse: true}, Object: &openwire.ConnectionID{Name: c.name}})
	c.step(1, openwire.Begin)
	c.acknowledge(1)
	c.add(&openwire.MessagePull{Consumer: c.consumer})
	c.flush()
	equal(t, "the answer to the goodbye", *c.answer, openwire.Response{To: -1})

	equal(t, "a send", c.call(c.order("too late")), "javax.jms.IllegalStateException")
	c.write(c.order("too late, and with no answer"))
	_, isTold := c.read().(*openwire.ConnectionError)
	equal(t, "whether the client is told of that", isTold, true)
	equal(t, "a send after another login", c.logIn().call(c.order("next")), "")
	equal(t, "the orders", r.drain(orders), []string{"order", "next"})
}
