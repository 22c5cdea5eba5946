package broker

import (
	"fmt"
	"slices"
	"time"

	"github.com/postbag/postbag/adapter/internal/queue"
	"github.com/postbag/postbag/internal/fault"
	"github.com/postbag/postbag/internal/message"
)

const (
	maxSelectors = 16
	// keepLostSelector is how long a selector is kept for a consumer that lost its link.
	keepLostSelector = groupPatience
	// keepNewestSelector is how long the newest outlasts its last consumer while older
	// handlers run on. So it survives a shutdown in which its handlers stop first.
	keepNewestSelector = 5 * time.Second
)

// filter is a subscription's selectors, oldest first. There are several while old and
// new handlers run together: it stores what any matches, and each gets what its own does.
type filter struct {
	selectors []*selectorUse
	// version rises with each change, so that readers share no scan across one.
	version int
	// checked is how far checkBacklog has got, and checking says that it has a batch under way.
	checked  uint64
	checking bool
}

type selectorUse struct {
	*compiled
	// consumers includes closed ones that still hold messages.
	consumers              int
	lostUntil, closedUntil int64
	// tentative says that no consumer of it has asked for a message yet, and its container may still fail to start.
	tentative bool
}

func newFilter(selector *compiled) *filter {
	return &filter{selectors: []*selectorUse{{compiled: selector}}}
}

func (f *filter) accepts(e *message.Envelope) bool {
	return slices.ContainsFunc(f.selectors, func(s *selectorUse) bool { return s.accepts(e, 1) })
}

// find returns the selector that has the same meaning, or nil.
func (f *filter) find(selector *compiled) *selectorUse {
	for _, s := range f.selectors {
		if s.meaning() == selector.meaning() {
			return s
		}
	}
	return nil
}

// addSelector puts that of a handler which only reconnects among the earlier ones.
func (b *Broker) addSelector(q *destination, selector *compiled, newest bool) error {
	f := q.filter
	if len(f.selectors) >= maxSelectors {
		return fault.New(fault.LimitExceeded, "%s has handlers with %d different selectors", q, maxSelectors)
	}
	if err := b.roomToAnnounce(); err != nil {
		return err
	}
	at := 0
	if newest {
		at = len(f.selectors)
	}
	f.selectors = slices.Insert(f.selectors, at, &selectorUse{compiled: selector, tentative: true})
	b.Logger.Info("a subscription has a new selector", "subscription", q.String(), "selector", selector.source())
	b.applySelectors(q)
	return nil
}

// awaitHandlers keeps every selector of a recovered subscription until its handlers have had time to reconnect.
func (b *Broker) awaitHandlers(q *destination) {
	if len(q.filter.selectors) > 1 {
		for _, s := range q.filter.selectors {
			s.lostUntil = b.after(keepLostSelector)
		}
	}
}

// leaveSelector follows the end of a subscription's consumer.
func (b *Broker) leaveSelector(c *consumer) {
	s := c.subscribedWith
	s.consumers--
	if c.conn.closed {
		s.lostUntil = b.after(keepLostSelector)
	} else {
		s.closedUntil = b.after(keepNewestSelector)
	}
}

// retireSelectors drops those that nobody uses, provided that handlers with another are
// running, or none ever ran with this one. It returns when to look again.
func (b *Broker) retireSelectors(q *destination) (wake int64) {
	f := q.filter
	if f == nil || len(f.selectors) == 1 {
		return queue.Never
	}
	wake = queue.Never
	running := slices.ContainsFunc(f.selectors, func(s *selectorUse) bool { return s.consumers > 0 && !s.tentative })
	var kept []*selectorUse
	for i, s := range f.selectors {
		until := s.lostUntil
		if i == len(f.selectors)-1 && !s.tentative {
			until = max(until, s.closedUntil)
		}
		if s.consumers > 0 || (!running && !s.tentative) {
			kept = append(kept, s)
		} else if b.uptime < until {
			kept = append(kept, s)
			wake = min(wake, until)
		}
	}
	if len(kept) < len(f.selectors) {
		f.selectors, f.checked = kept, 0
		q.Subscription.CheckThrough = q.lastSeq
		b.applySelectors(q)
	}
	return wake
}

// applySelectors stores and announces a changed filter, and gives the consumers readers to match.
func (b *Broker) applySelectors(q *destination) {
	s, f := q.Subscription, q.filter
	var texts []string
	for _, selector := range f.selectors {
		texts = append(texts, selector.source())
	}
	before := *s
	s.EarlierSelectors, s.Selector = texts[:len(texts)-1], texts[len(texts)-1]
	if b.isListed(q) {
		b.announceSubscription(s, 1)
		b.announceSubscription(&before, -1)
	}
	b.redefine(q)
	f.version++
	for _, c := range q.consumers {
		q.CloseReader(c.reader)
		c.reader = b.subscriptionReader(q, c.subscribedWith)
	}
}

// subscriptionReader usually takes every message, since the selector was applied as each was published.
func (b *Broker) subscriptionReader(q *destination, selector *selectorUse) *queue.Reader {
	several, checkThrough := len(q.filter.selectors) > 1, q.Subscription.CheckThrough
	if !several && checkThrough == 0 {
		return q.NewReader("", nil)
	}
	return q.NewReader(fmt.Sprint(q.filter.version, " ", selector.source()), func(it *queue.Item) bool {
		return (!several && it.Seq > checkThrough) || selector.accepts(b.envelopeOf(q, it), 1)
	})
}
