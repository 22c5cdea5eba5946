package deadletter

import (
	"cmp"
	"context"
	"errors"
	"strconv"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/postbag/postbag/adapter/internal/store"
)

// step is one message to the engine: a new token, a Nak, or the Ack that
// deletes a token.
type step struct {
	subject string
	data    []byte
	// limit names the consumer that a new token needs.
	limit int
	// asker awaits the engine's answer. An Ack has none.
	asker *token
}

var nak, ack = []byte("-NAK"), []byte("+ACK")

func (c *Counter) run(ctx context.Context) {
	defer close(c.done)
	var look <-chan time.Time
	if c.replicas > 0 {
		look = time.Tick(10 * time.Second)
	}
	for {
		select {
		case <-ctx.Done():
			return
		case <-look:
			c.abandonOverdue()
		case <-c.wake:
		}
		steps, spent := c.plan()
		if len(spent) > 0 {
			c.exhausted(spent)
		}
		var err error
		for _, s := range steps {
			// After one failure the rest would each wait out their timeout too.
			if err == nil || s.asker == nil {
				err = cmp.Or(err, c.take(ctx, s))
			}
			if err != nil && s.asker != nil {
				c.abandon(s.asker)
			}
		}
		if err != nil && ctx.Err() == nil {
			c.failureLog.Do(func() {
				c.logger.Warn("a failure was not counted by the engine; the sweep will stand in", "error", err)
			})
		}
	}
}

func (c *Counter) plan() (steps []step, spent []store.Key) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for len(c.work) > 0 && c.asked < window {
		t := c.work[0]
		c.work[0] = nil
		c.work = c.work[1:]
		t.queued = false
		switch {
		case t.forgotten:
			delete(c.byID, t.id)
			delete(c.bySeq, t.seq)
			if t.reply != "" {
				steps = append(steps, step{subject: t.reply, data: ack})
			}
			continue
		case t.id == 0:
			c.lastID++
			t.id = c.lastID
			c.byID[t.id] = t
			steps = append(steps, step{tokenSubject + strconv.Itoa(t.limit), strconv.AppendUint(nil, t.id, 10), t.limit, t})
		case t.naks < t.failures:
			// One at a time: the engine merges a Nak with one that it has not yet acted on.
			t.naks++
			steps = append(steps, step{subject: t.reply, data: nak, asker: t})
		default:
			continue
		}
		t.asking = true
		c.asked++
	}
	spent = c.spent
	c.spent = nil
	return steps, spent
}

func (c *Counter) take(ctx context.Context, s step) error {
	if s.limit != 0 && !c.consumers[s.limit] {
		if err := c.createConsumer(ctx, s.limit); err != nil {
			return err
		}
		c.consumers[s.limit] = true
	}
	return c.conn.Publish(s.subject, s.data)
}

// createConsumer makes a push consumer, which is always waiting: the advisory
// fires only when there is somebody to deliver to.
func (c *Counter) createConsumer(ctx context.Context, limit int) error {
	// On a cluster, the last master's tokens are still there.
	if c.replicas > 0 && len(c.consumers) == 0 {
		if err := c.js.DeleteStream(ctx, streamName); err != nil && !errors.Is(err, jetstream.ErrStreamNotFound) {
			return err
		}
	}
	stream, err := c.js.CreateStream(ctx, jetstream.StreamConfig{
		Name:      streamName,
		Subjects:  []string{tokenSubject + "*"},
		Storage:   jetstream.MemoryStorage,
		Retention: jetstream.WorkQueuePolicy,
		Replicas:  c.replicas,
	})
	if err != nil {
		return err
	}
	name := strconv.Itoa(limit)
	_, err = stream.CreateOrUpdatePushConsumer(ctx, jetstream.ConsumerConfig{
		Durable:        "LIMIT_" + name,
		FilterSubject:  tokenSubject + name,
		DeliverSubject: deliverPrefix + name,
		AckPolicy:      jetstream.AckExplicitPolicy,
		AckWait:        ackWait,
		MaxDeliver:     limit,
		MaxAckPending:  -1,
	})
	if err != nil {
		return err
	}
	// The engine pushes only to a subscriber of the very subject, not of a wildcard.
	_, err = c.conn.Subscribe(deliverPrefix+name, c.onDelivery)
	return err
}
