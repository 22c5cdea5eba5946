package node

import (
	"context"
	"errors"
	"fmt"
	"os"

	"github.com/postbag/postbag/adapter/internal/ha"
	"github.com/postbag/postbag/adapter/internal/metrics"
	"github.com/postbag/postbag/adapter/internal/store/postgres"
)

// database keeps the messages in PostgreSQL. Its engine has streams only in memory, for the MaxDeliver advisory.
type database struct {
	unclustered
	db      *postgres.Database
	elector *ha.Database
	// scratch is "" if no directory can be written.
	scratch string
}

func (c Config) forPostgres() postgres.Options {
	return postgres.Options{DSN: c.HA.DSN, Broker: c.Identity.Broker, Lease: c.HA.Lease, Logger: c.Logger}
}

func (d *database) open(ctx context.Context) (ha.Elector, error) {
	c := d.node.config
	scratch, err := makeScratchDir()
	if err != nil && c.Links != nil {
		return nil, fmt.Errorf("links need a directory that can be written, though it stays empty: set TMPDIR to one, which may be in memory: %w", err)
	}
	d.scratch = scratch
	d.node.onClose(func() error { return os.RemoveAll(scratch) })
	d.db, err = postgres.Open(ctx, c.forPostgres())
	if err != nil {
		return nil, err
	}
	d.elector = ha.NewDatabase(d.db, c.Identity)
	return d.elector, nil
}

// makeScratchDir is for JetStream, which insists on a directory even for streams in memory.
// A container with a read-only root still has its shared memory.
func makeScratchDir() (string, error) {
	var failures error
	for _, parent := range []string{os.TempDir(), "/dev/shm"} {
		dir, err := os.MkdirTemp(parent, "postbag-")
		if err == nil {
			return dir, nil
		}
		failures = errors.Join(failures, err)
	}
	return "", failures
}

func (d *database) beginTerm(*ha.Term) error {
	return d.node.server.startWithMemoryStreams(d.scratch)
}

// storage has no counter without JetStream. The core then moves a message at its limit by itself.
func (d *database) storage(term *ha.Term, _ bool) storage {
	s := storage{open: d.elector.Master().Opener(term.Check)}
	if d.scratch != "" {
		s.countFailures = failureCounter(d.node.server.current().ConnectStore, 0, d.node.config.Logger)
	}
	return s
}

func (d *database) standBy(bool) error { return d.startStandbyServer(d.elector.LastMaster()) }

func (*database) isTransient(err error) bool { return postgres.IsOutage(err) }
func (d *database) scratchDir() string       { return d.scratch }

// describe has figures only while the database's disk is full, which is all that a master learns of it.
func (d *database) describe() (figures metrics.Node) {
	if d.node.current.Load() != nil && d.db.IsFull() {
		figures.DiskReserve = postgres.BallastBytes
	}
	return figures
}
