package adapter

import (
	"context"
	"time"

	"github.com/postbag/postbag/adapter/internal/broker"
	"github.com/postbag/postbag/adapter/internal/node"
	"github.com/postbag/postbag/internal/hook"
)

// internals is what package jmstest and the command line may use, through package hook.
type internals struct{}

// grant gives the field that Broker embeds an unexported name.
type grant = hook.Grant[internals]

// The field is read only through package hook, where the linter does not see it.
var _ = hook.Open(Broker{}.grant)

// Advance moves the broker's clock forward.
func (internals) Advance(b *Broker, by time.Duration) error { return b.node.Advance(by) }

// StartWithSource is Start for a broker that postbag reload can make read its configuration again.
func (internals) StartWithSource(ctx context.Context, config Config, source func() (Config, error)) (*Broker, error) {
	return start(ctx, config, broker.Faults{}, source)
}

// ReloadFrom is Reload, but a source that fails counts as a refused reload too.
func (internals) ReloadFrom(ctx context.Context, b *Broker, source func() (Config, error)) error {
	return b.reloadFrom(ctx, source)
}

// Check reports and logs what Start would about the settings and the files that they name. It only reads.
func (internals) Check(config Config) error {
	config, err := config.resolved()
	if err != nil {
		return err
	}
	config.warn()
	return node.CheckFiles(config.forNode())
}
