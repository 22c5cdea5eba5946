package core

import (
	"errors"
	"slices"
	"time"

	"github.com/postbag/postbag/adapter/internal/ordered"
	"github.com/postbag/postbag/adapter/internal/routing"
	"github.com/postbag/postbag/internal/fault"
	"github.com/postbag/postbag/internal/message"
	"github.com/postbag/postbag/internal/wire"
)

const (
	// Past these bounds, a commit whose sender waits for an answer is refused. The others are bounded by their front end.
	maxParkedBytes         = 512 << 20
	maxParkedPerConnection = 100_000
	// maxOrphanedBytes bounds the sends that outlast their transports.
	maxOrphanedBytes = 64 << 20
	// pollParkedEvery is how often the commits that wait for the disk or for memory are tried.
	pollParkedEvery = 20 * time.Millisecond
	// maxWaitForOwnQueue ends a wait for room in a queue whose messages the commit itself holds, which might never come.
	maxWaitForOwnQueue = 10 * time.Second
)

// parking holds the commits that wait for room. Nothing of them has happened, so it is not stored.
type parking struct {
	core *Core
	// lines holds those that have no predecessor, by what they wait for. lineOrder is the same, oldest first.
	lines     map[waitKey]*parkingLine
	lineOrder ordered.List[*parkingLine]
	count     int
	// orphanedBytes is part of bytes.
	bytes, orphanedBytes int64
	stalled              ordered.List[*Conn]

	timer    Timer
	timerSet bool
}

type parkingLine struct {
	key     waitKey
	commits ordered.List[*parkedCommit]
	place   ordered.Link[*parkingLine]
}

// parkedCommits are those of one connection.
type parkedCommits struct {
	byID map[uint64]*parkedCommit
	// byDestination keeps the order of its sends. A commit that acknowledges is its session's only one, and is not there.
	byDestination map[message.Destination][]*parkedCommit
	bytes         int64
	// afterLast, if set, runs when none is left.
	afterLast func(*Step)
}

type parkedCommit struct {
	conn         *Conn
	request      Request
	commit       *wire.Commit
	destinations []message.Destination
	bytes        int64
	// lack is why it was last refused, or why its predecessor was if tried is false.
	lack  *shortage
	tried bool
	// line is nil while it has a predecessor.
	line  *parkingLine
	place ordered.Link[*parkedCommit]
	// deadline is nil if it waits for as long as it takes.
	deadline Timer
}

func newParking(c *Core) *parking {
	p := &parking{core: c, lines: map[waitKey]*parkingLine{}}
	p.timer = c.env.NewTimer(p.poll)
	return p
}

// lackOfPredecessor returns what an earlier send of the connection to the same destination waits for, or nil.
func (*parking) lackOfPredecessor(c *Conn, r Request, commit *wire.Commit) error {
	if c.connection.parked == nil || len(commit.Acks) > 0 {
		return nil
	}
	for i := range r.messages {
		if earlier := c.connection.parked.byDestination[r.messages[i].Envelope.Destination]; len(earlier) > 0 {
			return earlier[0].lack
		}
	}
	return nil
}

// checkNobodyWaits keeps a commit that would wait from taking the room that earlier ones wait for. A larger one could otherwise starve.
func (p *parking) checkNobodyWaits(r Request, commit *wire.Commit, targets []Target, acks []*delivery) error {
	if len(p.lines) == 0 {
		return nil
	}
	for _, t := range targets {
		q := t.Queue
		if p.waitingFor(q) == 0 || slices.ContainsFunc(acks, func(d *delivery) bool { return d.to.queue == q }) {
			continue
		}
		lack := &shortage{fault.New(fault.Full, "earlier sends wait for room in %s", q), &wire.Room{In: wire.QueueLimits, Queue: q.ID}}
		if p.waitsFor(r, commit, lack) {
			return lack
		}
	}
	return nil
}

// waitsFor reports whether a commit waits for what it lacks, instead of being refused.
func (p *parking) waitsFor(r Request, commit *wire.Commit, lack *shortage) bool {
	catalog := p.core.Catalog
	switch {
	case lack.room == nil || r.request.ID == 0 || commit.NoWait:
		return false
	case commit.HoldsReceives:
		return true
	case errors.Is(lack, fault.Stopped):
		return false
	case commit.Unanswered:
		return true
	case lack.room.In == wire.QueueLimits && catalog.byID[lack.room.Queue] != nil:
		return catalog.byID[lack.room.Queue].Policy.WhenFull == routing.Wait
	}
	return slices.ContainsFunc(destinationsOf(r), func(d message.Destination) bool {
		return catalog.routes.Policy(d, wire.QueueSettings{}, false).WhenFull == routing.Wait
	})
}

func destinationsOf(r Request) (destinations []message.Destination) {
	seen := map[message.Destination]bool{}
	for i := range r.messages {
		if d := r.messages[i].Envelope.Destination; !seen[d] {
			seen[d] = true
			destinations = append(destinations, d)
		}
	}
	return destinations
}

// park reports whether the commit now waits.
func (p *parking) park(s *Step, c *Conn, r Request, commit *wire.Commit, lack *shortage) bool {
	if !p.waitsFor(r, commit, lack) {
		return false
	}
	w := &parkedCommit{conn: c, request: r, commit: commit, lack: lack}
	w.place.Value = w
	for i := range r.messages {
		w.bytes += int64(len(*r.messages[i].Data)) + 2*itemOverhead
	}
	if c.connection.parked == nil {
		c.connection.parked = &parkedCommits{byID: map[uint64]*parkedCommit{}, byDestination: map[message.Destination][]*parkedCommit{}}
	}
	own := c.connection.parked
	if !commit.Unanswered && p.count > 0 && (p.bytes+w.bytes > p.maxBytes() || len(own.byID) >= maxParkedPerConnection) {
		return false
	}

	if len(commit.Acks) == 0 {
		w.destinations = destinationsOf(r)
	}
	for _, d := range w.destinations {
		own.byDestination[d] = append(own.byDestination[d], w)
	}
	own.byID[r.request.ID] = w
	own.bytes += w.bytes
	p.bytes += w.bytes
	p.count++
	if w.isFirst() {
		p.wait(w, lack)
	}
	c.emit(s, &wire.Waiting{ID: r.request.ID})
	return true
}

func (p *parking) maxBytes() int64 {
	if limit := p.core.options.MemoryLimit; limit > 0 {
		return min(maxParkedBytes, limit/8)
	}
	return maxParkedBytes
}

func (w *parkedCommit) isFirst() bool {
	return !slices.ContainsFunc(w.destinations, func(d message.Destination) bool { return w.conn.connection.parked.byDestination[d][0] != w })
}

// wait puts a commit that has just been refused in the line for what it lacks.
func (p *parking) wait(w *parkedCommit, lack *shortage) {
	w.lack = lack
	w.tried = true
	p.joinLine(w)
	holdsOwnQueue := slices.ContainsFunc(w.commit.Acks, func(id wire.DeliveryID) bool {
		d := w.conn.delivery(id)
		return d != nil && d.to.queue.ID == lack.room.Queue
	})
	if holdsOwnQueue && w.deadline == nil && !errors.Is(lack, fault.Stopped) {
		w.deadline = p.core.env.NewTimer(func(s *Step) { p.refuse(s, w) })
		w.deadline.Reset(maxWaitForOwnQueue)
	}
}

func (p *parking) joinLine(w *parkedCommit) {
	room := w.lack.room
	key := waitKey{room.In, room.Queue, room.Settling}
	if w.line != nil && w.line.key == key {
		return
	}
	p.leaveLine(w)
	if p.lines[key] == nil {
		line := &parkingLine{key: key}
		line.place.Value = line
		p.lines[key] = line
		p.lineOrder.PushBack(&line.place)
	}
	w.line = p.lines[key]
	w.line.commits.PushBack(&w.place)
	p.retrySoon()
}

func (p *parking) leaveLine(w *parkedCommit) {
	w.place.Remove()
	if line := w.line; line != nil && line.commits.Len() == 0 {
		line.place.Remove()
		delete(p.lines, line.key)
	}
	w.line = nil
}

// remove ends a commit's wait, and lets its successors into the line.
func (p *parking) remove(s *Step, w *parkedCommit) {
	if !w.isParked() { // its own commit has ended its transport
		return
	}
	own := w.conn.connection.parked
	delete(own.byID, w.request.request.ID)
	own.bytes -= w.bytes
	p.bytes -= w.bytes
	p.count--
	if w.conn.closed && w.commit.Unanswered {
		p.orphanedBytes -= w.bytes
	}
	if w.deadline != nil {
		w.deadline.Stop()
	}
	for _, d := range w.destinations {
		line := own.byDestination[d]
		if line[0] == w {
			line[0] = nil
			own.byDestination[d] = line[1:]
		} else {
			own.byDestination[d] = slices.DeleteFunc(line, func(other *parkedCommit) bool { return other == w })
		}
	}
	for _, d := range w.destinations {
		if len(own.byDestination[d]) == 0 {
			delete(own.byDestination, d)
		} else if next := own.byDestination[d][0]; next.line == nil && next.isFirst() {
			next.lack = w.lack
			p.joinLine(next)
		}
	}
	p.leaveLine(w)
	if after := own.afterLast; len(own.byID) == 0 && after != nil {
		own.afterLast = nil
		after(s)
	}
}

func (w *parkedCommit) isParked() bool {
	return w.conn.connection.parked.byID[w.request.request.ID] == w
}

func (p *parking) refuse(s *Step, w *parkedCommit) {
	if w.isParked() {
		w.conn.Reply(s, w.request, nil, w.lack)
		p.remove(s, w)
		p.retrySoon() // the next in its line may need less room
	}
}

func (c *Conn) withdraw(s *Step, _ Request, withdraw *wire.Withdraw) error {
	c.refuseParked(s, withdraw.ID)
	return nil
}

func (c *Conn) refuseParked(s *Step, request uint64) {
	if own := c.connection.parked; own != nil && own.byID[request] != nil {
		c.core.parking.refuse(s, own.byID[request])
	}
}

// retryFor follows a change to a queue.
func (p *parking) retryFor(s *Step, q *Queue) {
	if len(p.lines) > 0 {
		p.retry(s, waitKey{in: wire.QueueLimits, queue: q.ID})
	}
}

// reconsider has a line's commits tried again even if there is still no room, because the settings have changed.
func (p *parking) reconsider(key waitKey) {
	if line := p.lines[key]; line != nil {
		for w := range line.commits.All {
			w.tried = false
		}
		p.retrySoon()
	}
}

// retrySoon has every line looked at, since nothing says when the disk or the memory has room.
func (p *parking) retrySoon() {
	if !p.timerSet && len(p.lines) > 0 {
		p.timerSet = true
		p.timer.Reset(pollParkedEvery)
	}
}

func (p *parking) poll(s *Step) {
	p.timerSet = false
	var keys []waitKey
	for line := range p.lineOrder.All {
		keys = append(keys, line.key)
	}
	for _, key := range keys {
		p.retry(s, key)
		if p.lines[key] != nil && key.in != wire.QueueLimits {
			p.retrySoon()
		}
	}
}

// retry carries out a line's commits, oldest first, while there is room.
func (p *parking) retry(s *Step, key waitKey) {
	for p.lines[key] != nil {
		w := p.lines[key].commits.First()
		if w.tried && !p.mayHaveRoom(key, w) {
			return
		}
		result, err := w.conn.tryCommit(s, w.request, w.commit, false)
		if lack, isShortage := errors.AsType[*shortage](err); isShortage && (p.waitsFor(w.request, w.commit, lack) || w.isAccepted(lack)) {
			p.wait(w, lack)
			if w.line.key == key {
				return
			}
			continue
		}
		if err != nil && w.conn.closed {
			p.reportLoss(s, 1, err.Error())
		}
		w.conn.Reply(s, w.request, result, err)
		p.remove(s, w)
		if p.core.env.OverBudget() {
			p.core.env.Later(func(s *Step) { p.retry(s, key) })
			return
		}
	}
}

// isAccepted reports whether a send waits out a stop, because it came before that and its sender takes it for done.
func (w *parkedCommit) isAccepted(lack *shortage) bool {
	return w.commit.Unanswered && lack.room != nil
}

// mayHaveRoom spares a large commit from being routed again for each acknowledgement.
func (p *parking) mayHaveRoom(key waitKey, w *parkedCommit) bool {
	room := w.lack.room
	switch q := p.core.Catalog.byID[key.queue]; {
	case q == nil:
	case q.Def.SendStopped && !w.commit.HoldsReceives && !w.commit.Unanswered:
		return true // so that it is refused
	case q.isEndedSubscription():
		return true
	}
	return p.core.roomWaits.hasRoom(key, int(room.Messages), int64(room.Bytes))
}

// WaitingProducers counts the commits that are next in line, by what they wait for, and gives the size of all that wait.
func (c *Core) WaitingProducers() (by map[wire.Resource]int, bytes int64) {
	by = map[wire.Resource]int{}
	for line := range c.parking.lineOrder.All {
		by[line.key.in] += line.commits.Len()
	}
	return by, c.parking.bytes
}

func (p *parking) waitingFor(q *Queue) int {
	if line := p.lines[waitKey{in: wire.QueueLimits, queue: q.ID}]; line != nil {
		return line.commits.Len()
	}
	return 0
}
