package node

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"time"

	"github.com/postbag/postbag/adapter/internal/engine"
	"github.com/postbag/postbag/adapter/internal/ha"
	"github.com/postbag/postbag/adapter/internal/store/jetstream"
	"github.com/postbag/postbag/adapter/internal/store/postgres"
	"github.com/postbag/postbag/internal/fault"
)

// Init creates an empty store in the data directory or the database, unless there is one or the back end needs none.
func Init(ctx context.Context, config Config) error {
	if config.NonPersistent || config.HA.Mode == Replicated || config.HA.Mode == External {
		return nil
	}
	if config.HA.Mode == Database {
		return initDatabase(ctx, config)
	}
	// Several nodes may be set up at once, and then one has the lock.
	err := initStore(ctx, config)
	for deadline := time.Now().Add(10 * time.Second); errors.Is(err, fault.InUse) && time.Now().Before(deadline); {
		time.Sleep(25 * time.Millisecond)
		err = initStore(ctx, config)
	}
	return err
}

func initDatabase(ctx context.Context, c Config) error {
	created, err := postgres.Init(ctx, c.forPostgres())
	switch {
	case err != nil:
		return err
	case created:
		c.Logger.Info("created an empty store in the database", "broker", c.Identity.Broker)
	default:
		c.Logger.Info("the store exists, and stays as it is", "broker", c.Identity.Broker)
	}
	return nil
}

func initStore(ctx context.Context, c Config) error {
	content, err := ha.Inspect(c.DataDir)
	if err != nil {
		return err
	}
	if content != ha.NoStore {
		c.Logger.Info("the store exists, and stays as it is", "data", c.DataDir)
		return nil
	}
	if c.HA.Mode == DatabaseLease {
		if err := ha.CheckNewStore(ctx, c.HA.DSN, c.HA.Lease, c.DataDir, c.Identity.Broker); err != nil {
			return err
		}
	}
	if err := createStore(ctx, c); err != nil {
		return err
	}
	c.Logger.Info("created an empty store", "data", c.DataDir)
	if c.HA.Mode != DatabaseLease {
		return nil
	}
	// Opening the lease records which store is the broker's.
	lease, err := ha.OpenDatabaseLease(ctx, c.HA.DSN, c.HA.Lease, c.DataDir, c.Identity)
	if err == nil {
		lease.Close()
	}
	return err
}

func createStore(ctx context.Context, c Config) error {
	dir := c.DataDir
	lock, err := ha.Lock(dir, false)
	if err != nil {
		return err
	}
	defer lock.Close()
	content, err := ha.Inspect(dir)
	if err != nil || content != ha.NoStore {
		return err // another process was quicker
	}
	// A high-water mark that has outlived its store would call the new one damaged.
	if _, err := os.Lstat(engine.StoreDir(dir)); errors.Is(err, fs.ErrNotExist) {
		if err := jetstream.RemoveHighWaterMark(dir); err != nil {
			return err
		}
	}
	if err := jetstream.CheckFormat(dir); err != nil {
		return err
	}
	space, err := jetstream.WatchSpace(dir)
	if err != nil {
		return err
	}
	server, err := engine.Start(engine.Options{Dir: dir, SyncAlways: true, Logger: c.Logger})
	if err != nil {
		return err
	}
	defer server.Stop()
	created, err := jetstream.OpenUnloaded(ctx, jetstream.Options{Connect: server.ConnectStore, Space: space, Logger: c.Logger})
	if err != nil {
		return err
	}
	return created.Close()
}
