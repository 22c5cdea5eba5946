package core

import (
	"cmp"
	"slices"
	"unique"

	"github.com/postbag/postbag/adapter/internal/queue"
	"github.com/postbag/postbag/internal/fault"
	"github.com/postbag/postbag/internal/wire"
)

// The bounds of one count. Further errors are counted only with their group, and only the largest groups have their errors' texts.
const (
	maxDeadGroups    = 100_000
	maxCountedErrors = 250_000
	maxErrorsGiven   = 5000
)

// deadCount is a count of dead messages, which takes many steps.
type deadCount struct {
	*selection
	// The messages numbered from next to last are yet to be counted.
	next, last uint64
	perGroup   int
	byKey      map[unique.Handle[deadGroup]]*groupCount
	groups     []*groupCount
	errors     int
	// unread holds the errors whose texts are yet to be found.
	unread []*errorCount
	answer answerFunc
}

type groupCount struct {
	wire.DeadGroup
	byKey  map[uint64]*errorCount
	errors []*errorCount
}

type errorCount struct {
	wire.DeadError
	// example is the newest message that has the error.
	example *queue.Item
	hasText bool
}

func (c *Conn) countDead(s *Step, r Request, request *wire.CountDead) error {
	request.Dead = cmp.Or(request.Dead, new(wire.DeadFilter))
	dmq, after, through, err := c.core.deadLetters.rangeOf(request.Dead, request.After, request.Through)
	if err != nil {
		return err
	}
	return c.lookUp(s, r, func(s *Step, answer answerFunc) {
		count := &deadCount{
			selection: c.newSelection(dmq, &request.Selection, r.selector), next: after + 1, last: through,
			perGroup: min(max(request.Errors, 0), wire.MaxErrorsPerGroup), byKey: map[unique.Handle[deadGroup]]*groupCount{}, answer: answer,
		}
		count.countBatch(s)
	})
}

func (d *deadCount) needsRead(it *queue.Item) bool {
	return d.queue.lacksDeadRow(it) || d.needsBody(it)
}

func (d *deadCount) countBatch(s *Step) {
	const batchLength = 4096
	q := d.queue
	if d.conn.closed || q.deleted {
		d.answer(s, nil, errNoSource)
		return
	}
	batch, last := nextBatch(q.between(d.next, d.last), d.mayMatch, d.needsRead, batchLength)
	q.withBodies(s, slices.DeleteFunc(slices.Clone(batch), func(it *queue.Item) bool { return !d.needsRead(it) }), func(s *Step) {
		for i, it := range batch {
			if !q.deleted && d.mayMatch(it) && (!d.needsBody(it) || d.matches(it, q.Envelope(it))) {
				d.add(it)
			}
			if d.selector != nil && i < len(batch)-1 && q.core.env.OverBudget() {
				last = it
				break
			}
		}
		switch {
		case len(d.groups) > maxDeadGroups:
			d.answer(s, nil, fault.New(fault.LimitExceeded, "the dead messages have more than %d origins and causes: choose some", maxDeadGroups))
		case last == nil:
			q.core.env.Later(d.chooseErrors)
		default:
			d.next = last.Seq + 1
			q.core.env.Later(d.countBatch)
		}
	})
}

func (d *deadCount) add(it *queue.Item) {
	row, _ := d.queue.deadRowOf(it)
	group := d.byKey[row.group]
	if group == nil {
		key := row.group.Value()
		group = &groupCount{DeadGroup: wire.DeadGroup{Origin: key.origin, Cause: key.cause, Oldest: it.Arrived}, byKey: map[uint64]*errorCount{}}
		d.byKey[row.group] = group
		d.groups = append(d.groups, group)
	}
	group.Count++
	group.Newest = it.Arrived
	same := group.byKey[row.errorKey]
	if same == nil && (d.perGroup == 0 || d.errors == maxCountedErrors) {
		return
	}
	if same == nil {
		same = &errorCount{DeadError: wire.DeadError{Key: row.errorKey}}
		group.byKey[row.errorKey] = same
		group.errors = append(group.errors, same)
		d.errors++
	}
	same.Count++
	same.example = it
}

func (d *deadCount) chooseErrors(s *Step) {
	slices.SortStableFunc(d.groups, func(x, y *groupCount) int { return cmp.Compare(y.Count, x.Count) })
	room := maxErrorsGiven
	for _, group := range d.groups {
		slices.SortFunc(group.errors, func(x, y *errorCount) int {
			return cmp.Or(cmp.Compare(y.Count, x.Count), cmp.Compare(y.example.Seq, x.example.Seq))
		})
		group.errors = group.errors[:min(len(group.errors), d.perGroup, room)]
		room -= len(group.errors)
		for _, e := range group.errors {
			e.Text, e.hasText = d.queue.core.deadLetters.errorTexts.byKey[e.Key]
			if !e.hasText {
				d.unread = append(d.unread, e)
			}
		}
	}
	slices.SortFunc(d.unread, func(x, y *errorCount) int { return cmp.Compare(x.example.Seq, y.example.Seq) })
	d.readErrors(s)
}

func (d *deadCount) readErrors(s *Step) {
	q := d.queue
	if len(d.unread) == 0 || d.conn.closed || q.deleted {
		d.answer(s, d.result(), nil)
		return
	}
	examples := oneRead(func(yield func(*queue.Item) bool) {
		_ = slices.ContainsFunc(d.unread, func(e *errorCount) bool { return !yield(e.example) })
	})
	batch := d.unread[:len(examples)]
	d.unread = d.unread[len(examples):]
	q.withBodies(s, examples, func(*Step) {
		for _, e := range batch {
			if !q.deleted && e.example.State() != queue.Gone {
				e.Text, e.hasText = deathOf(q.Envelope(e.example)).Detail, true
				q.core.deadLetters.errorTexts.add(e.Key, e.Text)
			}
		}
		q.core.env.Later(d.readErrors)
	})
}

// result leaves out an error whose example has left the DMQ meanwhile.
func (d *deadCount) result() []byte {
	groups := make([]wire.DeadGroup, len(d.groups))
	for i, group := range d.groups {
		groups[i] = group.DeadGroup
		for _, e := range group.errors {
			if e.hasText {
				groups[i].Errors = append(groups[i].Errors, e.DeadError)
			}
		}
	}
	return wire.Result(groups)
}
