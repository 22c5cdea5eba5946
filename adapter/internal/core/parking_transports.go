package core

import (
	"cmp"
	"errors"
	"log/slog"
	"slices"
	"time"

	"github.com/postbag/postbag/adapter/internal/ordered"
	"github.com/postbag/postbag/internal/fault"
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

// blockedCommits returns those of the transport that are in a line, oldest first.
func (c *Conn) blockedCommits() (blocked []*parkedCommit) {
	if c.connection.parked == nil {
		return nil
	}
	for _, w := range c.connection.parked.byID {
		if w.line != nil && w.commit.Unanswered {
			blocked = append(blocked, w)
		}
	}
	slices.SortFunc(blocked, func(x, y *parkedCommit) int { return cmp.Compare(x.request.request.ID, y.request.request.ID) })
	return blocked
}

// checkStalled closes a transport whose sends wait for its own acknowledgements, which are behind them and so never read.
func (p *parking) checkStalled(s *Step) {
	for c := range p.stalled.All {
		blocked := c.blockedCommits()
		if s.Uptime-c.stall.since < int64(stallGrace) || len(blocked) == 0 {
			continue
		}
		if slices.ContainsFunc(blocked, func(w *parkedCommit) bool { return !c.alonePreventsRoom(w.lack) }) {
			continue
		}
		cause := fault.New(fault.Full, "the connection was closed, because its sends wait for room that only its own consumers can make: "+
			"give producers and consumers separate connections (%v)", blocked[0].lack)
		s.Log(slog.LevelWarn, "a connection was closed, because its own consumers block its sends",
			"user", c.rights.User, "client_id", c.clientID, "reason", blocked[0].lack.Error())
		c.emit(s, &wire.Warning{Err: *fault.Flatten(cause)})
		c.drop(s, cause, false)
	}
}

// alonePreventsRoom reports whether the transport has consumers that could make room, and no other transport has.
func (c *Conn) alonePreventsRoom(lack *shortage) bool {
	if errors.Is(lack, fault.Stopped) {
		return false
	}
	queues := []*Queue{c.core.Catalog.byID[lack.room.Queue]}
	if queues[0] == nil {
		queues = c.core.Catalog.All()
	}
	own := false
	for _, q := range queues {
		counts := q.Messages.Counts()
		heldHere := 0
		for _, consumer := range q.consumers.open {
			switch {
			case counts.Depth == 0:
			case consumer.conn == c:
				own = true
				heldHere += consumer.deliveries.Len()
			case counts.Depth > counts.InFlight:
				return false
			}
		}
		if counts.InFlight > heldHere {
			return false
		}
	}
	return own
}
