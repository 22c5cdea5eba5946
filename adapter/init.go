package adapter

import (
	"context"
	"fmt"

	"github.com/postbag/postbag/adapter/internal/node"
)

// Init creates an empty store: with [Database] in the database, together with the tables if there
// are none, and otherwise in Config.DataDir. Database, [SharedStore] and [DatabaseLease] need that
// once, because their nodes never create a store: one with a wrong path or DSN would serve an empty one.
//
// Init changes nothing if the store exists, even if it is in use,
// nor for [Replicated], [External] or a non-persistent broker, which need no Init.
// With DatabaseLease it fails if the database says that the broker's store is elsewhere.
func Init(ctx context.Context, config Config) error {
	config, err := config.resolved()
	if err != nil {
		return err
	}
	if err := node.Init(ctx, config.forNode()); err != nil {
		return fmt.Errorf("create the store: %w", err)
	}
	return nil
}
