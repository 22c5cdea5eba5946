package routing

import (
	"cmp"
	"slices"
	"time"

	"github.com/postbag/postbag/internal/message"
	"github.com/postbag/postbag/internal/wire"
)

// Unlimited, in a Rule, lifts the limit of an earlier one.
const Unlimited = -1

// WhenFull is what a send does that finds no room. The zero value is unset.
type WhenFull uint8

const (
	// Fail refuses the send. A non-durable subscriber is closed instead.
	Fail WhenFull = iota + 1
	Wait
	// Drop lets a subscription miss the message. For a queue it is Fail.
	Drop
)

// Switch is a flag that a Rule may leave unset.
type Switch uint8

// The positions of a Switch that is set.
const (
	Off Switch = iota + 1
	On
)

// Rule is one of the configuration's policies. A zero field leaves the setting as it is.
type Rule struct {
	// Match is a name or a pattern, which may start with queue:// or topic://.
	Match string
	// Exact takes * and > in Match as ordinary characters.
	Exact bool

	// These may be Unlimited.
	MaxMessages    int
	MaxBytes       int64
	TTL            time.Duration
	MaxDeliveryNum int
	DeleteWhenIdle time.Duration

	Serial, DeleteExpired, Exclusive Switch
	WhenFull                         WhenFull

	// Forward, unless it is empty, gets the destination's messages in its place.
	Forward []Forward
	// SparesDurable keeps MaxMessages, MaxBytes and WhenFull from durable subscriptions.
	SparesDurable bool
}

// Policy is the settings that are in force for a queue or subscription. A zero limit is none.
type Policy struct {
	MaxMessages    int
	MaxBytes       int64
	TTL            time.Duration
	DeliveryLimit  int
	DeleteWhenIdle time.Duration

	Serial, DeleteExpired, Exclusive bool
	WhenFull                         WhenFull
}

// Policy applies the rules, and then a destination's own settings, to the broker's defaults.
func (t *Table[Q]) Policy(d message.Destination, own wire.QueueSettings, holdsMarker bool) Policy {
	return t.resolve(d, own, subject{exactOnly: t.IsOwnQueue(d, holdsMarker), durable: d.Topic})
}

// IsOwnQueue reports whether it is a queue of Postbag's own, which no pattern matches: the DMQ, an import's, or one that holds a relay's marker.
func (t *Table[Q]) IsOwnQueue(d message.Destination, holdsMarker bool) bool {
	return !d.Topic && (holdsMarker || t.IsDMQ(d.Name) || d.Name == message.ImportQueue)
}

// NonDurablePolicy is that of a non-durable subscription, which has a limit unless a rule lifts it.
func (t *Table[Q]) NonDurablePolicy(topic message.Destination, own wire.QueueSettings, defaultMaxBytes int64) Policy {
	return t.resolve(topic, own, subject{defaultMaxBytes: defaultMaxBytes})
}

// subject is what a policy depends on, beside the destination.
type subject struct {
	exactOnly, durable bool
	defaultMaxBytes    int64
}

func (t *Table[Q]) resolve(d message.Destination, own wire.QueueSettings, s subject) Policy {
	r := Rule{MaxBytes: s.defaultMaxBytes, MaxDeliveryNum: t.options.MaxDeliveryNum, WhenFull: Fail}
	for _, i := range slices.Sorted(t.rules.Matching(d.Name)) {
		rule := t.options.Rules[i]
		if rule.SparesDurable && s.durable {
			rule.MaxMessages, rule.MaxBytes, rule.WhenFull = 0, 0, 0
		}
		if rule.matches(d, s.exactOnly) {
			r = rule.over(r)
		}
	}
	r = Rule{MaxMessages: own.MaxMessages, MaxBytes: own.MaxBytes, TTL: own.TTL, MaxDeliveryNum: own.MaxDeliveryNum}.over(r)

	p := Policy{MaxMessages: max(r.MaxMessages, 0), MaxBytes: max(r.MaxBytes, 0), WhenFull: r.WhenFull, Serial: own.Serial}
	if !d.Topic && p.WhenFull == Drop {
		p.WhenFull = Fail
	}
	if !d.Topic && t.IsDMQ(d.Name) {
		return p
	}
	p.TTL = max(r.TTL, 0)
	p.DeleteExpired = r.DeleteExpired == On
	if own.IsTransfer() {
		return p
	}
	p.DeliveryLimit = max(r.MaxDeliveryNum, 0)
	if d.Topic || message.VirtualTopicOf(d.Name) == "" { // that queue is a subscription, which its topic would not bring back
		p.DeleteWhenIdle = max(r.DeleteWhenIdle, 0)
	}
	p.Serial = own.Serial || r.Serial == On
	p.Exclusive = r.Exclusive == On
	return p
}

func (r Rule) over(earlier Rule) Rule {
	return Rule{
		MaxMessages:    cmp.Or(r.MaxMessages, earlier.MaxMessages),
		MaxBytes:       cmp.Or(r.MaxBytes, earlier.MaxBytes),
		TTL:            cmp.Or(r.TTL, earlier.TTL),
		MaxDeliveryNum: cmp.Or(r.MaxDeliveryNum, earlier.MaxDeliveryNum),
		DeleteWhenIdle: cmp.Or(r.DeleteWhenIdle, earlier.DeleteWhenIdle),
		Serial:         cmp.Or(r.Serial, earlier.Serial),
		DeleteExpired:  cmp.Or(r.DeleteExpired, earlier.DeleteExpired),
		WhenFull:       cmp.Or(r.WhenFull, earlier.WhenFull),
		Exclusive:      cmp.Or(r.Exclusive, earlier.Exclusive),
	}
}

// matches lets a final > stand for no part at all, as in ActiveMQ and unlike in a right.
func (r Rule) matches(d message.Destination, exactOnly bool) bool {
	kind, pattern := message.SplitKind(r.Match)
	switch {
	case d.Name == "" || message.IsTemporary(d.Name) || (kind != "" && (kind == "topic") != d.Topic):
		return false
	case exactOnly || r.Exact:
		return pattern == d.Name
	}
	return message.Selects(pattern, d.Name)
}
