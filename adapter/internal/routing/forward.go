package routing

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/postbag/postbag/internal/message"
	"github.com/postbag/postbag/internal/selector"
)

// Forward is one target of a rule.
type Forward struct {
	To message.Destination
	// Selector, unless it is nil, chooses the messages.
	Selector *selector.Selector
}

func (f Forward) accepts(e *message.Envelope) bool {
	return f.Selector == nil || f.Selector.Empty() || f.Selector.Matches(&message.Selectable{Envelope: e, DeliveryCount: 1})
}

// forwardsByRule returns the targets of the last rule that gives a destination any.
func (t *Table[Q]) forwardsByRule(d message.Destination, holdsMarker bool) []Forward {
	if !t.forwarding.HasMatch(d.Name) {
		return nil
	}
	exactOnly := t.IsOwnQueue(d, holdsMarker)
	for _, i := range slices.Backward(slices.Sorted(t.forwarding.Matching(d.Name))) {
		if rule := t.options.Rules[i]; rule.matches(d, exactOnly) {
			return rule.Forward
		}
	}
	return nil
}

// CheckForwards reports why the rules' targets cannot take messages, or lead in a circle.
func CheckForwards(o Options) error {
	t := NewTable[struct{}](o)
	checked := map[message.Destination]bool{}
	for _, rule := range o.Rules {
		for _, f := range rule.Forward {
			if err := t.checkTarget(f.To); err != nil {
				return fmt.Errorf("the forward from %q to %s: %w", rule.Match, f.To, err)
			}
			if cycle := t.findCycle([]message.Destination{f.To}, checked); cycle != nil {
				return fmt.Errorf("the forwards make a cycle: %s", describeCycle(cycle))
			}
		}
	}
	return nil
}

func (t *Table[Q]) checkTarget(to message.Destination) error {
	if to.Name == message.SchedulerDestination {
		return errors.New("it takes requests about schedules, and no messages")
	}
	if err := message.CheckPermanentName(to.Name); err != nil {
		return err
	}
	return t.CheckAddress(to)
}

// findCycle follows the forwards from the end of a path. checked holds the destinations from which none leads in a circle.
func (t *Table[Q]) findCycle(path []message.Destination, checked map[message.Destination]bool) []message.Destination {
	from := path[len(path)-1]
	if checked[from] {
		return nil
	}
	for _, next := range t.successors(from) {
		if at := slices.Index(path, next); at >= 0 {
			return append(path[at:], next)
		}
		if cycle := t.findCycle(append(slices.Clip(path), next), checked); cycle != nil {
			return cycle
		}
	}
	checked[from] = true
	return nil
}

// successors includes the queues of a virtual topic that a rule may forward, whether or not they exist.
func (t *Table[Q]) successors(from message.Destination) (next []message.Destination) {
	forwards := t.forwardsByRule(from, false)
	keeps := len(forwards) == 0
	for _, f := range forwards {
		if f.To == from {
			keeps = true
		} else {
			next = append(next, f.To)
		}
	}
	if !keeps || !from.IsVirtualTopic() {
		return next
	}
	for i := range t.forwarding.Matching(message.VirtualQueuePrefix + "*." + from.Name) {
		rule := t.options.Rules[i]
		_, pattern := message.SplitKind(rule.Match)
		consumer := "*"
		if parts := strings.Split(pattern, "."); len(parts) > 1 {
			consumer = parts[1]
		}
		if queue := (message.Destination{Name: message.VirtualQueuePrefix + consumer + "." + from.Name}); rule.matches(queue, false) {
			next = append(next, queue)
		}
	}
	return next
}

func describeCycle(cycle []message.Destination) string {
	names := make([]string, len(cycle))
	for i, d := range cycle {
		names[i] = d.String()
	}
	return strings.Join(names, " to ")
}
