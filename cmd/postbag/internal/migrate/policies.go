package migrate

import (
	"cmp"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"time"

	"github.com/postbag/postbag/internal/bytesize"
	"github.com/postbag/postbag/internal/message"
	"github.com/postbag/postbag/internal/schema"
)

const queuePrefix, topicPrefix = "queue://", "topic://"

// policyPlan is an item of policies. Its name is its match, which always has a prefix.
type policyPlan struct {
	limits
	whenFull, expired choice[string]
	deleteWhenIdle    choice[time.Duration]
	exclusive         choice[bool]
	// forward comes from the composite destination forwardedBy.
	forward     []schema.Forward
	forwardedBy *node
	// entryWhenFull is set if a <policyEntry> has this match. It is what that entry does by default.
	entryWhenFull string
	// awaitsMatch keeps an item whose match has a placeholder, even without settings.
	awaitsMatch bool
}

// namedQueue returns the queue that a match names in full.
func namedQueue(match string) (name string, ok bool) {
	name, ok = strings.CutPrefix(match, queuePrefix)
	return name, ok && !isWildcard(name)
}

// limitsOf returns where a match's limits go: to the queue that it names, or else to a policy.
// A value that is not known is left open there.
func (im *importer) limitsOf(match, key string, values ...*node) *limits {
	name, isNamed := namedQueue(match)
	if !isNamed {
		return &im.policyOf(match, key, values...).limits
	}
	for _, n := range values {
		im.leaveOpen(n, "queues", name, key)
	}
	return &im.queues.declare(name).limits
}

// policyOf is limitsOf for the keys that only a policy has. If a value is not known,
// the caller proposes any that is not the default, and its placeholder replaces that.
func (im *importer) policyOf(match, key string, values ...*node) *policyPlan {
	for _, n := range values {
		im.leaveOpen(n, "policies", match, key)
	}
	return im.policies.declare(match)
}

// settlePolicies puts the most specific last.
func (im *importer) settlePolicies() (policies []schema.Policy) {
	matches := slices.Clone(im.policies.names)
	slices.SortStableFunc(matches, func(a, b string) int {
		kindA, patternA := message.SplitKind(a)
		kindB, patternB := message.SplitKind(b)
		return cmp.Or(cmp.Compare(kindA, kindB), cmp.Compare(specificity(patternA), specificity(patternB)))
	})
	for _, match := range matches {
		plan := im.policies.byName[match]
		of := fmt.Sprintf(" of policy %q", match)
		p := schema.Policy{
			Match:          match,
			MaxMessages:    plan.maxMessages.settle(im, "max_messages"+of),
			MaxBytes:       plan.maxBytes.settle(im, "max_bytes"+of),
			MaxDeliveryNum: plan.maxDeliveries.settle(im, "max_delivery_num"+of),
			WhenFull:       orZero(plan.whenFull.settle(im, "when_full"+of)),
			Expired:        orZero(plan.expired.settle(im, "expired"+of)),
			DeleteWhenIdle: plan.deleteWhenIdle.settle(im, "delete_when_idle"+of),
			Exclusive:      plan.exclusive.settle(im, "exclusive"+of),
			Forward:        plan.forward,
		}
		if p.WhenFull == "drop" { // ActiveMQ drops nothing of a durable subscription
			p.LimitDurable = new(false)
		}
		for _, earlier := range policies {
			if plan.entryWhenFull != "" && overlap(earlier.Match, match) {
				undo(&p, earlier, plan.entryWhenFull)
			}
		}
		if plan.awaitsMatch || !reflect.DeepEqual(p, schema.Policy{Match: match}) {
			policies = append(policies, p)
		}
	}
	return policies
}

// undo sets back what p would take over from an earlier policy. In ActiveMQ the most specific entry alone applies.
func undo(p *schema.Policy, earlier schema.Policy, whenFull string) {
	if orZero(earlier.MaxMessages) != 0 {
		p.MaxMessages = cmp.Or(p.MaxMessages, new(0))
	}
	if orZero(earlier.MaxBytes) != 0 {
		p.MaxBytes = cmp.Or(p.MaxBytes, new(bytesize.Size(0)))
	}
	if orZero(earlier.Exclusive) {
		p.Exclusive = cmp.Or(p.Exclusive, new(false))
	}
	if earlier.WhenFull != "" && earlier.WhenFull != whenFull {
		p.WhenFull = cmp.Or(p.WhenFull, whenFull)
	}
	if earlier.Expired == "delete" {
		p.Expired = cmp.Or(p.Expired, "dmq")
	}
	// A topic's comes from the broker, not from an entry.
	if orZero(earlier.DeleteWhenIdle) != 0 && strings.HasPrefix(p.Match, queuePrefix) {
		p.DeleteWhenIdle = cmp.Or(p.DeleteWhenIdle, new(time.Duration(0)))
	}
}

// specificity sorts part by part: a name, or the pattern's end, after *, and * after >.
func specificity(pattern string) (rank string) {
	for part := range strings.SplitSeq(pattern, ".") {
		rank += cmp.Or(map[string]string{">": "1", "*": "2"}[part], "3")
	}
	return rank + "3"
}

// overlap reports whether some destination fits both matches.
func overlap(a, b string) bool {
	kindAsPart := func(match string) string { return strings.Replace(match, "://", ".", 1) }
	return message.Overlap(kindAsPart(a), kindAsPart(b))
}
