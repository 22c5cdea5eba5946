package adapter

import (
	"cmp"
	"errors"
	"fmt"

	"github.com/postbag/postbag/adapter/internal/routing"
	"github.com/postbag/postbag/internal/message"
)

var (
	serialSwitches = map[QueueMode]routing.Switch{Parallel: routing.Off, Serial: routing.On}
	deleteSwitches = map[ExpiredAction]routing.Switch{ExpiredToDMQ: routing.Off, ExpiredDelete: routing.On}
	whenFullRules  = map[WhenFull]routing.WhenFull{FailWhenFull: routing.Fail, WaitWhenFull: routing.Wait, DropWhenFull: routing.Drop}
)

func checkPolicies(policies []PolicyConfig) error {
	for i, p := range policies {
		if err := p.validate(); err != nil {
			return fmt.Errorf("policy %d (%q): %w", i+1, p.Match, err)
		}
	}
	return nil
}

func (p PolicyConfig) validate() error {
	return cmp.Or(
		inSetting("Match (match)", checkMatch(p.Match)),
		inSetting("MaxMessages (max_messages)", checkLimit(int64(p.MaxMessages))),
		inSetting("MaxBytes (max_bytes)", checkLimit(p.MaxBytes)),
		inSetting("TTL (ttl)", checkTimeLimit(p.TTL)),
		inSetting("MaxDeliveryNum (max_delivery_num)", checkMaxDeliveryNum(p.MaxDeliveryNum)),
		inSetting("Mode (mode)", checkChoice(cmp.Or(p.Mode, Parallel), Parallel, Serial)),
		inSetting("WhenFull (when_full)", p.checkWhenFull()),
		inSetting("Expired (expired)", checkChoice(cmp.Or(p.Expired, ExpiredToDMQ), ExpiredToDMQ, ExpiredDelete)),
		inSetting("DeleteWhenIdle (delete_when_idle)", checkTimeLimit(p.DeleteWhenIdle)),
		inSetting("Exclusive (exclusive)", p.checkExclusive()),
		inSetting("Forward (forward)", p.checkForward()),
	)
}

func checkMatch(match string) error {
	if match == "" {
		return errors.New(`it is required: a name, or a pattern such as "orders.>"`)
	}
	return message.CheckKindPattern(match)
}

func (p PolicyConfig) checkWhenFull() error {
	kind, _ := message.SplitKind(p.Match)
	if kind == "queue" && p.WhenFull == DropWhenFull {
		return errors.New("drop is only for topics, since a queue never loses a message; use fail or wait")
	}
	return checkChoice(cmp.Or(p.WhenFull, FailWhenFull), FailWhenFull, WaitWhenFull, DropWhenFull)
}

func (p PolicyConfig) checkExclusive() error {
	kind, _ := message.SplitKind(p.Match)
	switch {
	case p.Exclusive && p.NoExclusive:
		return errors.New("it contradicts NoExclusive; set only one of them")
	case p.Exclusive && kind == "topic":
		return errors.New("it is only for queues")
	}
	return nil
}

func (p PolicyConfig) exclusive() (unset routing.Switch) {
	switch {
	case p.Exclusive:
		return routing.On
	case p.NoExclusive:
		return routing.Off
	}
	return unset
}

// rules relies on Unlimited being routing.Unlimited.
func (c Config) rules() (rules []routing.Rule) {
	if len(c.Policies) == 0 {
		return nil
	}
	for _, p := range c.Policies {
		rules = append(rules, routing.Rule{
			Match: p.Match, MaxMessages: p.MaxMessages, MaxBytes: p.MaxBytes, TTL: p.TTL,
			MaxDeliveryNum: p.MaxDeliveryNum, DeleteWhenIdle: p.DeleteWhenIdle, SparesDurable: p.NoLimitDurable,
			Serial: serialSwitches[p.Mode], DeleteExpired: deleteSwitches[p.Expired], WhenFull: whenFullRules[p.WhenFull],
			Exclusive: p.exclusive(), Forward: p.forwards(),
		})
	}
	// A queue's stored settings cannot tell "no limit" or "parallel" from unset, so a last rule says it.
	for _, q := range c.Queues {
		own := routing.Rule{MaxMessages: min(q.MaxMessages, 0), MaxBytes: min(q.MaxBytes, 0), TTL: min(q.TTL, 0)}
		if q.Mode == Parallel {
			own.Serial = routing.Off
		}
		if own.MaxMessages != 0 || own.MaxBytes != 0 || own.TTL != 0 || own.Serial != 0 {
			own.Match = "queue://" + q.Name
			own.Exact = true
			rules = append(rules, own)
		}
	}
	return rules
}
