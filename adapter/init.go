package adapter

import (
	"context"
	"fmt"

	"github.com/postbag/postbag/adapter/internal/node"
)

// Init creates an empty store in Config.DataDir. [SharedStore] and [DatabaseLease]
// need that once, because their nodes never create a store: a node whose volume
// is not mounted would serve an empty one.
//
// Init changes nothing if the directory holds a store, even one that is in use,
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
