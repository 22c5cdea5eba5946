package core

import (
	"fmt"
	"reflect"
	"time"

	"github.com/postbag/postbag/adapter/internal/access"
	"github.com/postbag/postbag/adapter/internal/keys"
	"github.com/postbag/postbag/adapter/internal/ordered"
	"github.com/postbag/postbag/adapter/internal/queue"
	"github.com/postbag/postbag/adapter/internal/routing"
	"github.com/postbag/postbag/adapter/internal/store"
	"github.com/postbag/postbag/internal/wire"
)

// Options are the settings of the rules.
type Options struct {
	Routing routing.Options
	// CreateDMQ creates the dead message queue at start-up.
	CreateDMQ bool
	// AutoDelete deletes a message whose transfer has failed, when no DMQ is named.
	AutoDelete bool
	// MaxMemory is the budget, in bytes, of the messages that skip the store.
	MaxMemory int64
	// MemoryLimit is what the whole process may use, or 0 if that is not known.
	MemoryLimit int64
	// IdempotencyWindow is how long a key is remembered. MaxKeys, unless it is 0, replaces keys.Max.
	IdempotencyWindow time.Duration
	MaxKeys           int
	// Queues are declared in the configuration.
	Queues []wire.CreateQueue
	Users  Users
	// Persistent is false for the non-persistent adapter, which has no store.
	Persistent bool
	// FollowsOutage says that the last instance ended because its store was unavailable, and not by a crash.
	FollowsOutage bool
}

// Users is the accounts of a broker.
type Users interface {
	// Required reports whether there are any.
	Required() bool
	// Rights returns nil for a name that nobody has.
	Rights(user string) *access.Rights
}

// Core is the state of one instance of a broker, from its recovery until it stops.
// Only one step may run at a time.
type Core struct {
	Catalog *Catalog
	Sending *Sending

	options Options
	env     Env
	// instance tells clients that the broker has restarted.
	instance string
	step     Step
	closing  bool
	// postponed holds the queues that a step had no time for. resuming says that a later one is on its way.
	postponed ordered.List[*Queue]
	resuming  bool
	// indexed counts the messages of all queues.
	indexed int64
	// lastSince is that of the last Standing.
	lastSince int64
	// ahead is how far a test has moved the wall clock.
	ahead time.Duration

	commands map[reflect.Type]*commandEntry
	clients  *clients
	results  results
	// cancelled holds the messages that open transactions cancel.
	cancelled     map[*queue.Item]*cancel
	subscriptions *subscriptions
	temporaries   *temporaries
	wildcards     *wildcards
	advisories    *advisories
	scheduler     *scheduler
	branches      *branches
	emptyGroups   queue.EmptyGroups
	keys          keys.Set
	bodies        bodyCache
	deadLetters   *deadLetters
	roomWaits     *roomWaits
	parking       *parking
	details       queue.Details
	denialLog     logLimiter

	// store and failures are nil for the non-persistent adapter.
	store     store.Admitter
	failures  FailureCounter
	transfers Transfers
	network   Network
}

// New returns an empty core. Call Extend, give NewRecovery to the store, and then call Recovery.Finish.
func New(o Options, env Env) *Core {
	c := &Core{
		options:   o,
		env:       env,
		instance:  fmt.Sprintf("%016x%016x", env.Rand(), env.Rand()),
		commands:  map[reflect.Type]*commandEntry{},
		bodies:    bodyCache{sharers: map[*[]byte]int{}},
		results:   results{},
		cancelled: map[*queue.Item]*cancel{},
		denialLog: logLimiter{first: 100},
	}
	c.step = Step{core: c, Time: env.Now()}
	c.Catalog = newCatalog(c)
	c.Sending = newSending(c)
	c.clients = newClients(c)
	c.subscriptions = newSubscriptions(c)
	c.temporaries = newTemporaries(c)
	c.wildcards = &wildcards{core: c}
	c.advisories = newAdvisories(c)
	c.scheduler = newScheduler(c)
	c.branches = newBranches(c)
	c.deadLetters = newDeadLetters(c)
	c.roomWaits = newRoomWaits(c)
	c.parking = newParking(c)
	c.registerClientCommands()
	c.registerAdminCommands()
	c.registerSubscriptionCommands()
	c.registerOperatorCommands()
	c.registerBranchCommands()
	return c
}

// Extend connects the parts that involve other brokers.
func (c *Core) Extend(t Transfers, n Network) { c.transfers, c.network = t, n }

// Rand returns a random number.
func (c *Core) Rand() uint64 { return c.env.Rand() }

func (c *Core) newMessageID() string { return fmt.Sprintf("ID:%016x%016x", c.env.Rand(), c.env.Rand()) }

// Closing reports whether the broker is shutting down, and so starts no delivery.
func (c *Core) Closing() bool { return c.closing }

// Maintain does what depends on the time alone. Call it every MaintainEvery.
func (c *Core) Maintain(s *Step) {
	c.roomWaits.sweep(s)
	c.parking.checkStalled(s)
	c.clients.forgetAbsent(s)
	c.branches.forgetLost(s)
	c.forgetKeys(s)
}

// BeginShutdown takes back what consumers have prefetched, so that it returns
// uncounted. It calls done when they have answered, or have taken too long.
func (c *Core) BeginShutdown(s *Step, done func()) {
	c.closing = true
	c.recallAll(s, func(*Step) { done() })
}

func (c *Core) recallAll(s *Step, done func(*Step)) {
	remaining := 1
	countDown := func(s *Step) {
		remaining--
		if remaining == 0 {
			done(s)
		}
	}
	for _, q := range c.Catalog.All() {
		if len(q.consumers.open) > 0 {
			remaining++
			q.consumers.afterRecall(s, countDown)
		}
	}
	countDown(s)
}

// FinishShutdown disconnects every client.
func (c *Core) FinishShutdown(s *Step, cause error) {
	for _, connection := range ordered.Values(c.clients.byID) {
		if connection.conn != nil {
			connection.conn.drop(s, cause, false)
		}
	}
	c.parking.reportLoss(s, c.parking.count, "the broker is shutting down")
}

// StopTimers follows the last step.
func (c *Core) StopTimers() {
	c.parking.timer.Stop()
	for _, q := range c.Catalog.byID {
		q.timer.Stop()
	}
}
