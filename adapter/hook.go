package adapter

import (
	"time"

	"github.com/postbag/postbag/internal/hook"
)

// internals is what package jmstest may use, through package hook.
type internals struct{}

// grant gives the field that Broker embeds an unexported name.
type grant = hook.Grant[internals]

// The field is read only through package hook, where the linter does not see it.
var _ = hook.Open(Broker{}.grant)

// Advance moves the broker's clock forward.
func (internals) Advance(b *Broker, by time.Duration) error { return b.node.Advance(by) }
