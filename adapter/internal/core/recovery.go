package core

import (
	"cmp"
	"encoding/json"
	"fmt"
	"strings"

	"github.com/postbag/postbag/adapter/internal/ordered"
	"github.com/postbag/postbag/adapter/internal/queue"
	"github.com/postbag/postbag/adapter/internal/ranges"
	"github.com/postbag/postbag/adapter/internal/store"
	"github.com/postbag/postbag/internal/fault"
	"github.com/postbag/postbag/internal/message"
	"github.com/postbag/postbag/internal/wire"
)

// Recovery rebuilds a Core from its store, whose Loader it is. What it logs and stores is part of the first step.
type Recovery struct {
	core *Core
	// valueLoaders are for the stored values that belong to no queue.
	valueLoaders []valueLoader
	// declared holds the settings of the configuration, and redeclared the
	// earlier definitions of the queues that it changes.
	declared   map[string]wire.QueueSettings
	redeclared map[uint64]Definition
	// conflict is why the configuration cannot apply to this store.
	conflict error
	// withHistory holds the messages that were in flight, or had failed.
	withHistory []recoveredItem
	// plain holds most messages until all are read. It has no pointers, so the
	// collections that the reading causes need not walk through it.
	plain [][]plainItem
}

type valueLoader struct {
	prefix string
	load   func(s *Step, rest string, value []byte) error
}

type plainItem struct {
	key              store.Key
	arrived, expires int64
	size             uint32
	priority         uint8
}

type recoveredItem struct {
	queue    *Queue
	item     *queue.Item
	inFlight bool
}

// NewRecovery comes before the first step.
func (c *Core) NewRecovery() *Recovery {
	r := &Recovery{core: c, declared: map[string]wire.QueueSettings{}, redeclared: map[uint64]Definition{}}
	for _, q := range c.options.Queues {
		r.declared[q.Name] = q.Settings
	}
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
	def := stored
	if settings, found := r.declared[def.Name]; found {
		def.Settings = settings
	}
	q := r.core.Catalog.open(&r.core.step, id, def)
	q.lastSeq = lastSeq
	if stored.Settings != q.Def.Settings || stored.Sending != q.Def.Sending {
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
func (r *Recovery) LoadMessage(m *store.Message, history []byte, inFlight bool) error {
	e, err := message.Decode(m.Envelope)
	if err != nil {
		return err
	}
	q := r.core.Catalog.byID[m.Queue]
	q.lastSeq = max(q.lastSeq, m.Seq)
	if history == nil && !inFlight && q.traits == (Traits{}) && e.Delay == 0 && e.Property(message.GroupProperty) == nil {
		r.addPlain(plainItem{m.Key, m.Arrived, m.Expires, uint32(e.Size()), e.Priority})
		return nil
	}
	it := &queue.Item{Seq: m.Seq, Arrived: m.Arrived, Expires: m.Expires, Stored: true}
	if history != nil {
		decoded, err := DecodeHistory(history)
		if err != nil {
			return fmt.Errorf("the delivery count of message %s: %w", e.ID, err)
		}
		it.History = &decoded
	}
	if transit := it.Past().Transit; transit != nil && transit.Cause == "" {
		if err := r.checkInDoubt(q, transit); err != nil {
			return err
		}
	}
	q.index(&r.core.step, it, e)
	if inFlight || history != nil {
		r.withHistory = append(r.withHistory, recoveredItem{q, it, inFlight})
	}
	return nil
}

func (r *Recovery) addPlain(p plainItem) {
	const blockLength = 4096
	if len(r.plain) == 0 || len(r.plain[len(r.plain)-1]) == blockLength {
		r.plain = append(r.plain, nil)
	}
	last := len(r.plain) - 1
	r.plain[last] = append(r.plain[last], p)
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

// Finish is the first step. The store and the counter are nil for the non-persistent adapter.
func (r *Recovery) Finish(s *Step, admitter store.Admitter, failures FailureCounter) {
	c := r.core
	c.store, c.failures = admitter, failures
	if admitter != nil {
		c.Sending.maxMessage = admitter.MaxMessage()
	}
	c.Catalog.declare(s)
	for i, block := range r.plain {
		for _, p := range block {
			it := &queue.Item{Seq: p.key.Seq, Arrived: p.arrived, Expires: p.expires, Size: p.size, Priority: p.priority, Stored: true}
			c.Catalog.byID[p.key.Queue].Messages.Add(it, "", s.Wall)
		}
		r.plain[i] = nil
	}
	for _, id := range ordered.Keys(r.redeclared) {
		c.Catalog.byID[id].Redefine(s)
	}
	for _, recovered := range r.withHistory {
		recovered.resume(s)
	}
	r.withHistory = nil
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
