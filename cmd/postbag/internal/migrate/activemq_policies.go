package migrate

import (
	"cmp"
	"math"
	"slices"
	"strings"

	"github.com/postbag/postbag/internal/message"
)

const delayInHandler = "in Go, the delay is mdb.ActivationSpec's RedeliveryDelay and MaxRedeliveryDelay"

// rule is a policy entry or a redelivery policy, with the queues that it is for.
type rule struct {
	*node
	patterns []string
}

// coversLaterQueues reports whether ActiveMQ would apply it to queues that no file declares.
func (r rule) coversLaterQueues() bool {
	return r.isDefault() || slices.ContainsFunc(r.patterns, isWildcard)
}

// isDefault is for a <defaultEntry>, which governs what no other rule does.
func (r rule) isDefault() bool {
	return cmp.Or(r.attr("queue"), r.attr("topic"), r.attr("tempQueue"), r.attr("tempTopic"), r.attr("destination"), r.child(element, "destination")) == nil
}

// patternRules declares the queues that are named in full.
func (im *importer) patternRules(entries []*node) (rules []rule) {
	for _, entry := range entries {
		patterns, _ := entry.attr("queue").patterns()
		if im.leaveQueueOpen(entry.attr("queue")) {
			rules = append(rules, rule{entry, []string{entry.attr("queue").standIn()}})
			continue
		}
		for _, pattern := range patterns {
			if !isWildcard(pattern) {
				im.queues.declare(pattern)
			}
		}
		if slices.ContainsFunc(patterns, isWildcard) {
			entry.attr("queue").changed("applied to the declared queues that match; one that is created later has the broker's settings")
		} else if len(patterns) > 0 {
			entry.attr("queue").mapped("queues")
		}
		if _, ok := entry.attr("topic").text(); ok {
			entry.attr("topic").unsupported("a topic has no settings of its own")
		}
		rules = append(rules, rule{entry, patterns})
	}
	return rules
}

// queuesByRule gives each declared queue to its most specific rule alone, since ActiveMQ does not merge entries.
func (im *importer) queuesByRule(rules []rule) map[*node][]string {
	type wildcard struct {
		rule          *node
		pattern, rank string
	}
	var defaults []*node
	var wildcards []wildcard
	exact := map[string][]*node{}
	for _, r := range rules {
		if r.isDefault() {
			defaults = append(defaults, r.node)
		}
		for _, written := range r.patterns {
			if !isWildcard(written) {
				exact[written] = append(exact[written], r.node)
				continue
			}
			for _, pattern := range withParents([]string{written}) {
				wildcards = append(wildcards, wildcard{r.node, pattern, specificity(written)})
			}
		}
	}
	closest := func(name string) []*node {
		if len(exact[name]) > 0 {
			return exact[name]
		}
		best, bestRank := defaults, ""
		for _, w := range wildcards {
			switch {
			case !message.Matches(w.pattern, name):
			case w.rank > bestRank:
				best, bestRank = []*node{w.rule}, w.rank
			case w.rank == bestRank:
				best = append(best, w.rule)
			}
		}
		return best
	}
	governed := map[*node][]string{}
	for _, name := range im.queues.names {
		for _, n := range closest(name) {
			governed[n] = append(governed[n], name)
		}
	}
	return governed
}

// specificity sorts part by part: a name, or the pattern's end, before *, and * before >.
func specificity(pattern string) (rank string) {
	for part := range strings.SplitSeq(pattern, ".") {
		rank += cmp.Or(map[string]string{">": "1", "*": "2"}[part], "3")
	}
	return rank + "3"
}

const matchesNoQueue = "Postbag has settings only for declared queues, and this entry governs none"

func (im *importer) policyEntries(rules []rule) {
	governed := im.queuesByRule(rules)
	for _, r := range rules {
		im.memoryLimit(r, governed[r.node])
		n := r.attr("allConsumersExclusiveByDefault")
		im.leaveOpenIn(governed[r.node], n, "mode")
		if exclusive, _ := n.boolean(); exclusive || n.isUnresolved() {
			im.exclusiveConsumers(r, n, governed[r.node])
		}
		if prioritized, ok := r.attr("prioritizedMessages").boolean(); prioritized {
			r.attr("prioritizedMessages").mapped("a higher priority always goes first")
		} else if ok {
			r.attr("prioritizedMessages").changed("a higher priority always goes first")
		}
		im.deadLetterStrategy(r.child(element, "deadLetterStrategy"))
	}
}

func (im *importer) exclusiveConsumers(r rule, n *node, queues []string) {
	if !n.isUnresolved() {
		n.unsupported(matchesNoQueue)
		for _, name := range queues {
			n.changed("mode: serial, which keeps the order, though not with one consumer")
			im.queues.byName[name].mode.propose(n, "serial")
		}
	}
	if r.coversLaterQueues() {
		im.act(n, "allConsumersExclusiveByDefault holds only for declared queues. Declare every other that needs its order, with mode: serial.")
	}
}

// memoryLimit bounds a queue's depth only where ActiveMQ has all its messages in
// memory and holds senders back. Elsewhere it sizes a cache.
func (im *importer) memoryLimit(r rule, queues []string) {
	n := r.attr("memoryLimit")
	flowControl := r.attr("producerFlowControl")
	limit, ok := n.size()
	if !ok && !n.isUnresolved() {
		return
	}
	holdsSenders, given := flowControl.boolean()
	if inMemory := im.memoryOnly || len(r.below(element, "vmQueueCursor")) > 0; !inMemory || given && !holdsSenders {
		n.unsupported("here it sizes a cache, and max_bytes would limit the backlog: set that only if you want sends to fail")
		return
	}
	im.leaveOpenIn(queues, flowControl, "max_bytes")
	im.leaveOpenIn(queues, n, "max_bytes")
	if !ok {
		return
	}
	n.unsupported(matchesNoQueue)
	for _, name := range queues {
		n.changed("max_bytes: %v; a send to a full queue fails instead of waiting", limit)
		n.needsAction()
		im.queues.byName[name].maxBytes.propose(n, limit)
	}
}

func (im *importer) deadLetterStrategy(holder *node) {
	for _, individual := range holder.below(element, "individualDeadLetterStrategy") {
		individual.changed("%s: see postbag dmq list --origin", oneDMQ)
		individual.needsAction()
		individual.judgeRest(Unsupported, oneDMQ)
	}
	for _, shared := range holder.below(element, "sharedDeadLetterStrategy") {
		shared.mapped("the DMQ")
		n := shared.attr("deadLetterQueue")
		for _, queue := range shared.below(element, "queue") {
			n = queue.destinationName()
		}
		if n.isUnresolved() {
			im.dmq.propose(n, n.awaits("dead_message_queue"))
		} else if name, ok := n.text(); ok && strings.HasPrefix(name, "#") {
			n.breaks("references to beans are not followed: set dead_message_queue")
		} else if ok && n.accepts(name) {
			n.changed("dead_message_queue, for the whole broker; applications cannot send to it")
			im.dmq.propose(n, name)
		}
	}
}

func redeliveryPolicies(all *node) []*node {
	return slices.DeleteFunc(all.below(element, "redeliveryPolicy", "bean"), func(n *node) bool {
		if n.is("bean") {
			return !hasClass(n, ".RedeliveryPolicy")
		}
		// XBean wraps a value in an element of its property's name, which here is the same.
		return len(n.below(element, "redeliveryPolicy", "bean")) > 0
	})
}

func (im *importer) redeliveryRules(rules []rule) {
	governed := im.queuesByRule(rules)
	hasCatchAll := slices.ContainsFunc(rules, func(r rule) bool { return slices.Contains(r.patterns, ">") })
	for _, r := range rules {
		n := r.attr("maximumRedeliveries")
		isDefault := r.isDefault() || slices.Contains(r.patterns, ">")
		key := "max_delivery_num of its queues"
		if isDefault {
			key = "max_delivery_num"
		}
		limit, ok := n.deliveries(key)
		if n == nil {
			n = r.node
			limit = activeMQDeliveries
			ok = true
			n.changed("%s: %d, for ActiveMQ's default of 6 redeliveries", key, limit)
		}
		switch {
		case r.isDefault() && hasCatchAll:
			n.unsupported(`the policy for queue=">" takes its place`)
		case !ok && isDefault:
			im.leaveOpen(n, "max_delivery_num")
		case !ok:
			im.leaveOpenIn(governed[r.node], n, "max_delivery_num")
		case isDefault:
			im.maxDeliveries.propose(n, limit)
		case len(governed[r.node]) == 0:
			n.unsupported(matchesNoQueue)
		default:
			for _, name := range governed[r.node] {
				im.queues.byName[name].maxDeliveries.propose(n, limit)
			}
		}
		for _, name := range []string{"initialRedeliveryDelay", "redeliveryDelay", "maximumRedeliveryDelay", "useExponentialBackOff", "backOffMultiplier"} {
			r.attr(name).unsupported("the broker has no delay of its own; %s", delayInHandler)
		}
	}
}

// deliveries reads maximumRedeliveries, which leaves out the first delivery, and where no limit is -1.
func (n *node) deliveries(key string) (int, bool) {
	redeliveries, ok := n.number(-1, math.MaxInt32)
	const inJava = "an OpenWire client keeps its own limit, and what it gives up goes to the DMQ"
	switch {
	case !ok:
		return 0, false
	case redeliveries == -1:
		n.changed("%s: 0, which means no limit; %s", key, inJava)
	case redeliveries >= maxDeliveryNum:
		n.changed("%s: %d, the highest limit; %s", key, maxDeliveryNum, inJava)
		return maxDeliveryNum, true
	default:
		n.changed("%s: %d, since the first delivery counts; %s", key, redeliveries+1, inJava)
	}
	return redeliveries + 1, true
}
