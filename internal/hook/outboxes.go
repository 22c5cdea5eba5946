package hook

import (
	"context"
	"maps"
	"slices"
	"sync"
)

// Backlog reports whether an outbox has rows that its relay could send now.
type Backlog func(context.Context) (bool, error)

// Outboxes lists the outboxes that are being relayed to a test's broker. A nil one lists none.
type Outboxes struct {
	mu     sync.Mutex
	listed map[*Backlog]struct{}
}

// Add lists an outbox until remove is called.
func (o *Outboxes) Add(backlog Backlog) (remove func()) {
	if o == nil {
		return func() {}
	}
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.listed == nil {
		o.listed = map[*Backlog]struct{}{}
	}
	o.listed[&backlog] = struct{}{}
	return func() {
		o.mu.Lock()
		defer o.mu.Unlock()
		delete(o.listed, &backlog)
	}
}

// HasBacklog asks each of them.
func (o *Outboxes) HasBacklog(ctx context.Context) (bool, error) {
	o.mu.Lock()
	listed := slices.Collect(maps.Keys(o.listed))
	o.mu.Unlock()
	for _, backlog := range listed {
		if found, err := (*backlog)(ctx); found || err != nil {
			return found, err
		}
	}
	return false, nil
}
