package broker

import (
	"github.com/postbag/postbag/adapter/internal/queue"
	"github.com/postbag/postbag/adapter/internal/store"
	"github.com/postbag/postbag/internal/wire"
)

// handover is one message's stay with one consumer.
type handover struct {
	consumer *consumer
	number   uint64
	item     *queue.Item
	at       int64
	// mayBeSeen says that the client is free to give it to application code,
	// and that the journal says so.
	mayBeSeen bool
	listedIn  uint64
}

func (c *Conn) handover(name wire.DeliveryID) *handover {
	consumer := c.consumers[name.Consumer]
	if consumer == nil {
		return nil
	}
	h, _ := consumer.handovers.Get(name.Number)
	return h
}

// deliver sends a message, whose body is in memory, to a consumer with credit.
func (b *Broker) deliver(c *consumer, it *queue.Item) {
	q, idle := c.queue, c.isIdle()
	stored := c.conn.present(q, it)
	q.Take(it, c.reader)
	if c.sent++; c.keeps {
		c.taken = c.sent
	}
	c.sentBytes += uint64(len(stored.Envelope))
	c.lastOfPriority[it.Priority] = c.sent
	c.waiting = false
	h := &handover{consumer: c, number: c.sent, item: it, at: b.uptime}
	c.handovers.Load(h.number, h)
	q.handovers[it] = h

	past, limit := it.Past(), b.deliveryLimit(q)
	if !past.MaybeDelivered {
		h.allowSeeing()
	}
	lastChance := limit > 0 && int(past.Failures)+1 >= limit
	alone := past.Crashed || (past.Excused && lastChance)
	if alone && idle {
		c.lone = h.number
	}
	c.conn.emit(&wire.Delivery{
		DeliveryID:     wire.DeliveryID{Consumer: c.id, Number: h.number},
		Stored:         stored,
		MaybeDelivered: past.MaybeDelivered,
		Isolated:       alone,
		Charged:        past.Failures,
		Lasting:        it.Stored,
	})
}

func (h *handover) allowSeeing() {
	h.mayBeSeen = true
	if h.item.Stored {
		h.consumer.conn.broker.journal(&store.MarkInFlight{Key: h.consumer.queue.key(h.item)})
	}
}

func (c *Conn) claim(name wire.DeliveryID) error {
	h := c.handover(name)
	if h == nil {
		return errStale
	}
	h.allowSeeing()
	return nil
}

// end forgets the hand-over. The caller decides what becomes of the message.
func (h *handover) end() {
	c := h.consumer
	c.handovers.Delete(h.number)
	delete(c.queue.handovers, h.item)
	c.forgetIfDone()
	c.conn.broker.stir(c.queue)
}

// returnUnseen puts back, uncounted, a message that no application saw.
func (h *handover) returnUnseen() {
	b, q := h.consumer.conn.broker, h.consumer.queue
	h.end()
	q.Return(h.item, b.now)
	if h.mayBeSeen && h.item.Stored {
		b.journal(&store.Requeue{Key: q.key(h.item)})
	}
}

// lose puts back a message whose link has ended.
func (h *handover) lose(crashed bool) {
	if !h.mayBeSeen {
		h.returnUnseen()
		return
	}
	h.end()
	h.consumer.conn.broker.lose(h.consumer.queue, h.item, crashed)
}
