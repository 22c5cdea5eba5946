package core

import (
	"slices"

	"github.com/tidwall/btree"

	"github.com/postbag/postbag/adapter/internal/network"
	"github.com/postbag/postbag/adapter/internal/ordered"
	"github.com/postbag/postbag/internal/fault"
	"github.com/postbag/postbag/internal/message"
	"github.com/postbag/postbag/internal/wire"
)

// maxProbes bounds the ReceiveNoWait calls that wait on one consumer.
const maxProbes = 10_000

// Consumer is the broker's side of a client's consumer. A closed one lives on
// until what its session holds is settled.
type Consumer struct {
	conn *Conn
	id   uint64
	// sources are the destinations and patterns that it has named.
	sources  []message.Destination
	standing network.Standing
	// These are for advisories.
	label, subscriptionName string

	// attachments go by their queues' IDs. latest is the only one, or the one that delivered last, or nil.
	attachments btree.Map[uint64, *Attachment]
	latest      *Attachment
	// several says that it may have more than one. unvisited then holds those that have found
	// it without credit since they were last visited, and visiting is the one whose turn it is.
	several   bool
	unvisited ordered.List[*Attachment]
	visiting  *Attachment

	// subscribedWith is set if it has a subscription.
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
	// spare is credit beyond upTo, which counts once it has met a consumer of another priority, and so is ranked.
	spare  uint64
	ranked bool
	// lastOfPriority is the number of the last delivery of each priority.
	lastOfPriority [message.MaxPriority + 1]uint64
	// waiting says that the application is blocked on an empty buffer.
	waiting bool
	probes  []probe
	// recalledAt is when an unanswered Recall was sent, or 0.
	recalledAt int64
	// recalledBy holds the attachments whose queues wait for that answer.
	recalledBy []*Attachment
	// lastIsolated is the number of the last delivery that must run in isolation and found the consumer idle.
	lastIsolated     uint64
	acknowledgements meter
	// A reload sets these. afterRelease runs when the client next gives its prefetch
	// back, and the deliveries up to unchargedThrough are not charged if they fail.
	afterRelease     func(*Step)
	unchargedThrough uint64
}

// probe is a ReceiveNoWait. It is answered by a delivery numbered above after, or by the certainty that there is none.
type probe struct {
	request Request
	after   uint64
}

func (c *Consumer) hasCredit() bool {
	return c.sent < c.upTo && c.sentBytes < c.upToBytes && c.recalledAt == 0 && !c.awaitsIsolation()
}

// rank keeps a consumer of a lower priority from getting what this one's prefetch has room for.
func (c *Consumer) rank(s *Step) {
	if c.ranked {
		return
	}
	c.ranked = true
	if c.spare > 0 {
		c.useSpare()
		c.wake(s)
	}
}

func (c *Consumer) useSpare() {
	if c.ranked {
		c.upTo = min(c.upTo+c.spare, c.sent+wire.MaxPrefetch)
		c.spare = 0
	}
}

// awaitsIsolation reports whether its only prefetch waits for the client's isolation
// lock. It is sent no more meanwhile, since a recall of that would take this one too.
func (c *Consumer) awaitsIsolation() bool { return c.lastIsolated > c.taken }

// isIdle reports whether the application is waiting, with nothing on its way.
func (c *Consumer) isIdle() bool {
	return (c.waiting || len(c.probes) > 0) && c.taken == c.sent && c.hasCredit()
}

// refile follows any change to its credit, prefetch, recall or probes.
func (c *Consumer) refile() {
	if c.latest != nil {
		c.latest.refile()
	}
}

// wake has its queues look at its new credit or probe.
func (c *Consumer) wake(s *Step) {
	c.refile()
	if !c.several {
		c.latest.queue.MarkDirty(s)
		return
	}
	if a := c.latest; a != nil && !a.detached && c.isIdle() && a.queue.consumers.prefetching.Len() > 0 {
		a.queue.MarkDirty(s) // it may take over another's prefetch
	}
	c.visitNext(s)
}

func (c *Consumer) close(s *Step) {
	if c.closed {
		return
	}
	c.closed = true
	c.answerProbes(s, true)
	c.conn.core.wildcards.remove(c)
	for _, a := range c.attachments.Values() {
		a.detach(s)
	}
	c.conn.core.advisories.consumerChanged(c)
	c.forgetIfDone(s)
}

func (c *Consumer) forgetIfDone(s *Step) {
	if !c.closed || c.deliveries.Len() > 0 {
		return
	}
	delete(c.conn.consumers, c.id)
	c.runAfterRelease(s) // nothing is left to give back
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
	consumer.spare = flow.Spare
	consumer.useSpare()
	consumer.upToBytes = min(flow.UpToBytes, consumer.sentBytes+wire.MaxPrefetchBytes)
	consumer.waiting = flow.Waiting && flow.Taken == consumer.sent
	consumer.wake(s)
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
	if consumer.several {
		consumer.answerProbes(s, false)
	}
	if consumer.several && len(consumer.probes) > 0 {
		consumer.visitAll(s)
	}
	consumer.wake(s)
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
	consumer.spare = 0
	consumer.waiting = false
	consumer.endRecall(s)
	consumer.answerProbes(s, true)
	if !consumer.several {
		consumer.latest.queue.MarkDirty(s)
	}
	if release.Close {
		consumer.close(s)
	}
	consumer.runAfterRelease(s)
	return nil
}
