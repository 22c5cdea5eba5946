package core

import (
	"cmp"
	"encoding/json"
	"fmt"
	"strings"

	"github.com/postbag/postbag/adapter/internal/keys"
	"github.com/postbag/postbag/adapter/internal/ordered"
	"github.com/postbag/postbag/adapter/internal/queue"
	"github.com/postbag/postbag/adapter/internal/ranges"
	"github.com/postbag/postbag/adapter/internal/store"
	"github.com/postbag/postbag/internal/fault"
)

// Recovery rebuilds a Core from its store, whose Loader it is. What it logs and stores is part of the first step.
type Recovery struct {
	core *Core
	// valueLoaders are for the stored values that belong to no queue.
	valueLoaders []valueLoader
	// redeclared holds the earlier definitions of the queues that the configuration changes.
	redeclared map[uint64]Definition
	// conflict is why the configuration cannot apply to this store.
	conflict error
	// withHistory holds the messages that were in flight, or had failed.
	withHistory []recoveredItem
	// spills are the IDs under which transient queues had spilled.
	spills []uint64
	// loading is the queue whose messages come now, or nil for a spill.
	loading *Queue
	// spare is items that were allocated together, so that the collector has fewer objects to visit.
	spare []queue.Item
}

type valueLoader struct {
	prefix string
	load   func(s *Step, rest string, value []byte) error
}

type recoveredItem struct {
	queue    *Queue
	item     *queue.Item
	inFlight bool
}

// NewRecovery comes before the first step.
func (c *Core) NewRecovery() *Recovery {
	r := &Recovery{core: c, redeclared: map[uint64]Definition{}}
	r.OnValue(resultPrefix, c.results.load)
	r.OnValue(branchPrefix, c.branches.load)
	r.OnValue(aheadValue, c.loadAhead)
	r.OnValue(keys.Prefix, func(_ *Step, name string, value []byte) error { return c.keys.Load(name, value) })
	return r
}

// OnValue says what loads the stored values whose names start with a prefix.
func (r *Recovery) OnValue(prefix string, load func(s *Step, rest string, value []byte) error) {
	r.valueLoaders = append(r.valueLoaders, valueLoader{prefix, load})
}

// LoadValue implements store.Loader.
func (r *Recovery) LoadValue(name string, value []byte) error {
	for _, loader := range r.valueLoaders {
		if rest, found := strings.CutPrefix(name, loader.prefix); found {
			return loader.load(&r.core.step, rest, value)
		}
	}
	return UnknownValueError(name)
}

// UnknownValueError refuses a store of a later version.
func UnknownValueError(name string) error {
	return fmt.Errorf("the store holds the value %q, which this version does not know", name)
}

// LoadQueue applies the configuration at once, because that decides how the messages are indexed.
func (r *Recovery) LoadQueue(id uint64, encoded []byte, lastSeq uint64) error {
	var stored Definition
	if err := json.Unmarshal(encoded, &stored); err != nil {
		return fmt.Errorf("the definition of queue %d: %w", id, err)
	}
	r.loading = nil
	if stored.Spill {
		r.spills = append(r.spills, id)
		return nil
	}
	def := stored
	if settings, found := r.core.Catalog.declared[def.Name]; found {
		def.Settings = settings
		def.AutoCreated, def.ForNetwork = false, false
	}
	q := r.core.Catalog.open(&r.core.step, id, def)
	q.lastSeq = lastSeq
	r.loading = q
	if stored.Settings != q.Def.Settings || stored.Sending != q.Def.Sending || stored.AutoCreated != def.AutoCreated {
		r.redeclared[id] = stored
	}
	if q.traits.Transfers && r.core.Catalog.IsDMQ(def.Name) {
		r.conflict = TransferDMQError(def.Name)
	}
	if err := q.kind.Load(); err != nil {
		return fmt.Errorf("%s: %w", q, err)
	}
	return nil
}

// TransferDMQError refuses a transfer queue as the dead message queue.
func TransferDMQError(name string) error {
	return fault.New(fault.InvalidArgument,
		"dead_message_queue (RMDeadMessageQueueName) names %q, a transfer queue: the dead message queue must be a local one", name)
}

// LoadMessage implements store.Loader.
func (r *Recovery) LoadMessage(_ uint64, row *store.Row, history store.History, inFlight bool) (err error) {
	const allocatedTogether = 8
	q := r.loading
	if q == nil {
		return nil
	}
	q.lastSeq = max(q.lastSeq, row.Seq)
	if len(r.spare) == 0 {
		r.spare = make([]queue.Item, allocatedTogether)
	}
	it := &r.spare[0]
	r.spare = r.spare[1:]
	it.Seq, it.Arrived, it.Expires, it.Stored = row.Seq, row.Arrived, row.Expires, true

	if history.Encoded != "" {
		it.History, err = loadHistory(history)
		if err != nil {
			return fmt.Errorf("the delivery count of message %d of %s: %w", row.Seq, q, err)
		}
		if transit := it.History.Transit; transit != nil && transit.Cause == "" {
			err = r.checkInDoubt(q, transit)
		}
	}
	q.index(&r.core.step, it, row)
	if !r.core.branches.claim(q, it) && (inFlight || history.Encoded != "") {
		r.withHistory = append(r.withHistory, recoveredItem{q, it, inFlight})
	}
	return err
}

// checkInDoubt refuses a configuration under which a transmitted message could never get its verdict.
func (r *Recovery) checkInDoubt(q *Queue, transit *queue.Transit) error {
	if transit.Peer != "" {
		conflict, damage := r.core.network.CheckForwarded(q, transit.Peer)
		r.conflict = cmp.Or(r.conflict, conflict)
		return damage
	}
	if before, changed := r.redeclared[q.ID]; changed && before.Sending != q.Def.Sending {
		r.conflict = fault.New(fault.InvalidArgument, "%s has messages in doubt: until they have their verdicts, or postbag transfer abandon gives them up, "+
			"it must stay a transfer queue to peer %q, and this broker must keep the name %q", q, before.Sending.Peer, before.Sending.Self)
	}
	return nil
}

// LoadConnection implements store.Loader.
func (r *Recovery) LoadConnection(id string, lastSeen int64, applied *ranges.Set) {
	r.core.clients.add(id, lastSeen, applied)
}

// LoadLastQueue implements store.Loader.
func (r *Recovery) LoadLastQueue(id uint64) { r.core.Catalog.lastStored = id }

// Conflict returns why the configuration cannot apply to what was loaded. The broker must then not start.
func (r *Recovery) Conflict() error { return r.conflict }

// Finish is the first step. The store is nil for the non-persistent adapter, and the counter may be nil.
func (r *Recovery) Finish(s *Step, admitter store.Admitter, failures FailureCounter) {
	c := r.core
	c.store, c.failures = admitter, failures
	c.scheduler.startedAt = s.Wall
	if admitter != nil {
		c.Sending.maxMessage = admitter.MaxMessage()
	}
	c.Catalog.declare(s)
	for _, id := range r.spills {
		s.Store(&store.Drop{Queue: id})
	}
	for _, id := range ordered.Keys(r.redeclared) {
		c.Catalog.byID[id].Redefine(s)
	}
	for _, recovered := range r.withHistory {
		recovered.resume(s)
	}
	r.withHistory = nil
	c.branches.resume(s)
	for _, q := range c.Catalog.All() {
		if sub, isSubscription := q.kind.(*subscription); isSubscription {
			sub.resume(s)
		}
		q.MarkDirty(s)
	}
	c.temporaries.awaitOwners(s)
}

func (r recoveredItem) resume(s *Step) {
	q, it := r.queue, r.item
	switch transit := it.Past().Transit; {
	case transit != nil && transit.Cause != "":
		q.MarkDead(s, it, transit.Cause)
	case transit != nil && transit.Peer != "":
		q.core.network.RecoverForwarded(q, it)
	default:
		q.kind.Recover(s, it, r.inFlight)
	}
}
