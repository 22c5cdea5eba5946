package core

import (
	"slices"

	"github.com/postbag/postbag/adapter/internal/network"
)

func (c *Core) nextSince(s *Step) int64 {
	c.lastSince = max(c.lastSince+1, s.Wall)
	return c.lastSince
}

// NoteRemote has consumers that open here from now on stand behind one at another broker, whatever the clocks say.
func (c *Core) NoteRemote(standing network.Standing) { c.lastSince = max(c.lastSince, standing.Since) }

// Standing returns the consumer's in this queue, whose policy may make it exclusive.
func (a *Attachment) Standing() network.Standing {
	standing := a.consumer.standing
	standing.Exclusive = standing.Exclusive || a.queue.Policy.Exclusive
	return standing
}

// Exclusive returns the exclusive consumer that comes first at this broker, or nil. It may have closed, and still hold messages.
func (q *Queue) Exclusive() *Attachment { return q.consumers.exclusive }

// isServed is the one test of whether a consumer may be given the queue's messages.
func (a *Attachment) isServed() bool {
	set := &a.queue.consumers
	return !a.detached && !set.exclusiveElsewhere && (set.exclusive == nil || set.exclusive == a)
}

// addCandidate keeps the exclusive consumers in the order in which they are served.
func (set *consumerSet) addCandidate(a *Attachment) {
	at, _ := slices.BinarySearchFunc(set.candidates, a, compareStandings)
	set.candidates = slices.Insert(set.candidates, at, a)
}

// findCandidates follows a change of the queue's policy.
func (set *consumerSet) findCandidates() {
	set.candidates = slices.DeleteFunc(slices.Clone(set.open), func(a *Attachment) bool { return !a.Standing().Exclusive })
	slices.SortFunc(set.candidates, compareStandings)
}

func compareStandings(x, y *Attachment) int { return x.Standing().Compare(y.Standing()) }

// chooseExclusive has the next one wait until the last has settled what it holds, since that may come back and is then first.
func (set *consumerSet) chooseExclusive(s *Step) {
	q, before, wasElsewhere := set.queue, set.exclusive, set.exclusiveElsewhere
	switch {
	case before != nil && before.detached && before.held > 0:
	case len(set.candidates) > 0:
		set.exclusive = set.candidates[0]
	default:
		set.exclusive = nil
	}
	set.exclusiveElsewhere = q.core.network.IsExclusiveElsewhere(q)
	if set.exclusive == before && set.exclusiveElsewhere == wasElsewhere {
		return
	}
	for _, a := range set.open {
		a.refile()
		if !a.isServed() {
			a.reader.CloseGroups()
			a.recall(s)
		}
	}
}

// awaitsTakeover reports whether the exclusive consumer waits for prefetch that is on its way
// back, or for the outcome of an earlier consumer's prepared branch. Those messages come first.
func (set *consumerSet) awaitsTakeover(s *Step) bool {
	if set.exclusive != nil && set.queue.prepared.receives > set.exclusive.prepared {
		return true
	}
	return (set.exclusive != nil || set.exclusiveElsewhere) && set.recallDeadline(s) != Never
}
