package core

import (
	"slices"

	"github.com/tidwall/btree"

	"github.com/postbag/postbag/adapter/internal/queue"
	"github.com/postbag/postbag/internal/fault"
	"github.com/postbag/postbag/internal/message"
	"github.com/postbag/postbag/internal/wire"
)

const (
	maxConsumers = 100_000
	// maxProbes bounds the ReceiveNoWait calls that wait on one consumer.
	maxProbes = 10_000
)

// Consumer is the broker's side of a client's consumer. A closed one lives on
// until what its session holds is settled.
type Consumer struct {
	conn   *Conn
	id     uint64
	queue  *Queue
	reader *queue.Reader
	links  consumerLinks
	// A queue's consumer may have a selector, and a subscription's has subscribedWith.
	selector       *Selector
	subscribedWith *selectorUse
	deliveries     btree.Map[uint64, *delivery]
	closed         bool
	// keepsPrefetch says that its deliveries count as taken at once, and are never recalled.
	keepsPrefetch bool

	// Deliveries are numbered from 1. Those up to taken have left the client's
	// buffer; those up to upTo may be sent.
	sent, taken, upTo    uint64
	sentBytes, upToBytes uint64
	// lastOfPriority is the number of the last delivery of each priority.
	lastOfPriority [message.MaxPriority + 1]uint64
	// waiting says that the application is blocked on an empty buffer.
	waiting bool
	probes  []probe
	// recalledAt is when an unanswered Recall was sent, or 0.
	recalledAt int64
	// lastIsolated is the number of the last delivery that must run in isolation and found the consumer idle.
	lastIsolated uint64
}

// probe is a ReceiveNoWait. It is answered by a delivery numbered above after, or by the certainty that there is none.
type probe struct {
	request Request
	after   uint64
}

// Selector returns that of a queue's consumer.
func (c *Consumer) Selector() *Selector { return c.selector }

// MayMatch reports whether it would take a message, as far as can be told without fetching the body.
func (c *Consumer) MayMatch(it *queue.Item) bool { return c.reader.MayMatch(it) }

// Credit returns how many more messages it may be sent now.
func (c *Consumer) Credit() uint64 {
	if !c.hasCredit() {
		return 0
	}
	return c.upTo - c.sent
}

func (c *Consumer) hasCredit() bool {
	return c.sent < c.upTo && c.sentBytes < c.upToBytes && c.recalledAt == 0 && !c.awaitsIsolation()
}

// awaitsIsolation reports whether its only prefetch waits for the client's isolation
// lock. It is sent no more meanwhile, since a recall of that would take this one too.
func (c *Consumer) awaitsIsolation() bool { return c.lastIsolated > c.taken }

// isIdle reports whether the application is waiting, with nothing on its way.
func (c *Consumer) isIdle() bool {
	return (c.waiting || len(c.probes) > 0) && c.taken == c.sent && c.hasCredit()
}

func (c *Conn) openConsumer(s *Step, r Request, open *wire.OpenConsumer) error {
	switch {
	case c.consumers[open.Consumer] != nil:
		return fault.New(fault.IllegalState, "consumer %d is open already", open.Consumer)
	case len(c.consumers) >= maxConsumers:
		return fault.New(fault.LimitExceeded, "a connection has at most %d consumers", maxConsumers)
	}
	if err := c.core.temporaries.checkOwner(open.Destination, c); err != nil {
		return err
	}
	consumer := &Consumer{conn: c, id: open.Consumer, keepsPrefetch: open.KeepsPrefetch}
	attach := consumer.attachToQueue
	if open.Destination.Topic {
		attach = consumer.attachToSubscription
	}
	filter, err := attach(s, open, r.selector)
	if err != nil {
		return err
	}
	c.consumers[consumer.id] = consumer
	consumer.queue.consumers.add(s, consumer, filter)
	return nil
}

func (c *Consumer) attachToQueue(s *Step, open *wire.OpenConsumer, wanted *Selector) (filter queue.Filter, err error) {
	q, err := c.conn.core.Catalog.autoCreate(s, open.Destination.Name)
	if err != nil {
		return filter, err
	}
	if to := q.Def.Settings.Transfer; q.traits.Transfers {
		return filter, fault.New(fault.InvalidDestination, "it is a transfer queue: receive its messages from queue %q of peer %q", to.Queue, to.Peer)
	}
	c.queue = q
	c.selector = wanted
	if wanted == nil {
		return filter, nil
	}
	if wanted.field == message.OutboxProperty && !q.Def.HoldsMarker { // it is a relay
		q.Def.HoldsMarker = true
		q.Redefine(s)
	}
	return wanted.Filter(wanted.Text(), func(it *queue.Item) bool { return wanted.Accepts(q.Envelope(it), it.Past().Deliveries+1) }), nil
}

func (c *Consumer) attachToSubscription(s *Step, open *wire.OpenConsumer, wanted *Selector) (filter queue.Filter, err error) {
	sub, err := c.conn.subscribe(s, open, wanted)
	if err != nil {
		return filter, err
	}
	c.queue = sub.queue
	c.subscribedWith = sub.find(wanted)
	c.subscribedWith.consumers++
	return sub.filterFor(c.subscribedWith), nil
}

func (c *Consumer) close(s *Step) {
	if c.closed {
		return
	}
	c.closed = true
	c.answerProbes(s, true)
	c.queue.consumers.remove(s, c)
	c.forgetIfDone(s)
}

func (c *Consumer) forgetIfDone(s *Step) {
	if !c.closed || c.deliveries.Len() > 0 {
		return
	}
	delete(c.conn.consumers, c.id)
	if c.subscribedWith != nil {
		c.subscribedWith.leave(s, c.conn.closed)
	}
}

func (c *Conn) flow(s *Step, _ Request, flow *wire.Flow) error {
	consumer := c.consumers[flow.Consumer]
	if consumer == nil || consumer.closed {
		return nil
	}
	if consumer.subscribedWith != nil {
		consumer.subscribedWith.tentative = false
	}
	consumer.taken = min(max(consumer.taken, flow.Taken), consumer.sent)
	consumer.upTo = min(flow.UpTo, consumer.sent+wire.MaxPrefetch)
	consumer.upToBytes = min(flow.UpToBytes, consumer.sentBytes+wire.MaxPrefetchBytes)
	consumer.waiting = flow.Waiting && flow.Taken == consumer.sent
	consumer.refile()
	consumer.queue.MarkDirty(s)
	return nil
}

func (c *Conn) probe(s *Step, r Request, p *wire.Probe) error {
	consumer := c.consumers[p.Consumer]
	if consumer == nil || consumer.closed {
		return nil
	}
	if len(consumer.probes) >= maxProbes {
		return fault.New(fault.LimitExceeded, "more than %d calls are waiting on one consumer", maxProbes)
	}
	consumer.probes = append(consumer.probes, probe{r, p.After})
	consumer.refile()
	consumer.queue.MarkDirty(s)
	return ErrLater
}

// answerProbes answers those that a delivery has satisfied, or all.
func (c *Consumer) answerProbes(s *Step, all bool) {
	c.probes = slices.DeleteFunc(c.probes, func(p probe) bool {
		if !all && c.sent <= p.after {
			return false
		}
		c.conn.Reply(s, p.request, nil, nil)
		return true
	})
	c.refile()
}

// release takes back, uncounted, what no application has seen, and withdraws the consumer's credit.
func (c *Conn) release(s *Step, _ Request, release *wire.Release) error {
	consumer := c.consumers[release.Consumer]
	if consumer == nil {
		return nil
	}
	unseen := release.Numbers
	consumer.deliveries.Ascend(min(release.Received, consumer.sent)+1, func(number uint64, _ *delivery) bool {
		unseen = append(unseen, number)
		return true
	})
	for _, number := range unseen {
		if d, found := consumer.deliveries.Get(number); found {
			d.returnUnseen(s)
		}
	}
	consumer.taken = consumer.sent
	consumer.upTo = consumer.sent
	consumer.waiting = false
	consumer.recalledAt = 0
	consumer.answerProbes(s, true)
	consumer.queue.MarkDirty(s)
	if release.Close {
		consumer.close(s)
	}
	return nil
}
