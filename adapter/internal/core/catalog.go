package core

import (
	"cmp"
	"iter"
	"log/slog"

	"github.com/tidwall/btree"

	"github.com/postbag/postbag/adapter/internal/ordered"
	"github.com/postbag/postbag/adapter/internal/queue"
	"github.com/postbag/postbag/adapter/internal/routing"
	"github.com/postbag/postbag/adapter/internal/store"
	"github.com/postbag/postbag/internal/fault"
	"github.com/postbag/postbag/internal/message"
	"github.com/postbag/postbag/internal/wire"
)

// maxQueues keeps a client that invents names from exhausting the broker.
const maxQueues = 100_000

// Catalog is the queues of every kind.
type Catalog struct {
	core *Core
	byID map[uint64]*Queue
	// listed is in order of name, and then of ID.
	listed *btree.BTreeG[*Queue]
	routes *routing.Table[*Queue]
	// declared holds the settings of the configuration's queues, by name.
	declared map[string]wire.QueueSettings
	// lastStored and lastTransient are the last IDs of the queues that are stored,
	// and of those that are not. The second starts far above the first.
	lastStored, lastTransient uint64
}

func newCatalog(c *Core) *Catalog {
	return &Catalog{
		core:          c,
		byID:          map[uint64]*Queue{},
		listed:        btree.NewBTreeGOptions(isListedBefore, btree.Options{NoLocks: true}),
		routes:        routing.NewTable[*Queue](c.options.Routing),
		declared:      settingsByName(c.options.Queues),
		lastTransient: 1<<63 | uint64(c.step.Wall),
	}
}

func settingsByName(queues []wire.CreateQueue) map[string]wire.QueueSettings {
	byName := make(map[string]wire.QueueSettings, len(queues))
	for _, q := range queues {
		byName[q.Name] = q.Settings
	}
	return byName
}

func isListedBefore(x, y *Queue) bool {
	return cmp.Or(cmp.Compare(x.listedName, y.listedName), cmp.Compare(x.ID, y.ID)) < 0
}

// All returns every queue, in order of ID.
func (c *Catalog) All() []*Queue { return ordered.Values(c.byID) }

// Named returns a queue, or nil.
func (c *Catalog) Named(name string) *Queue { return c.routes.Queue(name) }

// Matching yields the queues whose names fit a pattern.
func (c *Catalog) Matching(pattern string) iter.Seq[*Queue] { return c.routes.QueuesMatching(pattern) }

// IsDMQ reports whether a name is the dead message queue's, which need not exist.
func (c *Catalog) IsDMQ(name string) bool { return c.routes.IsDMQ(name) }

// Existing returns a queue that is there already.
func (c *Catalog) Existing(name string) (*Queue, error) {
	if q := c.Named(name); q != nil {
		return q, nil
	}
	if err := message.CheckName(name); err != nil {
		return nil, err
	}
	return nil, fault.New(fault.InvalidDestination, "the queue does not exist")
}

func (c *Catalog) checkAutoCreate(name string) error {
	return cmp.Or(c.routes.CheckAutoCreate(name), c.CheckRoom(1))
}

// CheckRoom reports why so many more queues cannot be created.
func (c *Catalog) CheckRoom(count int) error {
	if count > 0 && len(c.byID)+count > maxQueues {
		return fault.New(fault.LimitExceeded, "the broker has its maximum of %d queues and subscriptions", maxQueues)
	}
	return nil
}

// Create adds a queue, for which the caller has checked that there is room.
func (c *Catalog) Create(s *Step, def Definition) *Queue {
	last := &c.lastStored
	if def.isTransient() {
		last = &c.lastTransient
	}
	*last++
	q := c.open(s, *last, def)
	q.Redefine(s)
	c.core.advisories.queueChanged(q)
	return q
}

func (c *Catalog) open(s *Step, id uint64, def Definition) *Queue {
	q := &Queue{
		ID:         id,
		Def:        def,
		Messages:   queue.New(),
		core:       c.core,
		listedName: def.listedName(),
		transient:  def.isTransient(),
		holders:    map[*queue.Item]Holder{},
		timerAt:    Never,
	}
	q.consumers.queue = q
	q.postponed.Value, q.dead.turn.Value = q, q
	if !q.transient {
		q.storeID = id
	}
	q.applyPolicy()
	q.Messages.Pause = q.pause
	q.Messages.KeyOf = q.keyOf
	q.Messages.EmptyGroups = &c.core.emptyGroups
	q.timer = c.core.env.NewTimer(q.onTimer)
	c.byID[id] = q
	c.listed.Set(q)
	if def.Name != "" {
		c.routes.Add(def.destination(), q)
	}
	q.kind = c.openKind(s, q)
	q.traits = q.kind.Traits()
	q.updateVirtual()
	return q
}

func (c *Catalog) policyOf(def *Definition) routing.Policy {
	if def.isNonDurable() {
		return c.routes.NonDurablePolicy(def.destination(), def.Settings, c.core.Sending.MaxBacklog())
	}
	return c.routes.Policy(def.destination(), def.Settings, def.HoldsMarker)
}

// beginSpill gives a transient queue a place in the store.
func (c *Catalog) beginSpill(s *Step, q *Queue) {
	c.lastStored++
	q.storeID = c.lastStored
	s.Store(&store.Define{Queue: q.storeID, Definition: wire.Result(Definition{Spill: true})})
}

// openKind is the one place that tells the kinds apart by their definitions.
func (c *Catalog) openKind(s *Step, q *Queue) Kind {
	switch def := q.Def; {
	case def.Subscription != nil:
		return c.core.subscriptions.open(q)
	case def.Receiving != nil:
		return c.core.transfers.OpenReorderBuffer(s, q)
	case def.Scheduler:
		c.core.scheduler.queue = q
		return c.core.scheduler
	case def.PreparedSends:
		c.core.branches.sends = q
		return preparedSends{q}
	case def.Outbox != "":
		return c.core.network.OpenOutbox(s, q)
	case def.Settings.IsTransfer():
		return c.core.transfers.OpenSender(s, q)
	}
	q.Def.Sending = nil // the configuration may have made a transfer queue local
	if c.IsDMQ(q.Def.Name) {
		return deadMessageQueue{q}
	}
	return localQueue{q}
}

// Delete removes a queue with its messages.
func (c *Catalog) Delete(s *Step, q *Queue) {
	if !q.transient {
		s.Log(slog.LevelInfo, "deleted", "what", q.String(), "messages", q.Messages.Counts().Depth)
		q.drop(s)
	}
	q.deleted = true
	q.timer.Stop()
	delete(c.byID, q.ID)
	c.listed.Delete(q)
	if q.Def.Name != "" {
		c.routes.Remove(q.Def.destination(), q)
	}
	q.kind.Close(s)
	q.updateVirtual()
	q.consumers.detachWildcards(s)
	c.core.advisories.queueChanged(q)
	c.core.network.ConsumersChanged(s, q)
	c.core.roomWaits.releaseFor(s, q)
	q.consumers.runAfterRecall(s)
	q.continuePurges(s)
	c.core.parking.retrySoon()
	q.MarkDirty(s)
}

// declare creates the queues of the configuration that were not recovered.
func (c *Catalog) declare(s *Step) {
	for _, declared := range c.core.options.Queues {
		c.declareQueue(s, declared)
	}
	c.declareDMQ(s)
}

// declareQueue creates a queue of the configuration, or gives it the settings there.
func (c *Catalog) declareQueue(s *Step, declared wire.CreateQueue) {
	switch q := c.Named(declared.Name); {
	case q == nil:
		c.Create(s, Definition{Name: declared.Name, Settings: declared.Settings})
	case q.Def.Settings != declared.Settings || q.Def.AutoCreated:
		q.Def.AutoCreated, q.Def.ForNetwork = false, false
		q.changeSettings(s, declared.Settings)
	}
}

func (c *Catalog) declareDMQ(s *Step) {
	o := c.core.options
	dmq := o.Routing.DMQ
	_, isDeclared := c.declared[dmq]
	switch {
	case dmq == "" || isDeclared || c.Named(dmq) != nil:
	case o.CreateDMQ:
		c.Create(s, Definition{Name: dmq})
	default:
		s.Log(slog.LevelWarn, "the dead message queue does not exist: until it is created, expired messages are deleted", "queue", dmq)
	}
}
