package ha

import (
	"context"
	"encoding/json"
	"fmt"
	"time"

	"github.com/postbag/postbag/adapter/internal/store/postgres"
)

// Database elects by a lease in the database that holds the messages. Each write
// there checks its master's epoch, so a takeover need not wait for the last master.
type Database struct {
	db   *postgres.Database
	self Identity
	// master belongs to the last term.
	master     postgres.Master
	lastMaster Identity
	// lastOutage is when the database last failed to answer.
	lastOutage time.Time
}

// NewDatabase returns an elector that owns db.
func NewDatabase(db *postgres.Database, self Identity) *Database {
	return &Database{db: db, self: self}
}

// Try implements Elector.
func (d *Database) Try(ctx context.Context) (*Term, error) {
	ctx, cancel := context.WithTimeout(ctx, d.db.Lease*3/5)
	defer cancel()
	last, err := d.db.ReadLease(ctx)
	if err != nil {
		return nil, d.failed("read the lease", err)
	}
	_ = json.Unmarshal(last.Master, &d.lastMaster) // a new store has none
	if last.Running && !last.Own {
		return nil, &Standby{d.lastMaster.Node, errLeaseTaken.Error()}
	}
	self, _ := json.Marshal(d.self) // strings cannot fail
	asked := time.Now()
	master, taken, err := d.db.TakeOver(ctx, self)
	if err != nil {
		return nil, d.failed("take the lease", err)
	}
	if !taken {
		return nil, &Standby{Reason: errLeaseTaken.Error()}
	}
	d.master, d.lastMaster = master, d.self
	renew := func(ctx context.Context) error {
		err := master.Renew(ctx)
		if postgres.IsDeposed(err) {
			return leaseLost{err}
		}
		return err
	}
	t := leased(asked, d.db.Lease, renew, func(ctx context.Context) {
		_ = master.Release(ctx) // else it runs out
	})
	t.FollowsOutage = last.Own || last.Released || last.Interrupted || time.Since(d.lastOutage) < 2*d.db.Lease
	return t, nil
}

func (d *Database) failed(action string, err error) error {
	if !postgres.IsOutage(err) {
		return err
	}
	d.lastOutage = time.Now()
	return fmt.Errorf("%s: %w", action, err)
}

// Master returns the last term's right to write.
func (d *Database) Master() postgres.Master { return d.master }

// LastMaster returns the node that had the lease when it was last read.
func (d *Database) LastMaster() Identity { return d.lastMaster }

// Pause implements Elector.
func (*Database) Pause() time.Duration { return 100 * time.Millisecond }

// Close implements Elector.
func (d *Database) Close() { d.db.Close() }

// CheckDSN reports why a connection string cannot be used. It does not repeat it.
func CheckDSN(dsn string) error { return postgres.CheckDSN(dsn) }
