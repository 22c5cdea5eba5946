package broker

import (
	"slices"

	"github.com/tidwall/btree"

	"github.com/postbag/postbag/adapter/internal/queue"
	"github.com/postbag/postbag/internal/fault"
	"github.com/postbag/postbag/internal/message"
	"github.com/postbag/postbag/internal/selector"
	"github.com/postbag/postbag/internal/wire"
)

const (
	maxConsumers = 100_000
	// maxProbes bounds the ReceiveNoWait calls that wait on one consumer.
	maxProbes = 10_000
)

// consumer is the broker's side of a client's consumer. A closed one lives on
// until what its session holds is settled.
type consumer struct {
	conn   *Conn
	id     uint64
	queue  *destination
	reader *queue.Reader
	// A queue's consumer may have a selector, and a subscription's has subscribedWith.
	selector       *compiled
	subscribedWith *selectorUse
	handovers      btree.Map[uint64, *handover]
	closed         bool
	// keeps says that its deliveries count as taken at once.
	keeps bool

	// Deliveries are numbered from 1. Those up to taken have left the client's
	// buffer; those up to upTo may be sent.
	sent, taken, upTo    uint64
	sentBytes, upToBytes uint64
	// lastOfPriority is the number of the last delivery of each priority.
	lastOfPriority [message.MaxPriority + 1]uint64
	waiting        bool
	probes         []probe
	// recalledAt is when an unanswered Recall was sent, or 0.
	recalledAt int64
	// lone is the number of the last delivery that must run alone and found the consumer idle.
	lone uint64
}

type probe struct {
	request Request
	after   uint64
}

func (c *consumer) hasCredit() bool {
	return c.sent < c.upTo && c.sentBytes < c.upToBytes && c.recalledAt == 0 && !c.atGate()
}

// atGate reports whether the consumer's only prefetch is waiting to run alone. It
// is sent no more meanwhile, since a recall of that would take this one too.
func (c *consumer) atGate() bool { return c.lone > c.taken }

// isIdle reports whether the application is waiting, with nothing on its way.
func (c *consumer) isIdle() bool {
	return (c.waiting || len(c.probes) > 0) && c.taken == c.sent && c.hasCredit()
}

// compiled is a selector with its text, by which consumers share a scan.
type compiled struct {
	*selector.Selector
	text, canonical string
}

// compile returns nil for no selector.
func compile(text string) (*compiled, error) {
	s, err := selector.Compile(text)
	if err != nil {
		return nil, fault.New(fault.InvalidSelector, "%w", err)
	}
	if s.Empty() {
		return nil, nil
	}
	return &compiled{s, text, s.Canonical()}, nil
}

func (s *compiled) source() string {
	if s == nil {
		return ""
	}
	return s.text
}

// meaning is the same for selectors that differ only in their spelling.
func (s *compiled) meaning() string {
	if s == nil {
		return ""
	}
	return s.canonical
}

func (s *compiled) accepts(e *message.Envelope, deliveryCount uint32) bool {
	return s == nil || s.Matches(&message.Selectable{Envelope: e, DeliveryCount: deliveryCount})
}

func (c *Conn) openConsumer(open *wire.OpenConsumer, s *compiled) error {
	switch {
	case c.consumers[open.Consumer] != nil:
		return fault.New(fault.IllegalState, "consumer %d is open already", open.Consumer)
	case len(c.consumers) >= maxConsumers:
		return fault.New(fault.LimitExceeded, "a connection has at most %d consumers", maxConsumers)
	}
	if err := c.mayConsume(open.Destination); err != nil {
		return err
	}
	var q *destination
	var err error
	if open.Destination.Topic {
		q, err = c.subscribe(open, s)
	} else {
		q, err = c.broker.resolve(open.Destination.Name)
	}
	if err != nil {
		return err
	}
	if to := q.Settings.Transfer; q.sender != nil {
		return fault.New(fault.InvalidDestination, "it is a transfer queue: receive its messages from queue %q of peer %q", to.Queue, to.Peer)
	}
	added := &consumer{conn: c, id: open.Consumer, queue: q, keeps: open.KeepsPrefetch}
	switch {
	case q.Subscription != nil:
		added.subscribedWith = q.filter.find(s)
		added.subscribedWith.consumers++
		added.reader = c.broker.subscriptionReader(q, added.subscribedWith)
	case s == nil:
		added.reader = q.NewReader("", nil)
	default:
		added.selector = s
		added.reader = q.NewReader(s.text, func(it *queue.Item) bool {
			return s.accepts(c.broker.envelopeOf(q, it), it.Past().Deliveries+1)
		})
	}
	c.consumers[added.id] = added
	q.consumers = append(q.consumers, added)
	c.broker.consumersChanged(q)
	return nil
}

func (c *consumer) close() {
	if c.closed {
		return
	}
	c.closed = true
	c.answerProbes(func(probe) bool { return true })
	c.queue.CloseReader(c.reader)
	c.queue.consumers = slices.DeleteFunc(c.queue.consumers, func(other *consumer) bool { return other == c })
	c.conn.broker.consumersChanged(c.queue)
	c.forgetIfDone()
}

func (c *consumer) forgetIfDone() {
	if !c.closed || c.handovers.Len() > 0 {
		return
	}
	delete(c.conn.consumers, c.id)
	if c.subscribedWith != nil {
		c.conn.broker.leaveSelector(c)
	}
}

func (c *Conn) flow(flow *wire.Flow) {
	consumer := c.consumers[flow.Consumer]
	if consumer == nil || consumer.closed {
		return
	}
	if consumer.subscribedWith != nil {
		consumer.subscribedWith.tentative = false
	}
	consumer.taken = min(max(consumer.taken, flow.Taken), consumer.sent)
	consumer.upTo = min(flow.UpTo, consumer.sent+wire.MaxPrefetch)
	consumer.upToBytes = min(flow.UpToBytes, consumer.sentBytes+wire.MaxPrefetchBytes)
	consumer.waiting = flow.Waiting && flow.Taken == consumer.sent
	c.broker.stir(consumer.queue)
}

func (c *Conn) probe(r Request, p *wire.Probe) error {
	consumer := c.consumers[p.Consumer]
	if consumer == nil || consumer.closed {
		return nil
	}
	if len(consumer.probes) >= maxProbes {
		return fault.New(fault.LimitExceeded, "more than %d calls are waiting on one consumer", maxProbes)
	}
	consumer.probes = append(consumer.probes, probe{r, p.After})
	c.broker.stir(consumer.queue)
	return errLater
}

func (c *consumer) answerProbes(answerable func(probe) bool) {
	c.probes = slices.DeleteFunc(c.probes, func(p probe) bool {
		if !answerable(p) {
			return false
		}
		c.conn.reply(p.request, nil, nil)
		return true
	})
}

func (c *Conn) release(release *wire.Release) {
	consumer := c.consumers[release.Consumer]
	if consumer == nil {
		return
	}
	unseen := release.Numbers
	consumer.handovers.Ascend(min(release.Received, consumer.sent)+1, func(number uint64, _ *handover) bool {
		unseen = append(unseen, number)
		return true
	})
	for _, number := range unseen {
		if h, ok := consumer.handovers.Get(number); ok {
			h.returnUnseen()
		}
	}
	consumer.taken, consumer.upTo = consumer.sent, consumer.sent
	consumer.waiting, consumer.recalledAt = false, 0
	consumer.answerProbes(func(probe) bool { return true })
	c.broker.stir(consumer.queue)
	if release.Close {
		consumer.close()
	}
}
