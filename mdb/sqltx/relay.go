package sqltx

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/postbag/postbag/internal/fault"
	"github.com/postbag/postbag/internal/message"
	"github.com/postbag/postbag/jms"
)

const (
	// The pause after a failure doubles between these.
	shortestPause, longestPause = 50 * time.Millisecond, time.Second
	// roundTimeout keeps a relay whose database has gone silent from holding the marker for good.
	roundTimeout = time.Minute
	// renewEvery keeps an idle relay's marker young, so that an old one means that no relay works.
	renewEvery = 5 * time.Second
)

// Relay sends the outbox's messages, each once, and deletes their rows. It runs
// until ctx ends, and then returns nil. Any number may run, in any processes, if
// they use the same broker and markers.
//
// A container with the store's handlers relays by itself, so Relay is for a program
// that has none, or that chooses the queue or the user. The database records the queue,
// and containers follow it there. Those of this Store leave the work to Relay while it runs.
//
// The queue markers is for this outbox alone. It holds one message, which is
// received and sent again with each batch, and so tells the next relay whether
// the batch went. The factory's user must be able to send to and receive from it,
// and to send to the messages' destinations. The factory's ClientID is not used.
//
// Messages to one destination leave in the order of their rows, among those that
// have committed. A full or stopped destination holds up only its own. A row that
// can never be sent is parked: it stays, with the reason in its column "failure".
// So are the rows in doubt, if the marker is lost.
//
// A wrong queue, login or right fails at the start. Other trouble, such as a
// broker or database that is down, is waited out. It goes to the factory's Logger
// and OnException, as does each parking.
func (s *Store) Relay(ctx context.Context, factory *jms.ConnectionFactory, markers jms.Queue) error {
	if err := s.check(); err != nil {
		return err
	}
	if factory == nil {
		return fault.New(fault.InvalidArgument, "the connection factory is nil")
	}
	r := s.newRelay(factory, markers)
	if err := message.CheckPermanentName(string(markers)); err != nil {
		return r.describe(err)
	}
	if message.IsPattern(string(markers)) {
		return r.describe(fault.New(fault.InvalidDestination, "it is a pattern: name one queue"))
	}
	unlist := jmsHook.Outboxes(factory).Add(s.hasBacklog)
	defer unlist()
	s.ownRelays.Add(1)
	defer s.ownRelays.Add(-1)
	s.wakeRelay() // a container's relay lets the marker go
	return r.run(ctx)
}

func (s *Store) newRelay(factory *jms.ConnectionFactory, markers jms.Queue) *relay {
	r := &relay{store: s, watchdog: newWatchdog(s.db), factory: *factory, limit: maxBatchRows}
	r.reporter = newReporter(factory, "relay "+s.tables.outbox)
	r.factory.ClientID = "" // a container may be connected under it
	if markers != "" {
		r.use(markers)
	}
	return r
}

func (r *relay) use(markers jms.Queue) {
	r.markers = markers
	r.subject = fmt.Sprintf("relay %s with its marker in queue %.255q", r.store.tables.outbox, markers)
}

// relay is one call of Relay, or a container's relay.
type relay struct {
	*reporter
	// automatic is set for a container's.
	automatic *automatic
	store     *Store
	watchdog  *watchdog
	factory   jms.ConnectionFactory
	markers   jms.Queue
	// queue is nil between a failure and the next connection.
	queue   *markerQueue
	started bool
	// held is the marker that the session has received, or nil.
	held      *marker
	heldSince time.Time
	// idle says that the held marker's rows are deleted, and no others were found. Without a queue, it delays the next connection.
	idle bool
	// limit is the next batch's rows. It starts again at 1 to find a refused row.
	limit int
}

func (r *relay) run(ctx context.Context) error {
	defer r.disconnect()
	for pause := shortestPause; ; {
		err := r.round(ctx)
		switch {
		case ctx.Err() != nil:
			return nil
		case err == nil:
			pause = shortestPause
			continue
		case errors.Is(err, errMoved):
			r.disconnect()
			continue
		case r.automatic == nil && !r.started && errors.Is(err, lasting):
			return r.describe(err)
		case r.automatic != nil && !errors.Is(err, lasting):
			r.automatic.oldest = 0 // an outage holds up the other relays too
		}
		// Whatever became of the batch, the marker will say.
		r.disconnect()
		r.report(err)
		sleep(ctx, pause)
		pause = min(2*pause, longestPause)
	}
}

// round takes one step towards an empty outbox.
func (r *relay) round(ctx context.Context) error {
	if r.idle {
		select {
		case <-ctx.Done():
		case <-r.store.written:
		case <-time.After(r.store.pollInterval):
		}
	}
	ctx, cancel := context.WithTimeout(ctx, roundTimeout)
	defer cancel()
	switch {
	case r.mustYield():
		r.disconnect()
		sleep(ctx, defaultPollInterval)
		return nil
	case r.queue == nil && r.automatic != nil:
		r.idle = false
		return r.connectAutomatically(ctx)
	case r.queue == nil:
		return r.connect(ctx)
	case r.held == nil:
		return r.takeMarker(ctx)
	case r.idle && time.Since(r.heldSince) > renewEvery:
		return r.renew(ctx)
	case r.idle:
		found, err := r.store.hasSendable(ctx)
		r.idle = !found
		return err
	}
	return r.sendBatch(ctx)
}

// mustYield reports whether the program's own relay is to take over. A marker that was
// just received is dealt with first, or a new lineage's would stay behind in its queue.
func (r *relay) mustYield() bool {
	return r.automatic != nil && r.store.ownRelays.Load() > 0 && (r.held == nil || r.idle)
}

func (r *relay) connect(ctx context.Context) error {
	outbox, _, err := r.identity(ctx)
	if err == nil {
		r.queue, err = openMarkerQueue(ctx, &r.factory, r.markers, outbox)
	}
	r.started = r.started || err == nil
	return err
}

func (r *relay) disconnect() {
	if r.queue != nil {
		r.queue.close()
	}
	r.queue = nil
	r.held = nil
	r.idle = false
}

func (r *relay) identity(ctx context.Context) (outbox, lineage string, err error) {
	table := r.store.tables.relay
	err = r.store.db.QueryRowContext(ctx, `SELECT outbox, lineage FROM `+table).Scan(&outbox, &lineage)
	if err != nil {
		err = fmt.Errorf("read %s: %w", table, err)
	}
	return outbox, lineage, err
}

// takeMarker may end without it, as it does while another relay has it.
func (r *relay) takeMarker(ctx context.Context) error {
	received, err := r.queue.consumer.ReceiveNoWait(ctx)
	if errors.Is(err, jms.ErrNoMessage) {
		err = r.ensureMarker(ctx)
		if err == nil {
			received, err = r.queue.consumer.ReceiveTimeout(ctx, longestPause)
		}
	}
	if errors.Is(err, jms.ErrNoMessage) {
		return nil
	}
	if err != nil {
		return err
	}
	m, err := decodeMarker(received)
	if err != nil {
		return err
	}
	r.held, r.heldSince = &m, time.Now()
	if received.Redelivered() { // or crashes would add up to the delivery limit
		return r.renew(ctx)
	}
	return nil
}

// renew exchanges the held marker for a copy, which has a fresh count and age.
func (r *relay) renew(ctx context.Context) error {
	m := *r.held
	r.held = nil
	r.idle = false
	return r.queue.commit(ctx, m)
}

// ensureMarker starts a lineage if there is no marker. It reads the table first:
// a lineage that is there had a marker before, so an empty queue has lost it.
func (r *relay) ensureMarker(ctx context.Context) error {
	_, lineage, err := r.identity(ctx)
	if err != nil {
		return err
	}
	if recorded := queueOf(lineage); recorded != "" && recorded != r.markers {
		if r.automatic != nil {
			return errMoved
		}
		if found, err := r.fetchMarker(ctx, recorded); err != nil || found {
			return err
		}
	}
	if empty, err := r.queue.isEmpty(ctx); err != nil || !empty {
		return err
	}
	if r.automatic != nil {
		if may, err := r.mayReplace(ctx, lineage); err != nil || !may {
			return err
		}
	}
	if lineage != "" {
		r.report(errors.New("the marker was lost, and is being replaced"))
	}
	return r.queue.begin(ctx, lineage)
}

// readBatch is nextBatch for a marker that q's session holds.
func (r *relay) readBatch(ctx context.Context, q *markerQueue, m marker, limit int) (batch, error) {
	stopWatching := r.watchdog.watch(ctx, q.core, r.logger)
	b, err := r.store.nextBatch(ctx, m, limit, q.core.Fingerprint())
	stopWatching()
	if err != nil {
		return b, fmt.Errorf("read a batch: %w", err)
	}
	if b.inDoubt > 0 {
		r.report(fmt.Errorf("%d rows were parked %s", b.inDoubt, inDoubtFailure))
	}
	return b, nil
}

func (r *relay) sendBatch(ctx context.Context) error {
	b, err := r.readBatch(ctx, r.queue, *r.held, r.limit)
	if err != nil {
		return err
	}
	next, err := r.nextMarker(ctx, b)
	if err != nil {
		return err
	}
	r.idle = !b.superseded && len(b.rows) == 0 && !next.Continues
	if r.idle {
		return nil
	}
	r.held = nil
	if b.superseded {
		return r.queue.core.CommitUncharged(ctx)
	}
	if len(b.rows) == 0 {
		return r.queue.commit(ctx, next)
	}
	next.Sent = make([]string, len(b.rows))
	for i, row := range b.rows {
		next.Sent[i] = row.messageID
	}
	if err := r.queue.enlist(ctx, r.markers, next); err != nil {
		return err
	}
	switch tooLate, err := r.queue.commitRows(ctx, b.rows); {
	case err == nil:
		r.limit = min(2*r.limit, maxBatchRows)
		for _, e := range tooLate {
			r.logger.Warn("a cancel in the outbox came too late", "id", e.ID, "destination", e.Destination.String())
		}
	case !isRefusal(err):
		return err
	case len(b.rows) > 1:
		r.limit = 1
	default:
		return r.refused(ctx, b.rows[0], err)
	}
	return nil
}

func (r *relay) refused(ctx context.Context, refused row, refusal error) error {
	if r.leavesToProgram(refused, refusal) {
		return r.standAside(ctx, refused, refusal)
	}
	if errors.Is(refusal, passing) && !errors.Is(refusal, fault.LimitExceeded) {
		r.report(fmt.Errorf("the rows to %s wait: %w", refused.destination, refusal))
		return r.store.postpone(ctx, refused)
	}
	parked, err := r.store.park(ctx, refused, refusal)
	if parked {
		r.report(fmt.Errorf("row %d, to %s, was parked: %w", refused.id, refused.destination, refusal))
	}
	return err
}
