// Package broker is the messaging rules: connections, consumers, commits and
// the dead message queue. Every front door calls the same operations.
//
// All state is behind one lock, and changes in turns. A turn changes memory at
// once, and appends its durable changes to the journal as one entry. Whatever
// it tells a client is held back until that entry is stored. So memory may run
// ahead of the disk, but nobody can tell; if the store fails, the broker is
// thrown away and another is recovered from the disk.
package broker

import (
	"context"
	"crypto/rand"
	"errors"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/time/rate"

	"github.com/postbag/postbag/adapter/internal/access"
	"github.com/postbag/postbag/adapter/internal/queue"
	"github.com/postbag/postbag/adapter/internal/store"
	"github.com/postbag/postbag/internal/message"
	"github.com/postbag/postbag/internal/wire"
)

// Options describe a broker.
type Options struct {
	// Store is nil for the non-persistent adapter.
	Store store.Opener
	// CountFailures starts the counter of a broker that has a Store. The counter calls
	// exhausted with the messages that have reached their limit, and lost if it can count no more.
	CountFailures func(exhausted func([]store.Key), lost func(error)) (FailureCounter, error)
	// DMQ names the dead message queue, or is "". CreateDMQ creates it at start-up.
	DMQ        string
	CreateDMQ  bool
	AutoCreate bool
	// MaxDeliveryNum is a limit, or wire.NoDeliveryLimit.
	MaxDeliveryNum int
	// MaxMemory is the budget of the messages that skip the disk.
	MaxMemory int64
	Queues    []wire.CreateQueue
	Peering   Peering
	Network   Networking
	// AutoDelete deletes a message whose transfer has failed, when no DMQ is named.
	AutoDelete bool
	Users      *access.Users
	Counters   *Counters
	Logger     *slog.Logger
	// Faults lets a test take away one of the two ways to the DMQ.
	Faults Faults
}

// FailureCounter counts failed deliveries. Record and Forget never block.
type FailureCounter interface {
	// Record says how often a message has failed in all.
	Record(key store.Key, failures, limit int)
	Forget(key store.Key)
	Close()
}

// Faults are switched on by tests only.
type Faults struct {
	NoSweep, DropAdvisories bool
	// clockError is how far the wall clock is set ahead.
	clockError time.Duration
}

// Broker is one run of a broker, from recovery until it stops or fails.
type Broker struct {
	Options
	run      string
	started  time.Time
	store    store.Store
	failures FailureCounter
	// maxMessage is the largest Size that the store can hold, or 0 without one.
	maxMessage int
	// ctx ends, with the cause, when the broker fails or closes.
	ctx     context.Context
	stop    context.CancelCauseFunc
	workers sync.WaitGroup
	// readers bounds the reads of the store that are under way.
	readers   chan struct{}
	unflushed []Peer
	flushes   atomic.Uint64

	mu sync.Mutex
	turn
	closing       bool
	queues        map[uint64]*destination
	named         map[string]*destination
	subscriptions map[subscriptionKey]*destination
	topics        map[string][]*destination
	temporaries   map[message.Destination]*client
	sites         map[string]*site
	net           net
	// recordedName is the name that the store has for this broker, or "".
	recordedName string
	// lastQueue and lastVolatile are the last IDs of the queues that are stored,
	// and of those that are not. The second starts far above the first.
	lastQueue, lastVolatile uint64
	clients                 map[string]*client
	clientIDs               map[string]*Conn
	// durables holds the durable subscriptions of each client ID.
	durables map[string]map[*destination]bool
	// callersDue is when those who had temporary destinations before a restart should be back.
	callersDue int64
	waits      roomWaits
	backups    int
	cache      bodyCache
	// memory holds the non-persistent messages of what is stored, and fleeting all
	// those of what is not. Each has MaxMemory, so neither can starve the other.
	memory, fleeting memoryUse
	// exhausted holds the messages at their limit whose advisory is awaited.
	exhausted map[store.Key]int64
	// failureLog keeps a backlog that fails whole from filling the log. The DMQ has each message.
	failureLog rate.Sometimes
	// denialLog does the same for a client that keeps asking for what it may not have.
	denialLog rate.Sometimes
}

var errClosed = errors.New("the broker has shut down")

// Start recovers a broker from its store.
func Start(ctx context.Context, o Options) (*Broker, error) {
	const parallelReads = 4
	b := &Broker{
		Options: o, run: rand.Text(), started: time.Now(), readers: make(chan struct{}, parallelReads),
		queues: map[uint64]*destination{}, named: map[string]*destination{},
		clients: map[string]*client{}, exhausted: map[store.Key]int64{},
		subscriptions: map[subscriptionKey]*destination{}, topics: map[string][]*destination{},
		temporaries: map[message.Destination]*client{}, clientIDs: map[string]*Conn{}, sites: map[string]*site{},
		memory: memoryUse{sharers: map[*[]byte]int{}}, fleeting: memoryUse{sharers: map[*[]byte]int{}},
	}
	b.net = net{bridges: map[string]*bridge{}, outboxes: map[string]*destination{}, demands: map[string]*demand{}, reviews: map[*demand]bool{}}
	b.durables = map[string]map[*destination]bool{}
	b.waits = roomWaits{lists: map[waitKey]*waitList{}, byItem: map[*queue.Item]*waiter{}}
	b.failureLog.First, b.failureLog.Interval = 10, time.Second
	b.denialLog.First, b.denialLog.Interval = 100, time.Second
	b.ctx, b.stop = context.WithCancelCause(context.Background())
	recovered := newLoader(b)
	b.readClocks()
	b.lastVolatile = 1<<63 | uint64(b.now)
	if o.Store != nil {
		if err := b.openStore(ctx, recovered); err != nil {
			return nil, err
		}
	}
	b.do(func() {
		for peer := range o.Peering.Listed {
			b.site(peer)
		}
		recovered.resumeNetwork()
		b.declare()
		recovered.resume()
		b.awaitCallers()
	})
	b.workers.Go(b.keepHouse)
	return b, nil
}

func (b *Broker) openStore(ctx context.Context, recovered *loader) (err error) {
	if b.store, err = b.Store(ctx, recovered, b.flush); err != nil {
		return err
	}
	if b.maxMessage = b.store.MaxMessage(); recovered.conflict != nil {
		return errors.Join(recovered.conflict, b.store.Close())
	}
	b.failures, err = b.CountFailures(b.onAdvisories, b.stop)
	if err != nil {
		return errors.Join(err, b.store.Close())
	}
	return nil
}

func (b *Broker) keepHouse() {
	var storeFailed <-chan struct{}
	if b.store != nil {
		storeFailed = b.store.Failed()
	}
	sweep, forget := time.NewTicker(sweepEvery), time.NewTicker(time.Minute)
	defer sweep.Stop()
	defer forget.Stop()
	for {
		select {
		case <-b.ctx.Done():
			return
		case <-storeFailed:
			b.stop(b.store.Err())
		case <-sweep.C:
			b.do(b.sweep)
			b.do(b.sweepNetwork)
			b.do(b.sweepWaits)
		case <-forget.C:
			b.do(b.forgetAbsentClients)
		}
	}
}

// Failed is closed when the broker can no longer serve. Close says why.
func (b *Broker) Failed() <-chan struct{} { return b.ctx.Done() }

// Name returns the name that the broker has among its peers.
func (b *Broker) Name() string { return b.Peering.Self }

// Abort fails the broker at once: it confirms and delivers nothing more.
func (b *Broker) Abort(cause error) {
	if b.stop(cause); b.store != nil {
		b.store.Abort(cause)
	}
}

// Close takes back what consumers have prefetched, so that it returns
// uncounted, stores what is outstanding, and stops. It returns the failure, if
// there was one.
func (b *Broker) Close() error {
	var recalled chan struct{}
	b.do(func() {
		b.closing = true
		recalled = make(chan struct{}, len(b.queues))
		for _, q := range b.queues {
			b.afterRecall(q, func() { recalled <- struct{}{} })
		}
	})
	for range cap(recalled) {
		select {
		case <-recalled:
		case <-b.ctx.Done():
		}
	}
	b.do(func() {
		for _, c := range b.clients {
			if c.conn != nil {
				c.conn.drop(errClosed, false)
			}
		}
	})
	b.mu.Lock()
	b.stop(errClosed)
	for _, q := range b.queues {
		q.timer.Stop()
	}
	b.mu.Unlock()
	var err error
	if b.store != nil {
		b.failures.Close()
		err = b.store.Close()
	}
	b.workers.Wait()
	if cause := context.Cause(b.ctx); !errors.Is(cause, errClosed) {
		return cause
	}
	return err
}
