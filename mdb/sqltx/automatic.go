package sqltx

import (
	"cmp"
	"context"
	"database/sql"
	"errors"
	"fmt"
	"time"

	"github.com/postbag/postbag/internal/message"
	"github.com/postbag/postbag/internal/wire"
	"github.com/postbag/postbag/jms"
)

const (
	// defaultMarkers and the outbox's ID make the queue's name, if the database records none.
	defaultMarkers = "postbag.outbox."
	// stalledAfter is how long a row must wait, beyond a poll, to show that no relay works.
	stalledAfter = 5 * time.Second
	// lastSendsWithin bounds a container's wait, as it stops, for its last sends to leave.
	lastSendsWithin = time.Second
	// maxStaleMarkers bounds the depth of a queue that is searched for the marker.
	maxStaleMarkers = 16
)

// errMoved ends an automatic relay's connection without being trouble.
var errMoved = errors.New("the marker has moved to another queue")

// automatic is what a container's relay has beyond one that Relay runs. The program may run its own, here
// or in another process, as another user or at another broker. So this one follows the database's record,
// and neither replaces a marker nor insists on a queue that it cannot use while the rows are leaving.
type automatic struct {
	store *Store
	// waitsForStall says that the marker was not found, or its queue was refused.
	waitsForStall bool
	// oldest is the first row that may go, and since when it has been that.
	oldest int64
	since  time.Time
}

// startAutomatic runs a relay beside a container's handlers.
func (s *Store) startAutomatic(ctx context.Context, factory *jms.ConnectionFactory) (stop func()) {
	r := s.newRelay(factory, "")
	r.automatic = &automatic{store: s}
	unlist := jmsHook.Outboxes(factory).Add(s.hasBacklog)
	running, cancel := context.WithCancel(ctx)
	ended := make(chan struct{})
	go func() {
		defer close(ended)
		select {
		case s.automaticTurn <- struct{}{}:
			defer func() { <-s.automaticTurn }()
			_ = r.run(running) // only a relay with a queue of its own choice fails
		case <-running.Done():
		}
	}()
	return func() {
		s.awaitLastSends(running)
		cancel()
		<-ended
		unlist()
	}
}

func (s *Store) awaitLastSends(ctx context.Context) {
	const lookEvery = 5 * time.Millisecond
	ctx, cancel := context.WithTimeout(ctx, lastSendsWithin)
	defer cancel()
	for s.ownRelays.Load() == 0 {
		if waiting, _ := s.hasBacklog(ctx); !waiting { // after an error, they leave at the next start
			return
		}
		sleep(ctx, lookEvery)
	}
}

// hasBacklog is hasSendable for someone who waits for the relay.
func (s *Store) hasBacklog(ctx context.Context) (bool, error) {
	found, err := s.hasSendable(ctx)
	if found {
		s.wakeRelay()
	}
	return found, err
}

// isStalled reports whether the same row has been first in line for a while.
func (a *automatic) isStalled(ctx context.Context) (bool, error) {
	var oldest int64
	err := a.store.db.QueryRowContext(ctx, `SELECT id FROM `+a.store.sendable()+` ORDER BY id LIMIT 1`).Scan(&oldest)
	if err != nil && !errors.Is(err, sql.ErrNoRows) {
		return false, fmt.Errorf("read %s: %w", a.store.tables.outbox, err)
	}
	if oldest == 0 || oldest != a.oldest {
		a.oldest = oldest
		a.since = time.Now()
	}
	return time.Since(a.since) > stalledAfter+a.store.pollInterval, nil
}

// connectAutomatically opens the marker's queue, or waits for one poll if there is no reason to yet.
func (r *relay) connectAutomatically(ctx context.Context) error {
	a := r.automatic
	outbox, lineage, err := r.identity(ctx)
	if err != nil {
		return err
	}
	stalled, err := a.isStalled(ctx)
	if err != nil {
		return err
	}
	// Handlers that never send need no queue, and no right to one.
	if (lineage == "" && a.oldest == 0) || (a.waitsForStall && !stalled) {
		r.idle = true
		return nil
	}
	queue := queueOf(lineage)
	if queue == "" && lineage != "" {
		queue, err = findMarker(ctx, &r.factory, outbox)
		if err != nil {
			return err
		}
		if queue == "" && !stalled {
			a.waitsForStall = true
			return nil
		}
	}
	r.use(cmp.Or(queue, jms.Queue(defaultMarkers+outbox)))
	r.queue, err = openMarkerQueue(ctx, &r.factory, r.markers, outbox)
	a.waitsForStall = errors.Is(err, lasting)
	if a.waitsForStall && !stalled {
		return nil
	}
	return err
}

// mayReplace reports whether an automatic relay may start a lineage in its empty queue.
func (r *relay) mayReplace(ctx context.Context, lineage string) (bool, error) {
	if lineage == "" {
		return true, nil
	}
	return r.automatic.isStalled(ctx)
}

// findMarker returns the queue in which a relay of the first release has its marker, or "".
func findMarker(ctx context.Context, factory *jms.ConnectionFactory, outbox string) (jms.Queue, error) {
	session, err := factory.CreateSession(ctx, jms.AutoAcknowledge)
	if err != nil {
		return "", err
	}
	defer session.Close()
	core := jmsHook.Session(session)
	queues, err := core.Queues(ctx, wire.ListQueues{})
	if err != nil {
		return "", err
	}
	for _, q := range queues {
		if q.DMQ || q.Depth == 0 || q.Depth > maxStaleMarkers {
			continue
		}
		for m, err := range core.Browse(ctx, wire.Browse{Queue: q.Name, All: true, NoBodies: true}) {
			switch {
			case errors.Is(err, interrupted):
				return "", err
			case err == nil && m.Property(message.OutboxProperty) == outbox:
				return jms.Queue(q.Name), nil
			}
		}
	}
	return "", nil
}

func sleep(ctx context.Context, d time.Duration) {
	select {
	case <-ctx.Done():
	case <-time.After(d):
	}
}
