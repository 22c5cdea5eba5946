package core

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/postbag/postbag/adapter/internal/network"
	"github.com/postbag/postbag/adapter/internal/routing"
	"github.com/postbag/postbag/internal/fault"
	"github.com/postbag/postbag/internal/message"
	"github.com/postbag/postbag/internal/wire"
)

const (
	// After a restart, the owners of temporary destinations are given so long to come back.
	clientsReturnIn = 5 * time.Second
	// FailoverTime outlasts the failover of a peer, or of this broker.
	FailoverTime = 10 * time.Second
)

var errOwnerAwaited = &shortage{refusal: fault.New(fault.InvalidDestination|fault.Stopped,
	"the broker has just restarted, and the temporary destination's connection has not come back yet")}

// temporaries is the temporary destinations, which end with their connections.
type temporaries struct {
	core   *Core
	owners map[message.Destination]*connection
	// ownersDue is when those who had any before a restart should be back.
	ownersDue int64
}

func newTemporaries(c *Core) *temporaries {
	return &temporaries{core: c, owners: map[message.Destination]*connection{}}
}

// awaitOwners keeps replies from being dropped while their callers reconnect.
func (t *temporaries) awaitOwners(s *Step) {
	if t.core.network.HasBridges() {
		t.ownersDue = s.After(FailoverTime)
	} else if len(t.core.clients.byID) > 0 {
		t.ownersDue = s.After(clientsReturnIn)
	}
}

// isRemote reports whether a destination is a temporary one of another broker.
func (t *temporaries) isRemote(d message.Destination) bool {
	return message.IsTemporary(d.Name) && t.owners[d] == nil && t.core.network.HasTemporary(d)
}

// hasEnded reports whether a destination is a temporary one that no broker has.
func (t *temporaries) hasEnded(d message.Destination) bool {
	return message.IsTemporary(d.Name) && t.owners[d] == nil && !t.core.network.HasTemporary(d)
}

// checkOwner keeps other connections from consuming or deleting a temporary destination.
func (t *temporaries) checkOwner(d message.Destination, c *Conn) error {
	switch owner := t.owners[d]; {
	case !message.IsTemporary(d.Name) || owner == c.connection:
		return nil
	case owner == nil:
		return routing.ErrTemporaryGone
	}
	return fault.New(fault.InvalidDestination, "the temporary destination belongs to another connection")
}

// VouchForTemporaries is for a front end whose protocol names them in its own way. It precedes any request.
func (c *Conn) VouchForTemporaries() { c.vouched = true }

func (c *Conn) temporary(s *Step, _ Request, request *wire.Temporary) error {
	if request.Delete {
		return c.core.temporaries.delete(s, request.Destination, c)
	}
	return c.core.temporaries.create(s, request.Destination, c)
}

// create succeeds if the connection has the destination already, as it may after a short interruption.
func (t *temporaries) create(s *Step, d message.Destination, c *Conn) error {
	switch owner := t.owners[d]; {
	case owner == c.connection:
		return nil
	case owner != nil:
		return fault.New(fault.InUse, "another connection has that temporary destination")
	case message.CheckName(d.Name) != nil || !message.IsTemporary(d.Name):
		return fault.New(fault.InvalidDestination, "the name of a temporary destination starts with %s", message.TemporaryPrefix)
	case !c.rights.Admin && !c.vouched && !message.IsTemporaryOf(d.Name, c.rights.User):
		return c.deny("create another user's temporary destination")
	case len(t.owners) >= maxQueues:
		return fault.New(fault.LimitExceeded, "the broker has its maximum of %d temporary destinations", maxQueues)
	}
	if err := t.core.network.CheckRoomToAnnounce(); err != nil {
		return err
	}
	if !d.Topic {
		if err := t.core.Catalog.CheckRoom(1); err != nil {
			return err
		}
		t.core.Catalog.Create(s, Definition{Name: d.Name})
	}
	t.owners[d] = c.connection
	c.connection.temporaries[d] = true
	t.core.network.Announce(network.Interest{Destination: d}, 1)
	t.core.advisories.note(advisory{destination: d, user: c.connection.user})
	return nil
}

func (t *temporaries) delete(s *Step, d message.Destination, c *Conn) error {
	if !message.IsTemporary(d.Name) {
		return fault.New(fault.InvalidDestination, "it is not a temporary destination")
	}
	if err := t.checkOwner(d, c); err != nil {
		return err
	}
	for _, q := range t.core.Catalog.routes.Targets(d) {
		if err := q.checkUnused(); err != nil {
			return err
		}
	}
	t.end(s, d)
	return nil
}

func (t *temporaries) end(s *Step, d message.Destination) {
	for _, q := range slices.Clone(t.core.Catalog.routes.Targets(d)) {
		t.core.Catalog.Delete(s, q)
	}
	t.core.advisories.note(advisory{destination: d, user: t.owners[d].user, removed: true})
	delete(t.owners[d].temporaries, d)
	delete(t.owners, d)
	t.core.network.Announce(network.Interest{Destination: d}, -1)
}

func (t *temporaries) endAllOf(s *Step, c *connection) {
	for _, d := range c.sortedTemporaries() {
		t.end(s, d)
	}
}

func (c *connection) sortedTemporaries() []message.Destination {
	return slices.SortedFunc(maps.Keys(c.temporaries), func(x, y message.Destination) int { return cmp.Compare(x.String(), y.String()) })
}
