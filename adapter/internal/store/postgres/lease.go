package postgres

import (
	"context"
	"errors"
	"math"
	"math/rand/v2"

	"github.com/postbag/postbag/internal/fault"
)

// Lease is what the database says of the last master. One goroutine reads it, and takes over.
type Lease struct {
	// Master is what that node gave TakeOver.
	Master []byte
	// Running is by the database's clock. Released says that the master gave the lease back.
	Running, Released bool
	// Interrupted says that the database has restarted since the lease was last renewed.
	Interrupted bool
	// Own says that the master was this process.
	Own bool
}

const readLease = `SELECT s.identity::text, pg_is_in_recovery(), s.epoch, s.first_write,
		(SELECT max(number) FROM postbag_store_log WHERE store = s.id), l.master, l.expires > clock_timestamp(), l.released,
		pg_postmaster_start_time() > l.renewed
	FROM postbag_store s JOIN postbag_store_lease l ON l.store = s.id WHERE s.broker = $1`

// ReadLease also notices a database that has gone back in time.
func (d *Database) ReadLease(ctx context.Context) (l Lease, err error) {
	var identity string
	var isStandby bool
	var epoch, firstWrite, lastWrite int64
	err = send(ctx, d.pool, sql(readLease, d.Broker).into(&identity, &isStandby, &epoch, &firstWrite, &lastWrite, &l.Master, &l.Running, &l.Released, &l.Interrupted))
	switch {
	case HasCode(err, CodeNoTable), err == nil && identity == "":
		return l, d.noStoreError()
	case err != nil:
		return l, err
	case isStandby:
		d.pool.Reset()
		return l, outage{errors.New("the server is a standby")}
	case identity != d.identity:
		return l, fault.New(fault.InvalidArgument, "ha.dsn: the store of broker %q is not the one that this node started with: "+
			"if it was replaced on purpose, restart the node", d.Broker)
	}
	// A new master numbers its writes from where it found the log.
	kept := lastWrite
	if epoch != d.lastEpoch && firstWrite <= d.lastWrite.Load() {
		kept = min(kept, firstWrite-1)
	}
	if lost := d.lastWrite.Load() - kept; lost > 0 {
		d.Logger.Error("THE DATABASE HAS GONE BACK IN TIME, as when a lagging replica is promoted or a backup restored: "+
			"confirmed messages may be lost, and acknowledged ones may come again", "broker", d.Broker, "last_write_seen", d.lastWrite.Load(), "last_write_kept", kept)
	}
	d.lastEpoch = epoch
	d.lastWrite.Store(lastWrite)
	l.Own = epoch != 0 && epoch == d.ownEpoch
	return l, nil
}

// Master is one node's right to write, until another takes over.
type Master struct {
	*Database
	epoch int64
}

// TakeOver starts a lease, and fences the last master. It follows ReadLease, and reports false if another node's lease is running.
func (d *Database) TakeOver(ctx context.Context, master []byte) (_ Master, taken bool, _ error) {
	// Random, because a counter could repeat in a database that has gone back in time.
	epoch := 1 + rand.Int64N(math.MaxInt64)
	replaces := int64(-1)
	if d.lastEpoch == d.ownEpoch {
		replaces = d.ownEpoch
	}
	d.ownEpoch = epoch
	var firstWrite int64
	var newTimeline bool
	err := d.transact(ctx, sql("SELECT * FROM postbag_store_take_over($1, $2, $3, $4, $5)", d.id, replaces, epoch, master, d.Lease.Seconds()).into(&firstWrite, &newTimeline))
	if err != nil || firstWrite == 0 {
		return Master{}, false, err
	}
	if newTimeline {
		d.Logger.Warn("the database was promoted or restored since the last master began: unless it was a synchronous standby, it may lack confirmed messages", "broker", d.Broker)
	}
	d.lastEpoch = epoch
	d.lastWrite.Store(firstWrite)
	return Master{d, epoch}, true, nil
}

// begin must be the first statement of a master's transaction.
func (m Master) begin() statement { return sql("SELECT postbag_store_begin($1, $2)", m.id, m.epoch) }

var errWentBack = errors.New("the database lacks writes that it had confirmed")

// Renew starts the lease afresh. After an error that [IsDeposed], it is lost for good.
func (m Master) Renew(ctx context.Context) error {
	const renew = `UPDATE postbag_store_lease SET renewed = clock_timestamp(), expires = clock_timestamp() + make_interval(secs => $2)
		WHERE store = $1 AND NOT released`
	confirmed := m.lastWrite.Load()
	var found int64
	err := m.transact(ctx, m.begin(), sql(renew, m.id, m.Lease.Seconds()), sql("SELECT max(number) FROM postbag_store_log WHERE store = $1", m.id).into(&found))
	if err == nil && found < confirmed {
		return errWentBack
	}
	return err
}

// Release lets another node take over at once.
func (m Master) Release(ctx context.Context) error {
	return m.transact(ctx, m.begin(), sql("UPDATE postbag_store_lease SET expires = '-infinity', released = true WHERE store = $1", m.id))
}
