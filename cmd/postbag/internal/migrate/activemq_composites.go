package migrate

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/postbag/postbag/internal/message"
	"github.com/postbag/postbag/internal/schema"
	"github.com/postbag/postbag/internal/selector"
)

// compositeDestination turns a <compositeQueue> or <compositeTopic> into the forward of a policy, whole or not at all.
func (im *importer) compositeDestination(composite *node) {
	prefix := queuePrefix
	if composite.is("compositeTopic") {
		prefix = topicPrefix
	}
	matches, err := namesOf(composite.attr("name"), prefix)
	var targets []schema.Forward
	if err == nil {
		targets, err = forwardTo(composite)
	}
	lists := make([][]schema.Forward, len(matches))
	for i := 0; i < len(matches) && err == nil; i++ {
		lists[i], err = im.forwardOf(composite, matches[i], targets)
	}
	if err != nil {
		dropComposite(composite, err)
		return
	}
	for i, match := range matches {
		plan := im.policies.declare(match)
		plan.forward = lists[i]
		plan.forwardedBy = composite
		im.leaveOpen(composite.attr("forwardOnly"), "policies", match, "forward")
		im.leaveOpen(composite.attr("sendWhenNotMatched"), "policies", match, "forward")
	}
	composite.attr("concurrentSend").mapped(allOrNone)
	composite.judgeRest(Mapped, "forward, in policies")
	warnOfUnmatched(composite, targets)
}

func dropComposite(composite *node, why error) {
	composite.walk(func(n *node) {
		n.verdict = ""
		n.reason = ""
		n.awaitedBy = ""
		n.mustAct = false
	})
	composite.breaks("nothing is forwarded, because %v: write this forward under policies yourself", why)
}

// namesOf returns each name of a list with its prefix, or a placeholder if the list is not known.
func namesOf(n *node, prefix string) ([]string, error) {
	if n.isUnresolved() {
		return []string{prefix + n.awaits("policies")}, nil
	}
	items, _ := n.withoutOptions().list()
	if len(items) == 0 {
		return nil, errors.New("a destination has no name")
	}
	for i, item := range items {
		kind, name := message.SplitKind(item)
		items[i] = prefix + name
		if kind != "" {
			items[i] = kind + "://" + name
		}
		if !n.accepts(name) || strings.HasPrefix(name, "#") || message.CheckKindPattern(items[i]) != nil {
			return nil, fmt.Errorf("%.255q is no name or pattern", name)
		}
	}
	return items, nil
}

func forwardTo(composite *node) (targets []schema.Forward, err error) {
	list := composite.child(element, "forwardTo")
	if list == nil {
		return nil, errors.New("it has no <forwardTo>")
	}
	for _, target := range list.children {
		more, err := targetsOf(target)
		if err != nil {
			return nil, err
		}
		targets = append(targets, more...)
	}
	if len(targets) == 0 {
		return nil, errors.New("it has no target")
	}
	return targets, nil
}

func targetsOf(target *node) (targets []schema.Forward, err error) {
	var names []string
	var chosen string
	switch {
	case target.kind != element:
		return nil, nil
	case target.is("queue", "topic"):
		names, err = namesOf(target.destinationName(), fold(target.name)+"://")
	case target.is("filteredDestination"):
		names, chosen, err = filteredDestination(target)
	default:
		err = fmt.Errorf("<%.64s> is no queue, topic or filteredDestination", target.name)
	}
	for _, name := range names {
		if to := addressOf(name); to.IsPattern() || to.IsAdvisory() || to.Name == message.SchedulerDestination {
			return nil, fmt.Errorf("%s takes no sends", to)
		}
		targets = append(targets, schema.Forward{To: name, Selector: chosen})
	}
	return targets, err
}

func filteredDestination(target *node) (names []string, chosen string, err error) {
	chosen, err = selectorOf(target.attr("selector"))
	if err != nil {
		return nil, "", err
	}
	if n := cmp.Or(target.attr("queue"), target.attr("topic")); n != nil {
		names, err = namesOf(n, fold(n.name)+"://")
	} else if nested := target.below(element, "queue", "topic"); len(nested) > 0 {
		names, err = namesOf(nested[0].destinationName(), fold(nested[0].name)+"://")
	} else {
		err = errors.New("a filteredDestination names no queue or topic")
	}
	return names, chosen, err
}

func selectorOf(n *node) (string, error) {
	if n.isUnresolved() {
		return n.awaits("policies"), nil
	}
	text, _ := n.text()
	if text == "" || strings.ContainsAny(text, "\u00a0\u2007\u202f\ufffd") {
		return "", errors.New("a filteredDestination has no selector, or one with a no-break space or an unknown character")
	}
	if _, err := selector.Compile(text); err != nil {
		return "", fmt.Errorf("a selector is not one of JMS (%w)", err)
	}
	if header := selector.ForeignHeader(text); header != "" {
		return "", fmt.Errorf("a selector cannot read %s", header)
	}
	return text, nil
}

func addressOf(match string) message.Destination {
	kind, name := message.SplitKind(match)
	return message.Destination{Topic: kind == "topic", Name: name}
}

// forwardOf adds the destination itself to its targets, if it keeps its messages.
func (im *importer) forwardOf(composite *node, match string, targets []schema.Forward) ([]schema.Forward, error) {
	forwardOnly, given := composite.attr("forwardOnly").boolean()
	onlyUnmatched, _ := composite.attr("sendWhenNotMatched").boolean()
	if given && !forwardOnly && !onlyUnmatched {
		if addressOf(match).IsPattern() {
			return nil, errors.New("a forward for a pattern cannot list each destination among its own targets, as forwardOnly=false needs")
		}
		targets = append(slices.Clip(targets), schema.Forward{To: match})
	}
	if len(targets) > schema.MaxForwards {
		return nil, fmt.Errorf("it has more than %d targets", schema.MaxForwards)
	}
	for _, other := range im.policies.names {
		if by := im.policies.byName[other].forwardedBy; by != nil && overlap(other, match) {
			return nil, fmt.Errorf("the one at %s has some of the same destinations, and only one forward applies to each", by.place())
		}
	}
	return targets, nil
}

// warnOfUnmatched compares what becomes of a message that no selector takes: a queue keeps it, and a topic drops it.
func warnOfUnmatched(composite *node, targets []schema.Forward) {
	forwardOnly, given := composite.attr("forwardOnly").boolean()
	keepsUnmatched, _ := composite.attr("sendWhenNotMatched").boolean()
	switch keepsAll := given && !forwardOnly && !keepsUnmatched; {
	case keepsAll || slices.ContainsFunc(targets, func(f schema.Forward) bool { return f.Selector == "" }):
	case composite.is("compositeQueue") && !keepsUnmatched:
		composite.changed("forward, but a message that no selector takes stays in the queue, where ActiveMQ dropped it: give the queue a consumer or a ttl")
		composite.needsAction()
	case composite.is("compositeTopic") && keepsUnmatched:
		composite.attr("sendWhenNotMatched").breaks("a topic drops a message that no selector takes: add the topic to its own forward, with a selector for the rest")
	}
}

// settleForwards drops those that the broker would refuse.
func (im *importer) settleForwards(dmq string) {
	for _, match := range im.policies.names {
		plan := im.policies.byName[match]
		var err error
		if slices.ContainsFunc(plan.forward, func(f schema.Forward) bool { return dmq != "" && f.To == queuePrefix+dmq }) {
			err = fmt.Errorf("%q is the dead message queue, which takes no sends", dmq)
		} else if im.leadsBack(plan, plan, map[*policyPlan]bool{}) {
			err = errors.New("its targets lead back to it")
		}
		if err != nil {
			plan.forward = nil
			dropComposite(plan.forwardedBy, err)
		}
	}
}

// leadsBack reports whether the targets of from, or theirs, are forwarded by start.
func (im *importer) leadsBack(start, from *policyPlan, seen map[*policyPlan]bool) bool {
	seen[from] = true
	for _, f := range from.forward {
		for _, match := range im.policies.names {
			next := im.policies.byName[match]
			if f.To == match && next == from || next.forward == nil || !overlap(match, f.To) {
				continue // a destination that lists itself keeps the message
			}
			if next == start || (!seen[next] && im.leadsBack(start, next, seen)) {
				return true
			}
		}
	}
	return false
}
