package simulation

import (
	"errors"
	"slices"
	"time"

	"github.com/postbag/postbag/adapter/internal/core"
	"github.com/postbag/postbag/adapter/internal/routing"
	"github.com/postbag/postbag/internal/fault"
	"github.com/postbag/postbag/internal/wire"
)

// changingLimits holds the limits that reloads choose from. No commit has more than five messages for one queue.
var changingLimits = map[string][]int{solo: {5, 30}, paced: {5, 10}, done: {0, 1, 2}}

// limitMayBeLowered reports whether a queue can rightly hold more than its limit.
func limitMayBeLowered(q *core.Queue) bool {
	return changingLimits[q.Def.Name] != nil || q.Def.Name == wildX
}

// addSettingsChanges has each broker's settings change under its consumers, by reloads and by updates of a queue that is not declared.
func (sc *scenario) addSettingsChanges() {
	for i, m := range sc.machines {
		sc.reloadLater(m, m.options.Core.Routing.Rules)
		sc.updateLater(sc.operators[i])
	}
}

func (sc *scenario) reloadLater(m *machine, rules []routing.Rule) {
	w := sc.world
	w.after(w.upTo(300*time.Millisecond), func() {
		if !sc.producing {
			return
		}
		if m.running == nil || m.reloading != m.running {
			if err := m.reload(sc.otherSettings(m.options.Core, rules), nil); err != nil {
				w.ledger.Complain("a reload was refused: %v", err)
			}
		}
		sc.reloadLater(m, rules)
	})
}

func (sc *scenario) otherSettings(o core.Options, rules []routing.Rule) core.Options {
	w := sc.world
	o.Routing.MaxDeliveryNum = pick(w, deliveryLimit, deliveryLimit, deliveryLimit+3)
	o.Routing.Rules = slices.Concat(rules, []routing.Rule{
		{Match: pick(w, work, jobs, news, arrived, "wild.>"), Serial: pick(w, routing.Off, routing.On)},
		{Match: pick(w, work, wildX), Exclusive: pick(w, routing.Off, routing.On)},
		{Match: pick(w, work, done, solo), WhenFull: pick(w, routing.Fail, routing.Wait)},
	})
	o.Queues = slices.Clone(o.Queues)
	for i, q := range o.Queues {
		if limits := changingLimits[q.Name]; limits != nil {
			o.Queues[i].Settings.MaxMessages = pick(w, limits...)
		}
	}
	return o
}

func (sc *scenario) updateLater(operator *client) {
	w := sc.world
	w.after(w.upTo(300*time.Millisecond), func() {
		if !sc.producing {
			return
		}
		update := wire.QueueUpdate{MaxMessages: new(pick(w, 0, 5, 20)), Serial: new(w.oneIn(3))}
		operator.ask(&wire.UpdateQueue{Name: wildX, Update: update}, func(_ []byte, err error) {
			if err != nil && !errors.Is(err, fault.InvalidDestination) {
				w.ledger.Complain("an update was refused: %v", err)
			}
			sc.updateLater(operator)
		})
	})
}
