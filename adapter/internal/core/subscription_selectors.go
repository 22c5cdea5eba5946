package core

import (
	"fmt"
	"log/slog"
	"slices"
	"time"

	"github.com/postbag/postbag/adapter/internal/queue"
	"github.com/postbag/postbag/internal/fault"
)

const (
	maxSelectors = 16
	// keepLostSelector is how long a selector is kept for a consumer that lost its transport.
	keepLostSelector = FailoverTime
	// keepNewestSelector is how long the newest outlasts its last consumer while older
	// handlers run on. So it survives a shutdown in which its handlers stop first.
	keepNewestSelector = 5 * time.Second
)

// selectorUse is one of a subscription's selectors.
type selectorUse struct {
	selector *Selector
	// consumers includes closed ones that still hold messages.
	consumers              int
	lostUntil, closedUntil int64
	// tentative says that no consumer of it has asked for a message yet, and its container may still fail to start.
	tentative bool
}

// leave follows the end of a consumer.
func (u *selectorUse) leave(s *Step, lostTransport bool) {
	u.consumers--
	if lostTransport {
		u.lostUntil = s.After(keepLostSelector)
	} else {
		u.closedUntil = s.After(keepNewestSelector)
	}
}

// find returns the selector that has the same meaning, or nil.
func (sub *subscription) find(filter *Selector) *selectorUse {
	for _, use := range sub.selectors {
		if use.selector.meaning() == filter.meaning() {
			return use
		}
	}
	return nil
}

// addSelector puts that of a handler which only reconnects among the earlier ones.
func (sub *subscription) addSelector(s *Step, filter *Selector, newest bool) error {
	if len(sub.selectors) >= maxSelectors {
		return fault.New(fault.LimitExceeded, "%s has handlers with %d different selectors", sub.queue, maxSelectors)
	}
	if err := sub.queue.core.network.CheckRoomToAnnounce(); err != nil {
		return err
	}
	at := 0
	if newest {
		at = len(sub.selectors)
	}
	sub.selectors = slices.Insert(sub.selectors, at, &selectorUse{selector: filter, tentative: true})
	s.Log(slog.LevelInfo, "a subscription has a new selector", "subscription", sub.queue.String(), "selector", filter.Text())
	sub.applySelectors(s)
	return nil
}

// retireSelectors drops those that nobody uses, provided that handlers with another are
// running, or none ever ran with this one. It returns when to look again.
func (sub *subscription) retireSelectors(s *Step) (wake int64) {
	if len(sub.selectors) == 1 {
		return Never
	}
	wake = Never
	running := slices.ContainsFunc(sub.selectors, func(use *selectorUse) bool { return use.consumers > 0 && !use.tentative })
	var kept []*selectorUse
	for i, use := range sub.selectors {
		until := use.lostUntil
		if i == len(sub.selectors)-1 && !use.tentative {
			until = max(until, use.closedUntil)
		}
		if use.consumers > 0 || (!running && !use.tentative) {
			kept = append(kept, use)
		} else if s.Uptime < until {
			kept = append(kept, use)
			wake = min(wake, until)
		}
	}
	if len(kept) < len(sub.selectors) {
		sub.selectors = kept
		sub.checked = 0
		sub.def().CheckThrough = sub.queue.lastSeq
		sub.applySelectors(s)
	}
	return wake
}

// applySelectors stores and announces changed selectors, and gives the consumers readers to match.
func (sub *subscription) applySelectors(s *Step) {
	q, def := sub.queue, sub.def()
	var texts []string
	for _, use := range sub.selectors {
		texts = append(texts, use.selector.Text())
	}
	before := *def
	def.EarlierSelectors = texts[:len(texts)-1]
	def.Selector = texts[len(texts)-1]
	if sub.listed {
		q.core.subscriptions.announce(def, 1)
		q.core.subscriptions.announce(&before, -1)
	}
	q.Redefine(s)
	sub.version++
	for _, a := range q.consumers.open {
		q.consumers.leavePool(a)
		q.consumers.joinPool(a)
	}
}

// filterFor usually takes every message, since the selector was applied as each was published. So were
// the owner's rights to a pattern's topics, but they may have changed since, and so may the owner.
func (sub *subscription) filterFor(use *selectorUse, c *Conn) queue.Filter {
	q := sub.queue
	several, checkThrough := len(sub.selectors) > 1, sub.def().CheckThrough
	checksRights := !c.rights.Admin && sub.def().hasPattern()
	if !several && checkThrough == 0 && !checksRights {
		return queue.Filter{}
	}
	return queue.Filter{Name: fmt.Sprintf("%d %d %q %s", sub.version, c.core.clients.rightsVersion, c.rights.User, use.selector.Text()), Match: func(it *queue.Item) bool {
		if checksRights && !c.mayConsume(q.Envelope(it).Destination) {
			return false
		}
		return (!several && it.Seq > checkThrough) || use.selector.Accepts(q.Envelope(it), 1)
	}}
}
