package relocate

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/postbag/postbag/internal/message"
	"github.com/postbag/postbag/internal/openwire"
	"github.com/postbag/postbag/internal/wire"
)

const (
	batchSize  = 1000
	batchBytes = 8 << 20
	batchTime  = time.Second
	prefetch   = 2 * batchSize
	// ActiveMQ does not say when a queue has ended. A pause suggests it, and a browser tells.
	firstPause, lastPause = 200 * time.Millisecond, 4 * time.Second
)

// queueMove is the move of one queue.
type queueMove struct {
	*mover
	*Tally
	consumer openwire.ConsumerInfo
	// refused holds the messages that Postbag cannot take, and refusals is at least their number.
	refused  map[string]bool
	refusals int

	begun  time.Time
	commit wire.Commit
	bytes  int
	stored []string
	taken  []openwire.MessageID
}

func (q *queueMove) run(ctx context.Context) (err error) {
	for pause := firstPause; ; {
		var movable int
		q.Left, movable, err = q.look(1)
		if err != nil || movable == 0 {
			q.emptied = err == nil
			return err
		}
		if pause > lastPause {
			return errors.New("ActiveMQ does not hand them over: another consumer has them, or the queue is paused")
		}
		before := q.Taken
		if err := q.drain(ctx, pause); err != nil {
			return err
		}
		if q.Taken == before {
			pause *= 2
		}
	}
}

func (q *queueMove) info(prefetch int32) openwire.ConsumerInfo {
	return openwire.ConsumerInfo{Consumer: q.conn.newConsumer(), Destination: openwire.Destination{Kind: openwire.Queue, Name: q.Queue}, Prefetch: prefetch}
}

// look browses until it has seen enough that could move. ActiveMQ reads all that is browsed into its memory.
func (q *queueMove) look(enough int) (seen, movable int, err error) {
	browser := q.info(int32(enough + q.refusals))
	ended := false
	browser.Browser = true
	err = q.conn.consume(browser, func(m *openwire.Message) error {
		ended = m == nil
		if !ended {
			seen++
			if !q.refused[nameOf(m.MessageID)] {
				movable++
			}
		}
		return nil
	}, func() (err error) {
		for !ended && movable < enough && err == nil {
			err = q.conn.next(nil)
		}
		return err
	})
	return seen, movable, err
}

func (q *queueMove) drain(ctx context.Context, pause time.Duration) error {
	q.consumer = q.info(prefetch)
	return q.conn.consume(q.consumer, func(m *openwire.Message) error { return q.take(ctx, m) }, func() (err error) {
		for quiet := time.NewTimer(pause); err == nil; quiet.Reset(pause) {
			err = q.conn.next(quiet.C)
			if errors.Is(err, errQuiet) && len(q.taken)+len(q.conn.awaited) > 0 {
				err = q.flush(ctx)
			}
		}
		if errors.Is(err, errQuiet) {
			return nil
		}
		return err
	})
}

func (q *queueMove) take(ctx context.Context, m *openwire.Message) error {
	if m == nil {
		return nil
	}
	if name := nameOf(m.MessageID); !q.journal.has(q.Queue, m, q.Dead) {
		e, err := q.convert(m, time.Now())
		if err != nil {
			q.refuse(m, err)
			return nil
		}
		data := e.Encode()
		if q.Dead {
			q.commit.Dead = append(q.commit.Dead, data)
		} else {
			q.commit.Sends = append(q.commit.Sends, data)
		}
		q.stored = append(q.stored, name)
		q.bytes += len(data)
	}
	if len(q.taken) == 0 {
		q.begun = time.Now()
	}
	q.taken = append(q.taken, m.MessageID)
	if len(q.taken) < batchSize && q.bytes < batchBytes && time.Since(q.begun) < batchTime {
		return nil
	}
	return q.flush(ctx)
}

func (q *queueMove) refuse(m *openwire.Message, why error) {
	q.refusals++
	if name := nameOf(m.MessageID); !q.refused[name] {
		q.refused[name] = true
		what := "message " + m.MessageID.String()
		if m == oversized {
			what = "a message"
		}
		q.Warn(fmt.Sprintf("%s stays in ActiveMQ's queue %q: %v", what, q.Queue, why))
	}
}

// convert makes every message persistent, since ActiveMQ is about to forget it.
func (q *queueMove) convert(m *openwire.Message, now time.Time) (*message.Envelope, error) {
	if m == oversized {
		return nil, errOversized
	}
	m.Persistent = true
	m.Destination = q.consumer.Destination
	if q.Dead {
		m.Destination = cmp.Or(m.Origin, m.Destination)
	}
	e, err := m.Envelope(now)
	if err != nil {
		return nil, err
	}
	e.TakeProperty(message.IdempotencyKeyProperty) // ActiveMQ has confirmed the message, so it is stored whatever its key
	if !q.Dead {
		if sentTo := m.Origin.Address(); sentTo != e.Destination && message.CheckName(sentTo.Name) == nil {
			e.SentTo = sentTo
		}
		return e, nil
	}
	words, _ := e.Property(openwire.FailureProperty).(string)
	why := openwire.ReadVerdict(words)
	e.Death = &message.Death{
		Cause: why.Cause, Deliveries: uint32(why.Deliveries), Time: now.UnixNano(),
		Detail: message.CutDetail(fmt.Sprintf("imported from %s: %s", q.Queue, cmp.Or(why.Detail, "no cause is recorded"))),
	}
	if expiration, _ := e.Property("originalExpiration").(int64); expiration > m.Timestamp {
		e.TTL = time.UnixMilli(expiration).Sub(time.UnixMilli(m.Timestamp))
		e.Death.Expiration = e.Expiration()
	}
	return e, e.CheckDead()
}

// flush stores a batch, and only then acknowledges it.
func (q *queueMove) flush(ctx context.Context) (err error) {
	commit := q.commit
	commit.Literal = true // ActiveMQ has made its copies already
	bytes := q.bytes
	stored := q.stored
	taken := q.taken
	q.commit = wire.Commit{}
	q.bytes = 0
	q.stored = nil
	q.taken = nil
	if len(taken) == 0 {
		return nil
	}
	var noteID string
	if len(stored) > 0 {
		noteID, err = q.journal.store(ctx, &commit, bytes, note{From: q.From.Address, Queue: q.Queue, Messages: stored})
		if err != nil {
			return fmt.Errorf("a batch of %d was not confirmed: %w", len(stored), err)
		}
	}
	q.Stored += len(stored)
	q.Earlier += len(taken) - len(stored)
	q.conn.acknowledge(q.consumer, taken, func(err error) error {
		if err != nil { // this run does not know the note, and would store its messages again
			q.conn.stop(err)
			return err
		}
		q.Taken += len(taken)
		q.Progress(q.Queue, len(taken))
		if noteID == "" {
			return nil
		}
		return q.journal.remove(ctx, noteID)
	})
	return nil
}
