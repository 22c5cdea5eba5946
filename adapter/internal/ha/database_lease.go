package ha

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/postbag/postbag/internal/fault"
)

// openTimeout bounds the first use of the database, beside any wait for a lease to end.
const openTimeout = 10 * time.Second

// DatabaseLease elects the holder of a row in PostgreSQL, once it has the shared
// directory's lock too. The row also says which store is the group's.
type DatabaseLease struct {
	directory *Directory
	table     *leaseTable
	lease     time.Duration
	process   string
	// generation is one that the directory is known to have on its disk.
	generation atomic.Uint64
	// pending is a lease that waits for the lock.
	pending *Term
}

// OpenDatabaseLease fails unless the directory holds the group's store.
func OpenDatabaseLease(ctx context.Context, dsn string, lease time.Duration, dir string, self Identity) (*DatabaseLease, error) {
	ctx, cancel := context.WithTimeout(ctx, openTimeout+lease)
	defer cancel()
	table, err := openLeaseTable(ctx, dsn, self.Broker, lease)
	if err != nil {
		return nil, err
	}
	d := &DatabaseLease{table: table, lease: lease, process: rand.Text()}
	d.directory, err = OpenDirectory(dir, self)
	if err == nil {
		d.directory.storeID, err = ensureStoreID(dir)
	}
	if err == nil {
		err = d.join(ctx)
	}
	if err != nil {
		d.Close()
		return nil, err
	}
	return d, nil
}

// CheckNewStore reports why a group must not be given a new store in a directory.
func CheckNewStore(ctx context.Context, dsn string, lease time.Duration, dir, broker string) error {
	ctx, cancel := context.WithTimeout(ctx, openTimeout+lease)
	defer cancel()
	table, err := openLeaseTable(ctx, dsn, broker, lease)
	if err != nil {
		return err
	}
	defer table.pool.Close()
	row, err := table.read(ctx)
	if err != nil {
		return tableError(err)
	}
	storeID, err := readStoreID(dir)
	if err == nil && row.storeID != "" && row.storeID != storeID {
		return fault.New(fault.InvalidArgument, "broker %q has a store already, which node %q had at %s: is the shared volume mounted at %s? "+
			"To start afresh, delete the broker's row from postbag_lease", broker, row.node, row.directory, dir)
	}
	return err
}

func tableError(err error) error { return fmt.Errorf("ha.dsn: use the table postbag_lease: %w", err) }

// join makes the store the group's, if the group has none or the store is a restored backup.
func (d *DatabaseLease) join(ctx context.Context) error {
	var firstExpiry string
	for {
		row, err := d.table.read(ctx)
		if err != nil {
			return tableError(err)
		}
		content, err := Inspect(d.directory.dir)
		if err != nil {
			return err
		}
		refusal := d.checkStore(row)
		if row.storeID != "" && (refusal == nil || content != Restored) {
			return refusal
		}
		if firstExpiry == "" {
			firstExpiry = row.expires
		}
		if row.running && row.expires != firstExpiry {
			return refusal // a master is serving the old store
		}
		written, err := d.table.write(ctx, d.ownRow(), 0, row.holder)
		if err != nil {
			return tableError(err)
		}
		if written {
			return nil
		}
		time.Sleep(d.Pause())
	}
}

// checkStore reports why the directory does not hold the store that a row describes.
// A master writes the directory before the row, so the row must have been read first.
func (d *DatabaseLease) checkStore(row leaseRow) error {
	dir := d.directory.dir
	if err := d.directory.checkStore(); err != nil {
		return err
	}
	generation, err := readGeneration(dir)
	if err != nil {
		return err
	}
	d.generation.Store(generation)
	switch {
	case row.storeID != "" && row.storeID != d.directory.storeID:
		return fault.New(fault.InvalidArgument, "data: %s is not the store of broker %q, whose node %q uses another directory, at %s: "+
			"is the shared volume mounted, and the path right? To start afresh with a store from postbag init, delete the broker's row from postbag_lease",
			dir, d.table.broker, row.node, row.directory)
	case generation < row.generation():
		return fault.New(fault.InvalidArgument, "data: %s is an old copy of the store that node %q has since used at %s: the nodes must share one directory. "+
			"To go back to the copy, delete the row of broker %q from postbag_lease", dir, row.node, row.directory, d.table.broker)
	}
	return nil
}

func (d *DatabaseLease) ownRow() leaseRow {
	return leaseRow{
		node: d.directory.self.Node, holder: holderOf(d.process, d.generation.Load()),
		directory: d.directory.dir, storeID: d.directory.storeID,
	}
}

// Try implements Elector.
func (d *DatabaseLease) Try(ctx context.Context) (*Term, error) {
	if d.pending != nil && d.pending.Err() != nil {
		d.dropPending()
	}
	if d.pending == nil {
		if err := d.begin(ctx); err != nil {
			return nil, err
		}
	}
	locked, err := d.directory.Try(ctx)
	if standby, ok := errors.AsType[*Standby](err); ok {
		standby.Reason = "this node has the lease, but " + standby.Reason + ": it is frozen, and must be killed, or has another name"
		return nil, standby
	}
	if err != nil {
		d.dropPending()
		return nil, err
	}
	lease := d.pending
	d.pending = nil
	d.nextGeneration(locked)
	t := newTerm(func() {
		d.nextGeneration(locked)
		locked.Release()
		lease.Release()
	})
	t.Check = locked.Check
	for _, part := range []*Term{locked, lease} {
		context.AfterFunc(part, func() { t.End(context.Cause(part)) })
	}
	return t, nil
}

// nextGeneration leaves behind the copies of the store that were made until now. The
// row follows at its next write. A full disk must not prevent a takeover, so it may fail.
func (d *DatabaseLease) nextGeneration(locked *Term) {
	dir := d.directory.dir
	generation, err := readGeneration(dir)
	if err != nil || locked.Err() != nil || locked.Check() != nil {
		return
	}
	if writeGeneration(dir, generation+1) == nil {
		d.generation.Store(generation + 1)
	}
}

var errLeaseTaken = errors.New("another node holds the lease")

// begin takes the lease, if it is free.
func (d *DatabaseLease) begin(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, d.lease/2)
	defer cancel()
	// Or the wait for a new lock file would begin only at the takeover, however long ago it was made.
	d.directory.noteLockFile()
	asked := time.Now()
	row, err := d.table.read(ctx)
	if err != nil {
		return fmt.Errorf("ask the database for the lease: %w", err)
	}
	if err := d.checkStore(row); err != nil {
		return err
	}
	if row.running && row.node != d.directory.self.Node {
		return &Standby{row.node, errLeaseTaken.Error()}
	}
	taken, err := d.table.write(ctx, d.ownRow(), d.lease, row.holder)
	if err != nil {
		return fmt.Errorf("ask the database for the lease: %w", err)
	}
	if !taken {
		return &Standby{Reason: errLeaseTaken.Error()}
	}
	d.pending = leased(asked, d.lease, d.renew, d.giveBack)
	return nil
}

func (d *DatabaseLease) renew(ctx context.Context) error {
	renewed, err := d.table.write(ctx, d.ownRow(), d.lease, "")
	if err == nil && !renewed {
		return leaseLost{errLeaseTaken}
	}
	return err
}

func (d *DatabaseLease) giveBack(ctx context.Context) {
	_, _ = d.table.write(ctx, d.ownRow(), 0, "") // else it runs out
}

func (d *DatabaseLease) dropPending() {
	if d.pending != nil {
		d.pending.Release()
		d.pending = nil
	}
}

// Pause implements Elector.
func (*DatabaseLease) Pause() time.Duration { return 100 * time.Millisecond }

// Close implements Elector.
func (d *DatabaseLease) Close() {
	d.dropPending()
	d.table.pool.Close()
}
