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

// request is one message to the engine: a new token, a Nak, or the Ack that
// deletes a token.
type request struct {
	subject string
	data    []byte
	// limit names the consumer that a new token needs.
	limit int
	// token awaits the engine's answer. An Ack has none.
	token *token
}

var nak, ack = []byte("-NAK"), []byte("+ACK")

func (c *Counter) run(ctx context.Context) {
	defer close(c.done)
	var tick <-chan time.Time
	if c.replicas > 0 {
		tick = time.Tick(10 * time.Second)
	}
	for {
		select {
		case <-ctx.Done():
			return
		case <-tick:
			c.abandonOverdue()
		case <-c.wake:
		}
		requests, atLimit := c.plan()
		if len(atLimit) > 0 {
			c.exhausted(atLimit)
		}
		var err error
		for _, r := range requests {
			// After one failure the rest would each wait out their timeout too.
			if err == nil || r.token == nil {
				err = cmp.Or(err, c.send(ctx, r))
			}
			if err != nil && r.token != nil {
				c.abandon(r.token)
			}
		}
		if err != nil && ctx.Err() == nil {
			c.failureLog.Do(func() {
				c.logger.Warn("a failure was not counted by the engine; the sweep will stand in", "error", err)
			})
		}
	}
}

func (c *Counter) plan() (requests []request, atLimit []store.Key) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for len(c.work) > 0 && c.unanswered < window {
		t := c.work[0]
		c.work[0] = nil
		c.work = c.work[1:]
		t.queued = false
		switch {
		case t.forgotten:
			delete(c.byID, t.id)
			delete(c.bySeq, t.seq)
			if t.reply != "" {
				requests = append(requests, request{subject: t.reply, data: ack})
			}
			continue
		case t.id == 0:
			c.lastID++
			t.id = c.lastID
			c.byID[t.id] = t
			requests = append(requests, request{tokenSubject + strconv.Itoa(t.limit), strconv.AppendUint(nil, t.id, 10), t.limit, t})
		case t.naks < t.failures:
			// One at a time: the engine merges a Nak with one that it has not yet acted on.
			t.naks++
			requests = append(requests, request{subject: t.reply, data: nak, token: t})
		default:
			continue
		}
		t.unanswered = true
		c.unanswered++
	}
	atLimit = c.atLimit
	c.atLimit = nil
	return requests, atLimit
}

func (c *Counter) send(ctx context.Context, r request) error {
	if r.limit != 0 && !c.consumers[r.limit] {
		if err := c.createConsumer(ctx, r.limit); err != nil {
			return err
		}
		c.consumers[r.limit] = true
	}
	return c.conn.Publish(r.subject, r.data)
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
