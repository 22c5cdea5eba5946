package migrate

import (
	"cmp"
	"math"
	"slices"
	"strings"
)

const delayInHandler = "in Go, the delay is mdb.ActivationSpec's RedeliveryDelay and MaxRedeliveryDelay"

const matchesNothing = "the entry names no queue or topic that a policy can match"

// rule is a policy entry or a redelivery policy, with the matches of the destinations that it is for.
type rule struct {
	*node
	queues, topics []string
}

func (r rule) matches() []string { return slices.Concat(r.queues, r.topics) }

// isDefault is for a <defaultEntry>, which governs what no other rule does.
func (r rule) isDefault() bool {
	return cmp.Or(r.attr("queue"), r.attr("topic"), r.attr("tempQueue"), r.attr("tempTopic"), r.attr("destination"), r.child(element, "destination")) == nil
}

// patternRules declares the queues that are named in full.
func (im *importer) patternRules(entries []*node) (rules []rule) {
	var named []string
	for _, entry := range entries {
		r := rule{entry, im.queueMatches(entry.attr("queue")), im.topicMatches(entry.attr("topic"))}
		named = append(named, r.matches()...)
		rules = append(rules, r)
	}
	for i, r := range rules {
		if r.isDefault() && !slices.Contains(named, queuePrefix+">") {
			rules[i].queues = []string{queuePrefix + ">"}
		}
		if r.isDefault() && !slices.Contains(named, topicPrefix+">") {
			rules[i].topics = []string{topicPrefix + ">"}
		}
	}
	return rules
}

func (im *importer) queueMatches(n *node) (matches []string) {
	if im.leaveQueueOpen(n) {
		return []string{queuePrefix + n.standIn()}
	}
	patterns, ok := n.patterns()
	for _, pattern := range patterns {
		if !isWildcard(pattern) {
			im.queues.declare(pattern)
		}
		matches = append(matches, queuePrefix+pattern)
	}
	if slices.ContainsFunc(patterns, isWildcard) {
		n.mapped("policies")
	} else if ok {
		n.mapped("queues")
	}
	return matches
}

func (im *importer) topicMatches(n *node) (matches []string) {
	if n.isUnresolved() {
		match := topicPrefix + n.awaits("policies")
		im.policies.declare(match).awaitsMatch = true
		return []string{match}
	}
	patterns, _ := n.patterns()
	for _, pattern := range patterns {
		n.mapped("policies, for each subscription")
		matches = append(matches, topicPrefix+pattern)
	}
	return matches
}

func (im *importer) policyEntries(rules []rule, usage *node) {
	failsWithoutSpace(nil, usage) // for its verdicts, even without entries
	for _, r := range rules {
		limited := im.memoryLimit(r)
		dropping := im.pendingLimit(r)
		im.flowControl(r, usage, limited, dropping)
		im.expiredMessages(r)
		im.idleQueues(r)
		im.consumerChoice(r)
		if prioritized, ok := r.attr("prioritizedMessages").boolean(); prioritized {
			r.attr("prioritizedMessages").mapped("a higher priority always goes first")
		} else if ok {
			r.attr("prioritizedMessages").changed("a higher priority always goes first")
		}
		im.deadLetterStrategy(r.child(element, "deadLetterStrategy"))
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
	for _, r := range rules {
		n := r.attr("maximumRedeliveries")
		isDefault := slices.Contains(r.queues, queuePrefix+">")
		key := "max_delivery_num of its destinations"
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
		case r.isDefault() && !isDefault:
			n.unsupported(`the policy for queue=">" takes its place`)
		case !ok && isDefault:
			im.leaveOpen(n, "max_delivery_num")
		case isDefault:
			im.maxDeliveries.propose(n, limit)
		case len(r.matches()) == 0:
			n.unsupported(matchesNothing)
		default:
			for _, match := range r.matches() {
				im.limitsOf(match, "max_delivery_num", n).maxDeliveries.propose(n, limit)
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
