package core

import (
	"log/slog"
	"time"

	"github.com/postbag/postbag/adapter/internal/store"
	"github.com/postbag/postbag/internal/message"
)

// Step is one atomic change in progress. A function that takes a *Step runs inside one.
type Step struct {
	Time
	core   *Core
	result Result
	// dirty holds the queues that may have something to do.
	dirty   []*Queue
	lastPut lastPut
}

// Result is what a step leaves for the world outside, which acts on it in this order.
type Result struct {
	// Failure, if set, stops the broker. Nothing of the step has then happened.
	Failure error
	// Logs come before the store, so that a crash cannot hide a deletion or an operator's change.
	Logs []LogLine
	// Ops are stored as one entry.
	Ops []store.Op
	// Counts are added, and Outputs released, once that entry is stored.
	Counts  []Tally
	Outputs []Output
}

// LogLine is the arguments of a call of slog.Logger.Log.
type LogLine struct {
	Level   slog.Level
	Message string
	Args    []any
}

// Run runs one step: the change, and then whatever follows from it.
func (c *Core) Run(change func(*Step)) Result {
	s := &c.step
	s.Time = c.env.Now()
	s.Wall += int64(c.ahead)
	change(s)
	s.processDirtyQueues()
	for c.advisories.publish(s) || c.network.EndStep(s) {
		s.processDirtyQueues()
	}
	c.bodies.trim()
	result := s.result
	s.result = Result{}
	s.lastPut = lastPut{}
	return result
}

// processDirtyQueues leaves to a later step those that the budget has no time for.
func (s *Step) processDirtyQueues() {
	c := s.core
	for i := 0; i < len(s.dirty); i++ { // processing one queue can make another dirty
		q := s.dirty[i]
		s.dirty[i] = nil
		q.dirty = false
		if i > 0 && c.env.OverBudget() {
			c.postponed.Set(&q.postponed, true)
		} else {
			q.process(s)
		}
		q.save(s)
	}
	s.dirty = s.dirty[:0]
	if c.postponed.Len() > 0 && !c.resuming {
		c.resuming = true
		c.env.Later(c.resumePostponed)
	}
}

func (c *Core) resumePostponed(s *Step) {
	c.resuming = false
	for c.postponed.Len() > 0 {
		q := c.postponed.First()
		q.process(s)
		q.save(s)
		if c.env.OverBudget() {
			return
		}
	}
}

// After returns the uptime at which a timeout that starts now ends.
func (s *Step) After(timeout time.Duration) int64 { return s.Uptime + int64(timeout) }

// UptimeAt converts a time of the wall clock, as that is set now.
func (s *Step) UptimeAt(wall int64) int64 {
	if wall == Never {
		return Never
	}
	return wall - s.Wall + s.Uptime
}

// Store adds an operation to the step's entry.
func (s *Step) Store(op store.Op) {
	if s.core.options.Persistent {
		s.result.Ops = append(s.result.Ops, op)
	}
}

// WhenStored runs a function, outside any step, once this one is stored. It must not block.
func (s *Step) WhenStored(run func()) { s.result.Outputs = append(s.result.Outputs, Output{run: run}) }

// Log adds a line to the broker's log.
func (s *Step) Log(level slog.Level, message string, args ...any) {
	s.result.Logs = append(s.result.Logs, LogLine{level, message, args})
}

func (s *Step) count(event Event, cause message.Cause) { s.countTimes(Count{event, cause}, 1) }

func (s *Step) countTimes(count Count, times int) {
	counts := s.result.Counts
	if last := len(counts) - 1; last >= 0 && counts[last].Count == count {
		counts[last].Times += times
		return
	}
	s.result.Counts = append(counts, Tally{count, times})
}

func (s *Step) fail(err error) {
	if s.result.Failure == nil {
		s.result.Failure = err
	}
}

// logLimiter lets the first few lines of a kind pass, and then one each second.
type logLimiter struct {
	first, passed int
	next          int64
}

func (l *logLimiter) allows(s *Step) bool {
	if l.passed >= l.first && s.Uptime < l.next {
		return false
	}
	l.passed = min(l.passed+1, l.first)
	l.next = s.After(time.Second)
	return true
}
