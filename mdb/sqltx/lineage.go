package sqltx

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/postbag/postbag/jms"
)

// A lineage's name ends with its marker's queue. So the relay table records that queue without a
// further column, which the application's role may have no right to add. The first release's lineages name none.

func newLineage(queue jms.Queue) string { return rand.Text() + " " + string(queue) }

// queueOf returns "" for a lineage that names no queue.
func queueOf(lineage string) jms.Queue {
	_, queue, _ := strings.Cut(lineage, " ")
	return jms.Queue(queue)
}

// successorIn returns the next marker, which starts a new lineage unless this one names the queue.
func (m marker) successorIn(queue jms.Queue) marker {
	if queueOf(m.Lineage) == queue {
		return m.successor()
	}
	return marker{Lineage: newLineage(queue), Replaces: m.Lineage, Continues: true}
}

func (m marker) successor() marker { return marker{Lineage: m.Lineage, Replaces: m.Replaces} }

// nextMarker returns the successor of the held marker. A relay of the first release takes any new lineage
// for a loss, and parks the attempted rows. So none starts while there are such rows outside the batch.
func (r *relay) nextMarker(ctx context.Context, b batch) (marker, error) {
	next := r.held.successorIn(r.markers)
	if !next.Continues || b.superseded {
		return next, nil
	}
	table := r.store.tables.outbox
	var attempted int
	if err := r.store.db.QueryRowContext(ctx, `SELECT count(*) FROM `+table+` WHERE attempted AND failure IS NULL`).Scan(&attempted); err != nil {
		return next, fmt.Errorf("read %s: %w", table, err)
	}
	if attempted > len(b.rows) {
		return r.held.successor(), nil
	}
	return next, nil
}

// fetchMarker moves the marker to the relay's queue from the one that the database records,
// so that no row is in doubt. It reports whether that queue has a marker, moved or not.
func (r *relay) fetchMarker(ctx context.Context, from jms.Queue) (found bool, err error) {
	source, err := openMarkerQueue(ctx, &r.factory, from, r.queue.outbox)
	if errors.Is(err, lasting) {
		return false, nil // it is out of reach, and so as good as lost
	}
	if err != nil {
		return false, err
	}
	defer source.close()
	if empty, err := source.isEmpty(ctx); err != nil || empty {
		return false, err
	}
	// An idle relay lets the marker go when it renews it.
	received, err := source.consumer.ReceiveTimeout(ctx, renewEvery+time.Second)
	if errors.Is(err, jms.ErrNoMessage) {
		return true, nil
	}
	if err != nil {
		return true, err
	}
	m, err := decodeMarker(received)
	if err != nil {
		return true, err
	}
	b, err := r.readBatch(ctx, source, m, 0)
	switch {
	case err != nil:
		return true, err
	case b.superseded:
		return true, source.core.CommitUncharged(ctx)
	}
	return true, source.commitTo(ctx, r.markers, m.successorIn(r.markers))
}
