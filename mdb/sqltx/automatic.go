package sqltx

import (
	"cmp"
	"context"
	"database/sql"
	"errors"
	"fmt"
	"time"

	"github.com/postbag/postbag/internal/client"
	"github.com/postbag/postbag/internal/fault"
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

var errElsewhere = fault.New(fault.InvalidDestination,
	"the marker is not at this broker, so the rows wait for the program's own Relay; if they are to go to this broker instead, create the queue")

// automatic is what a container's relay has beyond one that Relay runs. The program may run its own, here
// or in another process, as another user or at another broker. So this one follows the database's record,
// and neither replaces a marker nor insists on a queue that it cannot use while the rows are leaving.
type automatic struct {
	store *Store
	// waitsForStall says that the marker was not found, or its queue or a row was refused.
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
	queue, err := locateMarker(ctx, &r.factory, outbox, lineage)
	r.use(cmp.Or(queue, defaultQueue(outbox)))
	if err == nil {
		r.queue, err = openMarkerQueue(ctx, &r.factory, r.markers, outbox)
	}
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
	if stalled, err := r.automatic.isStalled(ctx); err != nil || !stalled {
		return false, err
	}
	// A relay of the first release may have taken over, and records no queue.
	queue, err := locateMarker(ctx, &r.factory, r.queue.outbox, lineage)
	if err == nil && queue != r.markers {
		err = errMoved
	}
	return err == nil, err
}

// leavesToProgram reports whether a refused row may yet be sent by the program's own relay, whose user may have
// more rights. A cancel waits for that only once, since it holds up sends that this relay can make.
func (r *relay) leavesToProgram(refused row, refusal error) bool {
	if r.automatic == nil || !errors.Is(refusal, fault.Security) || r.markers == defaultQueue(r.queue.outbox) {
		return false
	}
	e, err := message.Decode(refused.envelope)
	return err == nil && (!e.Cancel || refused.refusals == 0)
}

// standAside has a row wait. At its first refusal, this relay lets the marker go until the rows stall.
func (r *relay) standAside(ctx context.Context, refused row, refusal error) error {
	r.report(fmt.Errorf("the rows to %s wait for a relay whose user may send them: %w", refused.destination, refusal))
	if refused.refusals == 0 {
		r.disconnect()
		r.automatic.waitsForStall = true
		r.automatic.oldest = 0
	}
	return r.store.postpone(ctx, refused)
}

func defaultQueue(outbox string) jms.Queue { return jms.Queue(defaultMarkers + outbox) }

// locateMarker returns the queue for an automatic relay. If a call of Relay began the lineage, the queue
// must exist: that relay may use another broker, and its rows must not come to this one while it is down.
func locateMarker(ctx context.Context, factory *jms.ConnectionFactory, outbox, lineage string) (jms.Queue, error) {
	queue := queueOf(lineage)
	if lineage == "" || queue == defaultQueue(outbox) {
		return defaultQueue(outbox), nil
	}
	session, err := factory.CreateSession(ctx, jms.AutoAcknowledge)
	if err != nil {
		return queue, err
	}
	defer session.Close()
	core := jmsHook.Session(session)
	if queue == "" {
		if found, err := findMarker(ctx, core, outbox); err != nil || found != "" {
			return found, err
		}
		queue = defaultQueue(outbox)
	}
	_, err = core.Queues(ctx, wire.ListQueues{Name: string(queue)})
	if errors.Is(err, fault.InvalidDestination) {
		err = errElsewhere
	}
	return queue, err
}

// findMarker returns the queue in which a relay of the first release has its marker, or "".
func findMarker(ctx context.Context, core *client.Session, outbox string) (jms.Queue, error) {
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
