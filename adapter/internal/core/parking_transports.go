package core

import (
	"cmp"
	"errors"
	"log/slog"
	"slices"
	"time"

	"github.com/postbag/postbag/adapter/internal/ordered"
	"github.com/postbag/postbag/internal/fault"
	"github.com/postbag/postbag/internal/message"
	"github.com/postbag/postbag/internal/wire"
)

const (
	// stallGrace is how long a transport may be stalled behind its own consumers. Acknowledgements that were read already may free it.
	stallGrace    = 2 * time.Second
	logStallEvery = time.Minute
)

// stall is a transport's state while its front end does not read it.
type stall struct {
	place          ordered.Link[*Conn]
	since, nextLog int64
}

// leave follows the end of a transport. A client repeats the commits whose answer it awaits, or reports them. The
// others it takes for done, so they go on waiting.
func (p *parking) leave(s *Step, c *Conn) {
	c.stall.place.Remove()
	own := c.connection.parked
	if own == nil {
		return
	}
	own.afterLast = nil
	lost := 0
	for _, w := range ordered.Values(own.byID) {
		if w.conn != c {
			continue
		}
		if w.commit.Unanswered {
			p.orphanedBytes += w.bytes
			if p.orphanedBytes <= maxOrphanedBytes && lost == 0 {
				continue
			}
			lost++
		}
		p.remove(s, w)
	}
	p.retrySoon() // the next in a line may need less room
	p.reportLoss(s, lost, "their connection has ended, and too many such sends wait already")
}

// holdsBack delays a goodbye until the connection's sends have room, if they are too many to outlast it.
func (p *parking) holdsBack(c *Conn, then func(*Step)) bool {
	own := c.connection.parked
	if own == nil || len(own.byID) == 0 || p.orphanedBytes+own.bytes <= maxOrphanedBytes {
		return false
	}
	own.afterLast = then
	return true
}

// adopt reports whether a commit is the replay of one that has outlasted its transport. That one then has the new transport.
func (p *parking) adopt(s *Step, c *Conn, r Request) bool {
	if c.connection.parked == nil {
		return false
	}
	w := c.connection.parked.byID[r.request.ID]
	if w == nil {
		return false
	}
	if w.conn.closed {
		p.orphanedBytes -= w.bytes
	}
	w.conn = c
	c.emit(s, &wire.Waiting{ID: r.request.ID})
	return true
}

func (*parking) reportLoss(s *Step, sends int, reason string) {
	if sends > 0 {
		s.Log(slog.LevelError, "sends that waited for room are lost; their senders had not asked for an answer", "sends", sends, "reason", reason)
		s.countTimes(Count{Event: ParkedLost}, sends)
	}
}

func (c *Conn) stalled(s *Step, _ Request, request *wire.Stalled) error {
	c.stall.place.Value = c
	c.stall.since = s.Uptime
	c.core.parking.stalled.Set(&c.stall.place, request.Stalled)
	if blocked := c.blockedCommits(); request.Stalled && len(blocked) > 0 && s.Uptime >= c.stall.nextLog {
		c.stall.nextLog = s.After(logStallEvery)
		s.Log(slog.LevelWarn, "a connection is not read, because too many of its sends wait for room",
			"user", c.rights.User, "client_id", c.clientID, "reason", blocked[0].lack.Error())
	}
	return nil
}

// blockedCommits returns those of the transport that are in a line and hold up its sends that have no answer, oldest first.
func (c *Conn) blockedCommits() (blocked []*parkedCommit) {
	if c.connection.parked == nil {
		return nil
	}
	for _, w := range c.connection.parked.byID {
		if w.line != nil && w.holdsUpUnanswered() {
			blocked = append(blocked, w)
		}
	}
	slices.SortFunc(blocked, func(x, y *parkedCommit) int { return cmp.Compare(x.request.request.ID, y.request.request.ID) })
	return blocked
}

func (w *parkedCommit) holdsUpUnanswered() bool {
	isUnanswered := func(other *parkedCommit) bool { return other.commit.Unanswered }
	return isUnanswered(w) || slices.ContainsFunc(w.destinations, func(d message.Destination) bool {
		return slices.ContainsFunc(w.conn.connection.parked.byDestination[d], isUnanswered)
	})
}

// checkStalled closes the transports whose sends wait for their own or each other's acknowledgements,
// which are behind those sends and so never read.
func (p *parking) checkStalled(s *Step) {
	stuck := map[*Conn][]*parkedCommit{}
	for c := range p.stalled.All {
		if blocked := c.blockedCommits(); s.Uptime-c.stall.since >= int64(stallGrace) && len(blocked) > 0 {
			stuck[c] = blocked
		}
	}
	blockers := p.blockers(stuck)
	for c := range p.stalled.All {
		if !isOnCycle(c, blockers) {
			continue
		}
		lack := stuck[c][0].lack
		cause := fault.New(fault.Full, "the connection was closed, because its sends wait for room that only its own consumers can make: "+
			"give producers and consumers separate connections (%v)", lack)
		s.Log(slog.LevelWarn, "a connection was closed, because its own consumers block its sends",
			"user", c.rights.User, "client_id", c.clientID, "reason", lack.Error())
		c.emit(s, &wire.Warning{Err: *fault.Flatten(cause)})
		c.drop(s, cause, false)
	}
}

// blockers returns, for each stuck transport, one whose acknowledgements it waits for. It
// removes those from stuck that may be read again, since their consumers can then make room.
func (p *parking) blockers(stuck map[*Conn][]*parkedCommit) map[*Conn]*Conn {
	blockers := map[*Conn]*Conn{}
	for before := -1; len(stuck) != before; {
		before = len(stuck)
		for c := range p.stalled.All {
			for _, w := range stuck[c] {
				blockers[c] = c.blockerOf(w.lack, stuck)
				if blockers[c] == nil {
					delete(stuck, c)
					break
				}
			}
		}
	}
	return blockers
}

func isOnCycle(c *Conn, blockers map[*Conn]*Conn) bool {
	next := blockers[c]
	for steps := 0; next != nil && next != c && steps < len(blockers); steps++ {
		next = blockers[next]
	}
	return next == c
}

// blockerOf returns a stuck transport whose consumers could make room, if possible c itself. It is nil if there is none, or another transport could.
func (c *Conn) blockerOf(lack *shortage, stuck map[*Conn][]*parkedCommit) (blocker *Conn) {
	if errors.Is(lack, fault.Stopped) {
		return nil
	}
	queues := []*Queue{c.core.Catalog.byID[lack.room.Queue]}
	if queues[0] == nil {
		queues = c.core.Catalog.All()
	}
	for _, q := range queues {
		counts := q.Messages.Counts()
		heldByStuck := 0
		for _, a := range q.consumers.open {
			switch consumer := a.consumer; {
			case counts.Depth == 0:
			case stuck[consumer.conn] != nil:
				if blocker != c {
					blocker = consumer.conn
				}
				heldByStuck += a.held
			case counts.Depth > counts.InFlight:
				return nil
			}
		}
		if counts.InFlight > heldByStuck {
			return nil
		}
	}
	return blocker
}
