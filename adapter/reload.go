package adapter

import (
	"context"
	"fmt"

	"github.com/postbag/postbag/adapter/internal/node"
)

// Reload replaces the settings of this node while it runs, whether it is the master or a standby. It applies
// Users, Queues, Policies, MaxDeliveryNum, NoAutoCreate, MaxMemory, IdempotencyWindow, HTTPHosts and the
// files of TLS, and ignores Logger. The other fields must be as they were at [Start].
//
// No connection ends, except those of a user that was removed or has another password. By the
// return, a user can do nothing that it has lost the right to. That may take two seconds, if a consumer
// does not give its prefetch back.
//
// After an error nothing has changed. It matches [jms.ErrInvalidArgument] for a bad setting, and
// [jms.ErrIllegalState] for a change that needs a restart. The context applies until the change begins.
func (b *Broker) Reload(ctx context.Context, config Config) error {
	return b.reloadFrom(ctx, func() (Config, error) { return config, nil })
}

func (b *Broker) reloadFrom(ctx context.Context, load func() (Config, error)) error {
	if err := b.node.Reload(ctx, b.started.reloadedFrom(load)); err != nil {
		return fmt.Errorf("reload: %w", err)
	}
	return nil
}

// reloadedFrom returns what gives new settings to a node that was started with c.
func (c Config) reloadedFrom(load func() (Config, error)) func() (node.Settings, error) {
	return func() (node.Settings, error) {
		next, err := load()
		if err != nil {
			return node.Settings{}, err
		}
		next, err = next.resolved()
		if err != nil {
			return node.Settings{}, err
		}
		return next.nodeSettings(), c.checkReloadable(next)
	}
}
