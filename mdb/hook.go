package mdb

import (
	"context"

	"github.com/postbag/postbag/internal/hook"
)

// internals is what Postbag's other packages may use, through package hook.
type internals struct{}

// grant gives the field that Container embeds an unexported name.
type grant = hook.Grant[internals]

// The field is read only through package hook, where the linter does not see it.
var _ = hook.Open(new(Container).grant)

// nameKey finds a handler's name in its context.
type nameKey struct{}

// HandlerName returns the name of the handler that was given ctx, or "".
func (internals) HandlerName(ctx context.Context) string {
	name, _ := ctx.Value(nameKey{}).(string)
	return name
}

// receivedKey finds the delivery as it was before any middleware.
type receivedKey struct{}

// Received returns the delivery that the container made, since middleware may have passed on another as d.
func (internals) Received(ctx context.Context, d *Delivery) *Delivery {
	if received, found := ctx.Value(receivedKey{}).(Delivery); found {
		return &received
	}
	return d
}

func (internals) CheckBatch(spec BatchSpec) error { return spec.check() }

// Failures returns what Fail was told of each of the deliveries.
func (internals) Failures(b *Batch, deliveries []*Delivery) (failures []error, misuse error) {
	return b.failuresOf(deliveries)
}

// Accompany has each Run call start before the container is ready, and stop
// after its last handler has returned. A second call with the same key replaces the first.
func (internals) Accompany(c *Container, key any, start func(context.Context) (stop func())) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.companions == nil {
		c.companions = map[any]companion{}
	}
	c.companions[key] = start
}

// NextReady is Ready for the next Run, though the container may have run before.
func (internals) NextReady(c *Container) <-chan struct{} {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.wasReady {
		c.ready = nil
		c.wasReady = false
	}
	return c.readyChannel()
}
