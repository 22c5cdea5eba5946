package migrate

import (
	"slices"
	"strings"

	"github.com/postbag/postbag/internal/message"
)

const builtInVirtualTopics = "Postbag copies only VirtualTopic.X to the queues Consumer.*.VirtualTopic.X"

// extensions judges the switches of what Postbag always has.
func extensions(broker *node) {
	alwaysOn(broker.attr("schedulerSupport"), "the scheduler is always on; postbag import messages brings its messages along",
		"the scheduler is always on, so AMQ_SCHEDULED properties that ActiveMQ ignored take effect")
	alwaysOn(broker.attr("useVirtualTopics"), "virtual topics are always on", "virtual topics are always on: "+builtInVirtualTopics)
	broker.attr("advisorySupport").changed("advisories of destinations, consumers and connections are always on, and a subscription to any other is refused")
	for _, topic := range broker.below(element, "virtualTopic") {
		virtualTopic(topic)
	}
}

func alwaysOn(n *node, ifOn, ifOff string) {
	if n != nil && strings.EqualFold(n.value, "true") {
		n.mapped("%s", ifOn)
	} else {
		n.changed("%s", ifOff)
	}
}

// valueOr returns ActiveMQ's default for a setting that is absent, and "?" for one that is not known.
func (n *node) valueOr(absent string) string {
	if n == nil {
		return absent
	}
	if text, ok := n.text(); ok {
		return text
	}
	return "?"
}

func virtualTopic(topic *node) {
	name := topic.attr("name").valueOr(">")
	prefix := topic.attr("prefix").valueOr("Consumer.*.")
	postfix := topic.attr("postfix").valueOr("")
	if !strings.HasPrefix(name, message.VirtualTopicPrefix) || prefix != "Consumer.*." || postfix != "" {
		topic.breaks("%s, so nothing fills any other queue of %.255q: list each in the forward of a policy for its topic, with the topic itself",
			builtInVirtualTopics, prefix+name+postfix)
		return
	}
	for _, n := range []*node{topic, topic.attr("name"), topic.attr("prefix"), topic.attr("postfix")} {
		n.mapped("built in: %s", builtInVirtualTopics)
	}
	requireDefault(topic.attr("selectorAware"), "false", "a virtual topic's queue gets every message, and keeps those that no consumer's selector takes: give it a ttl, or use forward with selectors")
	requireDefault(topic.attr("local"), "false", "a virtual topic's queues also get what is published at other brokers of the network")
	requireDefault(topic.attr("dropOnResourceLimit"), "false", "a publish reaches all of a virtual topic's queues or none, so one that is full refuses it")
	requireDefault(topic.attr("setOriginalDestination"), "true", "a copy's JMSDestination is its queue, and its original destination is the topic")
	topic.attr("transactedSend").mapped(allOrNone)
	topic.attr("concurrentSend").mapped(allOrNone)
}

const allOrNone = "a send always reaches all its targets in one step"

// requireDefault is for a switch of which Postbag has only one position. always says what happens.
func requireDefault(n *node, position, always string) {
	if strings.EqualFold(n.valueOr(position), position) {
		n.mapped("Postbag always does so")
	} else {
		n.breaks("%s", always)
	}
}

// consumerChoice judges a policy entry's settings for who gets a queue's message.
func (im *importer) consumerChoice(r rule) {
	im.exclusiveConsumers(r)
	requireDefault(r.attr("useConsumerPriority"), "true", "a consumer of a higher priority is always served first: take consumer.priority out of the clients' destinations")
	groups := []*node{r.attr("messageGroupMapFactoryType"), r.attr("messageGroupMapFactory"), r.child(element, "messageGroupMapFactory")}
	for _, n := range slices.DeleteFunc(groups, func(n *node) bool { return n == nil }) {
		n.judgeRest(Changed, "a message group stays with its Java consumer, and Postbag bounds the memory for that by itself")
	}
}

func (im *importer) exclusiveConsumers(r rule) {
	n := r.attr("allConsumersExclusiveByDefault")
	exclusive, known := n.boolean()
	switch {
	case !exclusive && known:
		n.mapped("the default")
		return
	case !exclusive && !n.isUnresolved():
		return
	case len(r.matches()) == 0:
		n.breaks(matchesNothing)
	}
	for _, match := range r.queues {
		n.mapped("exclusive")
		im.policyOf(match, "exclusive", n).exclusive.propose(n, true)
	}
}

// withoutOptions cuts the options, which may hold a secret, from the name of a destination.
func (n *node) withoutOptions() *node {
	if n != nil && !n.isUnresolved() {
		n.value, _, _ = strings.Cut(n.value, "?")
	}
	return n
}
