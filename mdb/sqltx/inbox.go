package sqltx

import (
	"context"
	"crypto/rand"
	"database/sql"
	"errors"
	"fmt"
	"time"

	"github.com/postbag/postbag/internal/client"
	"github.com/postbag/postbag/internal/fault"
	"github.com/postbag/postbag/internal/hook"
	"github.com/postbag/postbag/internal/logging"
	"github.com/postbag/postbag/internal/message"
	"github.com/postbag/postbag/jms"
	"github.com/postbag/postbag/mdb"
)

var (
	jmsHook = hook.Open(jms.Session{})
	mdbHook = hook.Open(new(mdb.Container))
)

var errEndedByHandler = mdb.Reject(fault.New(fault.IllegalState, "the handler ended its SQL transaction itself, so its sends were dropped"))

// pruneStep bounds the rows that one statement of Prune locks.
const pruneStep = 10_000

// Handle registers a handler with a container, whose Run reports a wrong spec.
// The handler's work in tx takes effect once for each message of a queue, or of
// a subscription, however often and to whichever process that is delivered. With a
// pattern, the copies of a message in different queues or topics are each handled once.
//
// Nil commits tx, and then the message is acknowledged. An error or a panic rolls
// back, and means what it does in package mdb. The handler may thus run more than
// once, and what it does outside tx can repeat. It must not commit or roll back
// tx, which has the database's default isolation level.
//
// A delivery that fails before the handler is called, as in an outage of the
// database, does not count towards the delivery limit.
//
// When the connection to the broker is interrupted, the handler's context ends and tx
// rolls back. If its process is frozen, another's handler ends tx in the database.
//
// The sends and cancels of the delivery's Producer go to the outbox in tx. The container
// relays them with its own Factory, except while the program runs [Store.Relay] on this store.
func (s *Store) Handle(container *mdb.Container, spec mdb.ActivationSpec, handler func(ctx context.Context, tx *sql.Tx, d *mdb.Delivery) error) error {
	if err := s.checkHandler(container, handler != nil); err != nil {
		return err
	}
	r := s.register(container, spec)
	container.HandleFunc(spec, func(ctx context.Context, d *mdb.Delivery) error {
		received := mdbHook.Received(ctx, d)
		if received.Message == nil || received.Message.ID() == "" || received.Producer == nil {
			return fault.New(fault.IllegalState, "middleware has replaced both the delivery and its context: derive the context from the one that it is given")
		}
		entry := r.entryOf(received)
		stopWatching := r.watch(ctx, entry.session)
		defer stopWatching()
		record := func(tx *sql.Tx) (bool, error) { return s.record(ctx, tx, entry) }
		return s.once(ctx, record, func(tx *sql.Tx, p *jms.Producer) error {
			return handler(ctx, tx, &mdb.Delivery{Message: d.Message, Producer: p})
		})
	})
	return nil
}

func (s *Store) checkHandler(container *mdb.Container, hasHandler bool) error {
	if err := s.check(); err != nil {
		return err
	}
	if container == nil || !hasHandler {
		return fault.New(fault.InvalidArgument, "the container or the handler is nil")
	}
	return nil
}

// registration is what the calls of one handler share.
type registration struct {
	container *mdb.Container
	spec      mdb.ActivationSpec
	// private stands for the name of a subscription that has none.
	private  string
	watchdog *watchdog
}

func (s *Store) register(container *mdb.Container, spec mdb.ActivationSpec) *registration {
	mdbHook.Accompany(container, s, func(ctx context.Context) func() { return s.startAutomatic(ctx, container.Factory) })
	return &registration{container: container, spec: spec, private: rand.Text(), watchdog: newWatchdog(s.db)}
}

func (r *registration) entryOf(d *mdb.Delivery) inboxEntry {
	return inboxEntry{
		source:  sourceOf(r.spec, r.container.Factory.ClientID, r.private, d.Message),
		message: jmsHook.Stored(d.Message),
		session: jmsHook.SessionOf(d.Producer),
	}
}

func (r *registration) watch(ctx context.Context, session *client.Session) (stop func()) {
	return r.watchdog.watch(ctx, session, logging.OrDefault(r.container.Factory.Logger))
}

// sourceOf tells the copies of one message apart. It leaves out the handler's
// name, because a redelivery may go to any handler of the queue or subscription.
// Its forms are stored, and must never change.
func sourceOf(spec mdb.ActivationSpec, clientID, private string, m *jms.Message) string {
	own := spec.Destination
	if message.IsPattern(fmt.Sprint(own)) {
		own = m.Destination()
	}
	topic, isTopic := own.(jms.Topic)
	switch stored := jmsHook.Stored(m); {
	case !isTopic && stored.Death != nil: // a topic's message can die once in each subscription
		return fmt.Sprintf("queue %+q entry %s", own, stored.Ref.EntryID())
	case !isTopic:
		return fmt.Sprintf("queue %+q", own)
	case spec.SubscriptionName == "":
		return fmt.Sprintf("topic %+q private %s", topic, private)
	}
	return fmt.Sprintf("topic %+q subscription %+q client %+q durable %t", topic, spec.SubscriptionName, clientID, spec.Durable)
}

// once commits work if record finds something new. A commit whose outcome is
// unknown is a failure like any other: the redelivery finds out.
func (s *Store) once(ctx context.Context, record func(*sql.Tx) (isNew bool, err error), work func(*sql.Tx, *jms.Producer) error) error {
	var sends int
	var called, worked bool
	err := s.transact(ctx, sql.LevelDefault, func(tx *sql.Tx) error {
		isNew, err := record(tx)
		if err != nil || !isNew {
			return err
		}
		sends, err = s.write(ctx, tx, func(p *jms.Producer) error {
			called = true
			err := work(tx, p)
			worked = err == nil
			return err
		})
		return err
	})
	switch {
	case err != nil && !called:
		return &client.Blameless{Reason: err}
	case worked && errors.Is(err, sql.ErrTxDone) && ctx.Err() == nil:
		// If it committed, a redelivery would pass in silence, without its sends.
		return errEndedByHandler
	case err == nil && sends > 0:
		s.wakeRelay()
	}
	return err
}

// Prune deletes the inbox rows older than age, by the database's clock, and
// returns how many, with an error too. Nothing else deletes them.
//
// A message that comes again after its row has gone is handled again. So age must
// exceed the longest outage, plus the time that a dead message may wait to be
// re-registered.
func (s *Store) Prune(ctx context.Context, age time.Duration) (int64, error) {
	if err := s.check(); err != nil {
		return 0, err
	}
	if age <= 0 {
		return 0, fault.New(fault.InvalidArgument, "the age %v is not positive", age)
	}
	var total int64
	for {
		deleted, err := rowsAffected(s.db.ExecContext(ctx, `DELETE FROM `+s.tables.inbox+` WHERE (source, message_id) IN (
			SELECT source, message_id FROM `+s.tables.inbox+` WHERE handled_at < now() - make_interval(secs => $1) LIMIT $2)`,
			age.Seconds(), pruneStep))
		if err != nil {
			return total, fmt.Errorf("prune %s: %w", s.tables.inbox, err)
		}
		total += deleted
		if deleted < pruneStep {
			return total, nil
		}
	}
}
