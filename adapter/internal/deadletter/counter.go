// Package deadletter has JetStream count each message's failed deliveries.
//
// The journal holds the true count, and a message that it has at its limit gets a
// token in a memory stream, read by a consumer whose MaxDeliver is that limit. Each
// failure is one Nak of the token, and the consumer's MaxDeliver advisory says that
// the limit is reached. Advisories can be lost, so the broker sweeps behind them.
package deadletter

import (
	"context"
	"encoding/json"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"strconv"
	"sync"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"golang.org/x/time/rate"

	"github.com/postbag/postbag/adapter/internal/store"
)

const (
	streamName    = "POSTBAG_FAILURES"
	tokenSubject  = streamName + "."
	deliverPrefix = "postbag.failures."
	advisories    = "$JS.EVENT.ADVISORY.CONSUMER.MAX_DELIVERIES." + streamName + ".*"
	// A token waits for its message's next failure, however long that takes.
	ackWait = 365 * 24 * time.Hour
	// window bounds the tokens that await an answer from the engine.
	window = 1024
)

// Counter counts failures. Its methods never block.
type Counter struct {
	conn *nats.Conn
	js   jetstream.JetStream
	// replicas is 0 on a server that starts with the counter.
	replicas   int
	exhausted  func([]store.Key)
	logger     *slog.Logger
	failureLog rate.Sometimes
	wake       chan struct{}
	stop       context.CancelFunc
	done       chan struct{}
	// consumers holds the limits that have one. Only run uses it.
	consumers map[int]bool

	mu     sync.Mutex
	byKey  map[store.Key]*token
	byID   map[uint64]*token
	bySeq  map[uint64]*token
	lastID uint64
	// work holds the tokens that have a request to send, and unanswered counts those
	// that await an answer to their last.
	work       []*token
	unanswered int
	atLimit    []store.Key
}

type token struct {
	key                   store.Key
	id, seq               uint64
	limit, failures, naks int
	// reply is where the token's latest delivery is answered.
	reply                         string
	queued, unanswered, forgotten bool
	// overdue says that its request was unanswered at the last check too.
	overdue bool
}

// Start returns a Counter that owns conn. It calls exhausted, on a goroutine
// of its own, with the messages whose advisory has come.
func Start(conn *nats.Conn, replicas int, exhausted func([]store.Key), logger *slog.Logger) (*Counter, error) {
	c := &Counter{
		conn: conn, replicas: replicas, lastID: rand.Uint64() >> 1, exhausted: exhausted, logger: logger,
		failureLog: rate.Sometimes{Interval: time.Minute},
		wake:       make(chan struct{}, 1), done: make(chan struct{}), consumers: map[int]bool{},
		byKey: map[store.Key]*token{}, byID: map[uint64]*token{}, bySeq: map[uint64]*token{},
	}
	var err error
	c.js, err = jetstream.New(conn)
	if err == nil {
		_, err = conn.Subscribe(advisories, c.onAdvisory)
	}
	if err != nil {
		conn.Close()
		return nil, fmt.Errorf("watch for MaxDeliver advisories: %w", err)
	}
	var ctx context.Context
	ctx, c.stop = context.WithCancel(context.Background())
	go c.run(ctx)
	return c, nil
}

// Close stops the counter.
func (c *Counter) Close() {
	c.stop()
	c.conn.Close()
	<-c.done
}

// Record says how often a message has failed in all. A change of limit replaces
// its token.
func (c *Counter) Record(key store.Key, failures, limit int) {
	c.mu.Lock()
	defer c.mu.Unlock()
	t := c.byKey[key]
	if t != nil && t.limit != limit {
		c.forget(t)
		t = nil
	}
	if t == nil {
		t = &token{key: key, limit: limit}
		c.byKey[key] = t
	}
	t.failures = min(failures, t.limit)
	c.schedule(t)
}

// Forget deletes a message's token.
func (c *Counter) Forget(key store.Key) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if t := c.byKey[key]; t != nil {
		c.forget(t)
	}
}

func (c *Counter) forget(t *token) {
	delete(c.byKey, t.key)
	t.forgotten = true
	if t.naks == t.limit {
		c.answered(t) // only the advisory was to come, and it may never
	}
	c.schedule(t)
}

// abandon gives up a token whose request was not sent, and so will get no answer.
// The message's next failure makes another.
func (c *Counter) abandon(t *token) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.answered(t)
	if t.forgotten {
		c.schedule(t)
	} else {
		c.forget(t)
	}
}

// abandonOverdue frees the window of the requests that a cluster has dropped.
func (c *Counter) abandonOverdue() {
	var lost []*token
	c.mu.Lock()
	for _, t := range c.byID {
		if t.overdue {
			lost = append(lost, t)
		}
		t.overdue = t.unanswered
	}
	c.mu.Unlock()
	for _, t := range lost {
		c.abandon(t)
	}
}

func (c *Counter) schedule(t *token) {
	if !t.queued && !t.unanswered {
		t.queued = true
		c.work = append(c.work, t)
	}
	select {
	case c.wake <- struct{}{}:
	default:
	}
}

func (c *Counter) answered(t *token) {
	if t.unanswered {
		t.unanswered = false
		t.overdue = false
		c.unanswered--
	}
}

func (c *Counter) onDelivery(m *nats.Msg) {
	id, _ := strconv.ParseUint(string(m.Data), 10, 64)
	metadata, err := m.Metadata()
	c.mu.Lock()
	defer c.mu.Unlock()
	if t := c.byID[id]; t != nil && err == nil {
		t.reply = m.Reply
		t.seq = metadata.Sequence.Stream
		c.bySeq[t.seq] = t
		c.answered(t)
		c.schedule(t)
	}
}

func (c *Counter) onAdvisory(m *nats.Msg) {
	var advisory struct {
		Seq uint64 `json:"stream_seq"`
	}
	if json.Unmarshal(m.Data, &advisory) != nil {
		return
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if t := c.bySeq[advisory.Seq]; t != nil && !t.forgotten {
		c.atLimit = append(c.atLimit, t.key)
		c.forget(t)
	}
}
