package migrate

import (
	"cmp"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"
)

const (
	// The defaults of ActiveMQ's PolicyEntry and PrefetchRatePendingMessageLimitStrategy.
	activeMQTopicPrefetch   = math.MaxInt16
	activeMQPrefetchRate    = 0.5
	activeMQInactiveTimeout = time.Minute

	longestMilliseconds = min(math.MaxInt, math.MaxInt64/1_000_000)
)

// memoryLimit bounds a queue's depth only where ActiveMQ has all its messages in
// memory and holds senders back. Elsewhere it sizes a cache.
func (im *importer) memoryLimit(r rule) (limited []string) {
	n := r.attr("memoryLimit")
	flowControl := r.attr("producerFlowControl")
	limit, ok := n.size()
	if !ok && !n.isUnresolved() {
		return nil
	}
	holdsSenders, given := flowControl.boolean()
	inMemory := im.memoryOnly || len(r.below(element, "vmQueueCursor")) > 0
	if !inMemory || (given && !holdsSenders) || (ok && limit == 0) || len(r.queues) == 0 {
		n.unsupported("here it sizes a cache, and max_bytes would limit the backlog: set that only if you want senders stopped")
		return nil
	}
	n.changed("max_bytes: %v", limit)
	for _, match := range r.queues {
		im.limitsOf(match, "max_bytes", flowControl, n).maxBytes.propose(n, max(limit, 1))
	}
	return r.queues
}

// flowControl gives when_full to the matches that an entry limits, or to all if it names producerFlowControl.
func (im *importer) flowControl(r rule, usage *node, limited, dropping []string) {
	fails, failSettings := failsWithoutSpace(r.node, usage)
	byDefault := "wait"
	if fails {
		byDefault = "fail"
	}
	whenFull := byDefault
	n := r.attr("producerFlowControl")
	holdsSenders, given := n.boolean()
	switch {
	case given && !holdsSenders:
		whenFull = "fail"
		n.changed("when_full: fail, and no limit: messages spill to the store, and a send fails only when that is full")
	case given && fails:
		n.changed("when_full: fail, because of sendFailIfNoSpace")
	case given:
		n.mapped("when_full: wait")
	}
	for _, match := range r.matches() {
		im.policies.declare(match).entryWhenFull = byDefault
		if !slices.Contains(dropping, match) && (n != nil || slices.Contains(limited, match)) {
			im.policyOf(match, "when_full", append(failSettings, n)...).whenFull.propose(cmp.Or(n, r.node), whenFull)
		}
	}
	if given && len(dropping) == len(r.matches()) {
		n.unsupported("the entry has no destination whose senders could wait")
	}
}

// failsWithoutSpace reports whether ActiveMQ refuses a send instead of blocking it. An entry's setting replaces the broker's.
func failsWithoutSpace(entry, usage *node) (fails bool, settings []*node) {
	atOnce := cmp.Or(entry.attr("sendFailIfNoSpace"), usage.attr("sendFailIfNoSpace"))
	fails, ok := atOnce.boolean()
	if fails {
		atOnce.mapped("when_full: fail, which is the default")
	} else if ok {
		atOnce.changed("senders wait only where a policy has when_full: wait")
	}
	later := cmp.Or(entry.attr("sendFailIfNoSpaceAfterTimeout"), usage.attr("sendFailIfNoSpaceAfterTimeout"))
	timeout, _ := later.number(-1, math.MaxInt)
	if timeout > 0 {
		later.changed("when_full: fail, which does not wait first")
	}
	return fails || timeout > 0, []*node{atOnce, later}
}

// pendingLimit returns the matches whose subscribers may miss messages.
func (im *importer) pendingLimit(r rule) (dropping []string) {
	for _, strategy := range r.below(element, "constantPendingMessageLimitStrategy", "prefetchRatePendingMessageLimitStrategy") {
		if len(r.topics) == 0 {
			strategy.judgeRest(Unsupported, "it has an effect only on topics")
			continue
		}
		limit, from := pendingMessages(strategy, r.attr("topicPrefetch"))
		if limit < 0 {
			strategy.judgeRest(Changed, "no max_messages; a non-durable subscriber is closed once its backlog passes 1 GiB")
			continue
		}
		strategy.changed("max_messages: %d and when_full: drop", limit)
		im.act(strategy, "With when_full: drop, a non-durable subscriber at max_messages misses the newest messages, not the oldest. "+
			"That count includes its prefetch, so raise it by as much.")
		for _, match := range r.topics {
			p := im.policyOf(match, "max_messages", from...)
			p.maxMessages.propose(strategy, limit)
			p.whenFull.propose(strategy, "drop")
		}
		dropping = r.topics
	}
	return dropping
}

// pendingMessages returns a strategy's limit, which is -1 for none, and the settings that it follows from.
func pendingMessages(strategy, topicPrefetch *node) (limit int, from []*node) {
	readPrefetch := func() int {
		prefetch, _ := topicPrefetch.number(0, math.MaxInt32)
		from = append(from, topicPrefetch)
		return cmp.Or(prefetch, activeMQTopicPrefetch)
	}
	n := strategy.attr("limit")
	limit, ok := n.number(math.MinInt32, math.MaxInt32)
	if strategy.is("prefetchRatePendingMessageLimitStrategy") {
		n = strategy.attr("multiplier")
		limit = int(min(n.fraction(activeMQPrefetchRate)*float64(readPrefetch()), math.MaxInt32))
	} else if !ok && !n.isUnresolved() {
		limit = -1
	}
	// To ActiveMQ, 0 leaves a subscriber only its prefetch.
	if limit == 0 {
		limit = readPrefetch()
	}
	if limit > 0 {
		n.changed("max_messages: %d", limit)
	}
	return limit, append(from, n)
}

func (n *node) fraction(byDefault float64) float64 {
	text, ok := n.text()
	if !ok {
		return byDefault
	}
	value, err := strconv.ParseFloat(text, 64)
	if err != nil || math.IsNaN(value) {
		n.invalid("expected a number such as 2.5, found %.64q", text)
		return byDefault
	}
	return max(value, -1)
}

func (im *importer) expiredMessages(r rule) {
	for _, strategy := range r.child(element, "deadLetterStrategy").below(element, "sharedDeadLetterStrategy", "individualDeadLetterStrategy") {
		n := strategy.attr("processExpired")
		keeps, given := n.boolean()
		switch {
		case keeps:
			n.mapped("expired: dmq, which is the default")
		case given && len(r.matches()) == 0:
			n.breaks(matchesNothing)
		case given || n.isUnresolved():
			n.mapped("expired: delete")
			for _, match := range r.matches() {
				im.policyOf(match, "expired", n).expired.propose(n, "delete")
			}
		}
	}
}

// idleQueues leaves topics out: ActiveMQ keeps one that has a durable subscription, which delete_when_idle would delete.
func (im *importer) idleQueues(r rule) {
	n := r.attr("gcInactiveDestinations")
	// The second spelling is ActiveMQ's own, from before 5.12.
	after := cmp.Or(r.attr("inactiveTimeoutBeforeGC"), r.attr("inactiveTimoutBeforeGC"))
	collects, given := n.boolean()
	if !collects && !n.isUnresolved() {
		if given {
			n.mapped("no delete_when_idle")
		}
		return
	}
	if len(r.queues) == 0 {
		n.changed("a topic without subscriptions, like a temporary destination that has ended, leaves nothing to delete")
		return
	}
	timeout := activeMQInactiveTimeout
	if milliseconds, ok := after.number(-1, longestMilliseconds); ok {
		timeout = time.Duration(max(milliseconds, 0)) * time.Millisecond
		after.mapped("delete_when_idle: %v", timeout)
	}
	n.changed("delete_when_idle: %v, for empty queues that created themselves, with or without schedulePeriodForDestinationPurge", timeout)
	for _, match := range r.queues {
		im.policyOf(match, "delete_when_idle", n, after).deleteWhenIdle.propose(n, timeout)
	}
}

func (im *importer) idleSubscriptions(broker *node) {
	n := broker.attr("offlineDurableSubscriberTimeout")
	schedule := broker.attr("offlineDurableSubscriberTaskSchedule")
	milliseconds, given := n.number(-1, longestMilliseconds)
	period, _ := schedule.number(-1, longestMilliseconds)
	switch {
	case n == nil:
	case period == -1 || (given && milliseconds == -1):
		n.mapped("no delete_when_idle: ActiveMQ deletes no subscription either")
	default:
		timeout := max(time.Duration(milliseconds)*time.Millisecond, time.Second)
		n.mapped("delete_when_idle: %v, for all topics", timeout)
		im.policyOf(topicPrefix+">", "delete_when_idle", schedule, n).deleteWhenIdle.propose(n, timeout)
	}
}

// systemUsage returns the inner of XBean's two elements of that name, which has the attributes.
func systemUsage(all *node) *node {
	var inner *node
	for _, usage := range all.below(element, "systemUsage") {
		if slices.ContainsFunc(usage.children, func(n *node) bool { return strings.HasPrefix(fold(n.name), "sendfail") }) {
			inner = usage
		}
	}
	return inner
}
