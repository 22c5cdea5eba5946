package sqltx

import (
	"cmp"
	"context"
	"database/sql"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/postbag/postbag/internal/client"
	"github.com/postbag/postbag/internal/fault"
	"github.com/postbag/postbag/jms"
	"github.com/postbag/postbag/mdb"
)

const (
	// inFailedTransaction is PostgreSQL's answer to each statement after the one that failed.
	inFailedTransaction = "25P02"
	// transactionRollback is the class of deadlocks and serialization failures.
	transactionRollback = "40"
	pingTimeout         = 500 * time.Millisecond
)

var errOthersFailed = errors.New("the SQL transaction was rolled back, because another message of the batch failed")

// HandleBatch is [Store.Handle] for several messages in one transaction: see [mdb.Container.HandleBatch].
// The batch leaves out the messages that have taken effect before.
//
// Any failure rolls tx back, also one that is given to [mdb.Batch.Fail], and the
// handler is called again with the other messages. PostgreSQL refuses every statement after
// one that has failed; such a refusal is charged to no message, however its error is wrapped.
// Nor is an outage of the database, or a deadlock in a batch of several.
func (s *Store) HandleBatch(container *mdb.Container, spec mdb.ActivationSpec, batch mdb.BatchSpec, handler func(ctx context.Context, tx *sql.Tx, b *mdb.Batch) error) error {
	if err := cmp.Or(s.checkHandler(container, handler != nil), mdbHook.CheckBatch(batch)); err != nil {
		return err
	}
	r := s.register(container, spec)
	container.HandleBatch(spec, batch, func(ctx context.Context, b *mdb.Batch) error {
		call := &batchCall{store: s, handler: handler, batch: b}
		for _, d := range b.Deliveries {
			call.entries = append(call.entries, r.entryOf(d))
		}
		stopWatching := r.watch(ctx, call.entries[0].session)
		defer stopWatching()
		return call.run(ctx)
	})
	return nil
}

// batchCall is one transaction of a batch.
type batchCall struct {
	store   *Store
	handler func(context.Context, *sql.Tx, *mdb.Batch) error
	batch   *mdb.Batch
	entries []inboxEntry
	// failures has what the handler said of each entry.
	failures []error
	// mayBeOutage says that the transaction ended in a way that the handler did not choose.
	mayBeOutage bool
	// aborted says that a statement had failed, so that PostgreSQL refused any later ones.
	aborted bool
}

func (c *batchCall) run(ctx context.Context) error {
	var fresh []int
	record := func(tx *sql.Tx) (anyNew bool, err error) {
		fresh, err = c.store.recordAll(ctx, tx, c.entries)
		return len(fresh) > 0, err
	}
	err := c.store.once(ctx, record, func(tx *sql.Tx, p *jms.Producer) error {
		err := c.callHandler(ctx, tx, p, fresh)
		if len(c.entries) > 1 && cmp.Or(c.failures...) != nil {
			_, refusal := tx.ExecContext(ctx, `SELECT 1`)
			c.aborted = refusal != nil
		}
		c.mayBeOutage = err == nil || ctx.Err() != nil || tx.Rollback() != nil
		return err
	})
	if err == nil {
		return nil
	}
	if errors.Is(err, errContended) {
		return errContended // no longer blameless, so the batch is halved
	}
	if errors.Is(err, errEndedByHandler) { // smaller batches would find their messages in the inbox
		for _, i := range fresh {
			c.batch.Fail(i, err)
		}
		return err
	}
	if c.mayBeOutage && ctx.Err() == nil && !c.store.answers(ctx) {
		return &client.Blameless{Reason: c.reason(err)}
	}
	if !c.blame() {
		return c.reason(err)
	}
	return err
}

func (c *batchCall) callHandler(ctx context.Context, tx *sql.Tx, p *jms.Producer, fresh []int) error {
	// They can share a producer, since any failure drops all the sends.
	deliveries := make([]*mdb.Delivery, len(fresh))
	for i, at := range fresh {
		deliveries[i] = &mdb.Delivery{Message: c.batch.Deliveries[at].Message, Producer: p}
	}
	inner := &mdb.Batch{Deliveries: slices.Clone(deliveries)}
	err := c.handler(ctx, tx, inner)
	failures, misuse := mdbHook.Failures(inner, deliveries)
	if err == nil {
		err = misuse
	}
	c.failures = make([]error, len(c.entries))
	for i, failure := range failures {
		c.failures[fresh[i]] = failure
		if err == nil && failure != nil {
			err = errOthersFailed
		}
	}
	return err
}

// blame passes on the failures that are their messages' own, and reports whether there was one.
func (c *batchCall) blame() bool {
	var own []int
	for i, failure := range c.failures {
		if failure != nil && c.isOwn(failure) {
			own = append(own, i)
		}
	}
	if c.aborted && len(own) > 1 { // one statement has failed, and several messages share its error
		return false
	}
	for _, i := range own {
		c.batch.Fail(i, c.failures[i])
	}
	return len(own) > 0
}

// isOwn reports whether a failure cannot be due to the batch's other messages.
func (c *batchCall) isOwn(failure error) bool {
	var withState interface{ SQLState() string }
	switch {
	case len(c.entries) == 1:
		return true
	case c.mayBeOutage || errors.Is(failure, fault.LimitExceeded):
		return false
	case errors.As(failure, &withState):
		state := withState.SQLState()
		return state != inFailedTransaction && !strings.HasPrefix(state, transactionRollback)
	}
	return !c.aborted
}

// reason is the error of a call that blames no message. It is only text if it was meant for one of them.
func (c *batchCall) reason(err error) error {
	at := slices.IndexFunc(c.failures, func(failure error) bool { return failure != nil })
	if at < 0 || !errors.Is(err, errOthersFailed) {
		return err
	}
	return errors.New(c.failures[at].Error())
}

func (s *Store) answers(ctx context.Context) bool {
	ctx, cancel := context.WithTimeout(ctx, pingTimeout)
	defer cancel()
	return s.db.PingContext(ctx) == nil
}
