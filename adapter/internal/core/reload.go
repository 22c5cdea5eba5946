package core

import (
	"fmt"
	"reflect"
	"slices"

	"github.com/postbag/postbag/adapter/internal/access"
	"github.com/postbag/postbag/internal/wire"
)

// reload puts a new configuration into effect, in as many steps as it takes.
type reload struct {
	core *Core
	// conns have other rights than before.
	conns []changedConn
	// declared are yet to be created or changed, and nextQueue is the first whose policy may be out of date.
	declared  []wire.CreateQueue
	nextQueue *Queue
	// awaited counts the walk through those, and the consumers that are giving messages back.
	awaited int
	done    func()
}

// Reconfiguration is new options and users, with the work done on them that needs no step.
type Reconfiguration struct {
	options   Options
	users     *access.Change
	declared  map[string]wire.QueueSettings
	transfers []wire.CreateQueue
}

// NewReconfiguration takes the declared queues, Routing but for its DMQ, MaxMemory and IdempotencyWindow. It ignores the other options.
func NewReconfiguration(o Options, users *access.Change) Reconfiguration {
	transfers := slices.DeleteFunc(slices.Clone(o.Queues), func(q wire.CreateQueue) bool { return !q.Settings.IsTransfer() })
	return Reconfiguration{o, users, settingsByName(o.Queues), transfers}
}

// Reload changes nothing if it fails. Otherwise it calls done once all is in effect and stored, and until then no other may begin.
func (c *Core) Reload(s *Step, next Reconfiguration, done func()) error {
	o, users := next.options, next.users
	if err := c.Catalog.checkDeclarations(o.Queues); err != nil {
		return err
	}
	r := &reload{core: c, declared: o.Queues, nextQueue: new(Queue), awaited: 1, done: done}
	users.Apply()
	r.conns = c.clients.refreshRights(users)
	c.adoptOptions(o)
	c.Catalog.declared = next.declared
	for _, declared := range next.transfers { // at once, or a send could create one as a local queue
		c.Catalog.declareQueue(s, declared)
	}
	c.Catalog.declareDMQ(s)
	r.goOn(s)
	return nil
}

func (c *Catalog) checkDeclarations(queues []wire.CreateQueue) error {
	added := 0
	for _, declared := range queues {
		q := c.Named(declared.Name)
		if q == nil {
			added++
		} else if q.Def.Settings != declared.Settings {
			if err := q.checkSettings(declared.Settings); err != nil {
				return fmt.Errorf("%s: %w", q, err)
			}
		}
	}
	return c.CheckRoom(added)
}

func (c *Core) adoptOptions(o Options) {
	rulesChanged := !reflect.DeepEqual(c.options.Routing.Rules, o.Routing.Rules)
	o.Routing.DMQ = c.options.Routing.DMQ
	c.options.Routing = o.Routing
	c.options.Queues = o.Queues
	c.options.MaxMemory = o.MaxMemory
	c.options.IdempotencyWindow = o.IdempotencyWindow
	c.Catalog.routes.SetOptions(o.Routing)
	if !rulesChanged {
		return
	}
	// A forward may now lead a send that waits elsewhere.
	for line := range c.parking.lineOrder.All {
		c.parking.reconsider(line.key)
	}
	for key := range c.roomWaits.lists {
		c.roomWaits.reconsider(key)
	}
}

func (r *reload) goOn(s *Step) {
	for r.doNext(s) {
		if r.core.env.OverBudget() {
			r.core.env.Later(r.goOn)
			return
		}
	}
	r.countDown(s)
}

// doNext does a small part of the work, and reports whether there was any.
func (r *reload) doNext(s *Step) bool {
	switch {
	case len(r.conns) > 0:
		if r.enforceRights(s, &r.conns[0]) {
			r.conns = r.conns[1:]
		}
	case len(r.declared) > 0:
		r.core.Catalog.declareQueue(s, r.declared[0])
		r.declared = r.declared[1:]
	case r.nextQueue != nil:
		r.refreshQueues(s)
	default:
		return false
	}
	return true
}

func (r *reload) refreshQueues(s *Step) {
	const batchLength = 16
	var batch []*Queue
	from := r.nextQueue
	r.nextQueue = nil
	r.core.Catalog.listed.Ascend(from, func(q *Queue) bool {
		if len(batch) == batchLength {
			r.nextQueue = q
			return false
		}
		batch = append(batch, q)
		return true
	})
	for _, q := range batch {
		q.refreshPolicy(s)
		if q.Messages.Counts().Depth > 0 {
			r.core.wildcards.attachAll(s, q) // a pattern's user may have gained the right to it
		}
	}
}

func (r *reload) countDown(s *Step) {
	r.awaited--
	if r.awaited == 0 {
		s.WhenStored(r.done)
	}
}
