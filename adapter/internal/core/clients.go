package core

import (
	"cmp"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/tidwall/btree"

	"github.com/postbag/postbag/adapter/internal/ordered"
	"github.com/postbag/postbag/adapter/internal/ranges"
	"github.com/postbag/postbag/adapter/internal/store"
	"github.com/postbag/postbag/internal/fault"
	"github.com/postbag/postbag/internal/message"
	"github.com/postbag/postbag/internal/wire"
)

const (
	// A connection that vanished is remembered for so long, while there are no more
	// than maxAbsent of them. Later its retries get ErrOutcomeUnknown.
	rememberFor = 7 * 24 * time.Hour
	maxAbsent   = 10_000
	forgetEvery = time.Minute
	// maxOutcomeRuns bounds the outcomes of a client that never confirms any.
	maxOutcomeRuns = 1 << 16
	// A client cannot confirm any that follow a commit which waits for room.
	maxOutcomeRunsWhileParked = 1 << 20
	maxConnectionID           = 64
)

// OutboxClientID marks a message that died in an outbox, whose broker then stands where a subscription's name would.
const OutboxClientID = "$NETWORK"

// clients is the connections that the broker has or remembers.
type clients struct {
	core       *Core
	byID       map[string]*connection
	byClientID map[string]*Conn
	// open holds the transports, oldest first.
	open     btree.Map[int64, *Conn]
	forgetAt int64
	// rightsVersion rises with each reload that changes a connected user's rights.
	rightsVersion int
}

func newClients(c *Core) *clients {
	return &clients{core: c, byID: map[string]*connection{}, byClientID: map[string]*Conn{}, forgetAt: c.step.After(forgetEvery)}
}

// connection is a client across its transports.
type connection struct {
	id          string
	fingerprint wire.Fingerprint
	// user is known from its first transport since the start.
	user string
	// lastSeen is by the wall clock, since it is stored.
	lastSeen int64
	// neverResumes says that it is not stored, and is forgotten with its transport.
	neverResumes bool
	// applied holds the requests that took effect and may still be retried.
	applied *ranges.Set
	// conn is nil while it has no transport. departures counts those that have ended.
	conn        *Conn
	departures  uint64
	temporaries map[message.Destination]bool
	// parked is nil until one of its commits waits for room.
	parked *parkedCommits
}

func (t *clients) add(id string, lastSeen int64, applied *ranges.Set) *connection {
	_, name, _ := strings.Cut(id, ".")
	t.byID[id] = &connection{
		id:          id,
		fingerprint: wire.FingerprintOf(name),
		lastSeen:    lastSeen,
		applied:     applied,
		temporaries: map[message.Destination]bool{},
	}
	return t.byID[id]
}

func (c *Conn) hello(s *Step, _ Request, hello *wire.Hello) ([]byte, error) {
	table := c.core.clients
	if hello.Connection == "" || len(hello.Connection) > maxConnectionID {
		return nil, fault.New(fault.InvalidArgument, "a connection's name has 1 to %d bytes", maxConnectionID)
	}
	if c.core.closing {
		return nil, fault.New(fault.Unavailable, "the broker is shutting down")
	}
	// Under its user's name, so that nobody else can resume it.
	id := wire.UserToken(c.rights.User) + "." + hello.Connection
	known := table.byID[id]
	if known == nil && hello.Resume {
		return nil, fault.New(fault.OutcomeUnknown, "the broker does not remember this connection")
	}
	// An admin may connect under another's client ID, to delete its subscriptions.
	if !c.rights.Admin {
		if err := c.checkClientIDOwner(hello.ClientID); err != nil {
			return nil, err
		}
	}
	if err := table.checkClientIDFree(s, hello.ClientID, known); err != nil {
		return nil, err
	}

	if known == nil {
		known = table.add(id, s.Wall, new(ranges.Set))
		known.neverResumes = hello.NeverResumes
	}
	if known.conn != nil {
		known.conn.drop(s, fault.New(fault.Unavailable, "the connection has a newer link"), false)
	}
	known.conn = c
	c.connection = known
	known.user = c.rights.User
	c.clientID = hello.ClientID
	c.since, c.label = c.core.nextSince(s), hello.Label
	c.envelopeVersion = hello.Envelope
	c.program = strings.Clone(strings.ToValidUTF8(Cut(hello.Program), ""))
	c.sent, c.acknowledgements = newMeter(s), newMeter(s)
	table.open.Set(c.since, c)
	if c.clientID != "" {
		table.byClientID[c.clientID] = c
	}
	known.touch(s)
	c.core.advisories.note(aboutConnection(c))
	return c.welcome(s), nil
}

func checkClientID(id string) error {
	switch {
	case id != "" && message.CheckName(id) != nil:
		return fault.New(fault.InvalidArgument, "a client ID is up to %d bytes of printable UTF-8", message.MaxName)
	case id == OutboxClientID:
		return fault.New(fault.InvalidArgument, "the client ID %s is the broker's own", id)
	}
	return nil
}

func (t *clients) checkClientIDFree(s *Step, id string, asker *connection) error {
	holder := t.byClientID[id]
	if holder == nil || holder.connection == asker {
		return checkClientID(id)
	}
	// A word to the holder shows at once whether it has died, and the asker tries again.
	holder.emit(s, &wire.Recall{})
	return fault.New(fault.InUse, "another connection has the client ID %q", id)
}

func (c *Conn) ping(s *Step, _ Request, _ *wire.Ping) ([]byte, error) { return c.welcome(s), nil }

func (c *Conn) welcome(s *Step) []byte {
	return wire.Result(wire.Welcome{
		Run: c.core.instance, Now: s.Wall - int64(c.core.ahead), LastDone: c.connection.applied.Last(),
		Revision: wire.Revision, HasTemporaries: len(c.connection.temporaries) > 0,
	})
}

func (c *Conn) bye(s *Step, r Request, bye *wire.Bye) error {
	if c.core.parking.holdsBack(c, func(s *Step) { _ = c.bye(s, r, bye) }) {
		return ErrLater
	}
	c.Reply(s, r, nil, nil)
	c.drop(s, fault.New(fault.Closed, "the client said goodbye"), false)
	c.core.clients.forget(s, c.connection)
	return ErrLater
}

func (c *Conn) findAbsent(_ *Step, _ Request, find *wire.FindAbsent) ([]byte, error) {
	var absent []wire.Fingerprint
	slices.Sort(find.Connections)
	for _, known := range c.core.clients.byID {
		if _, asked := slices.BinarySearch(find.Connections, known.fingerprint); asked && known.conn == nil {
			absent = append(absent, known.fingerprint)
		}
	}
	slices.Sort(absent)
	return wire.Result(absent), nil
}

// Applied records that an operator's request took effect, so that a retry has none.
func (c *Conn) Applied(s *Step, r Request) { c.applied(s, r, true) }

// applied makes the record as durable as the effect.
func (c *Conn) applied(s *Step, r Request, durable bool) {
	c.Audit(s, r, nil)
	c.recordApplied(s, r, durable)
}

func (c *Conn) recordApplied(s *Step, r Request, durable bool) {
	id, floor := r.request.ID, r.request.Floor
	if id == 0 || c.connection.neverResumes {
		return
	}
	c.connection.applied.RemoveBelow(floor)
	c.connection.applied.Add(id)
	if durable {
		s.Store(&store.RequestApplied{Connection: c.connection.id, Request: id, Floor: floor})
	}
	limit := maxOutcomeRuns
	if c.connection.parked != nil {
		limit = maxOutcomeRunsWhileParked
	}
	if c.connection.applied.Runs() > limit {
		c.drop(s, fault.New(fault.LimitExceeded, "the client leaves more than %d outcomes unconfirmed", limit), false)
		c.core.clients.forget(s, c.connection)
	}
}

// leave notes that a connection has lost its transport.
func (t *clients) leave(s *Step, conn *Conn) {
	c := conn.connection
	c.conn = nil
	c.departures++
	t.open.Delete(conn.since)
	delete(t.byClientID, conn.clientID)
	if c.neverResumes {
		t.forget(s, c)
		return
	}
	c.touch(s)
	if len(c.temporaries) == 0 {
		return
	}
	departure := c.departures
	timer := t.core.env.NewTimer(func(s *Step) {
		if c.conn == nil && c.departures == departure {
			t.core.temporaries.endAllOf(s, c)
		}
	})
	timer.Reset(wire.ReconnectGrace)
}

func (c *connection) touch(s *Step) {
	c.lastSeen = s.Wall
	if !c.neverResumes {
		s.Store(&store.TouchClient{Connection: c.id, At: s.Wall})
	}
}

func (t *clients) forget(s *Step, c *connection) {
	t.core.temporaries.endAllOf(s, c)
	delete(t.byID, c.id)
	t.core.results.forgetBelow(s, c.id, math.MaxUint64)
	if !c.neverResumes {
		s.Store(&store.ForgetClient{Connection: c.id})
	}
}

func (t *clients) forgetAbsent(s *Step) {
	if s.Uptime < t.forgetAt {
		return
	}
	t.forgetAt = s.After(forgetEvery)
	var absent []*connection
	for _, c := range ordered.Values(t.byID) {
		if c.conn == nil {
			absent = append(absent, c)
		} else if s.Wall-c.lastSeen > int64(time.Hour) {
			c.touch(s) // after a kill, its absence counts from here
		}
	}
	slices.SortStableFunc(absent, func(x, y *connection) int { return cmp.Compare(y.lastSeen, x.lastSeen) })
	for i, c := range absent {
		if i >= maxAbsent || s.Wall-c.lastSeen > int64(rememberFor) {
			t.forget(s, c)
		}
	}
}
