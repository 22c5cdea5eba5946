package transfer

import (
	"fmt"

	"github.com/postbag/postbag/adapter/internal/ranges"
	"github.com/postbag/postbag/internal/codec"
)

const (
	// maxGroups is how many of a channel's groups are remembered. A sender asks
	// only about its newest, unless it was restored from a backup.
	maxGroups = 16
	// maxRuns bounds the gaps that are remembered below a group's floor.
	maxRuns = 256
)

// record is a group's verdicts so far.
type record struct {
	Group
	inOrder bool
	// next is the first number that is neither taken nor given up.
	next  uint64
	taken ranges.Set
	// floor is the sender's. Below forgotten, which is no higher, taken is not kept.
	floor, forgotten uint64
	closed           bool
	// failure is the verdict that closed the group, if it was one.
	failure Ruling
}

// verdict returns what has been decided about a number.
func (r *record) verdict(number uint64) (Verdict, string) {
	switch {
	case r.taken.Has(number):
		return Taken, ""
	case r.failure.First == number:
		return r.failure.Verdict, r.failure.Reason
	case number < r.forgotten:
		return Forgotten, ""
	case number < r.next:
		return Skipped, "the receiver had skipped its number"
	case r.closed:
		return Closed, ""
	}
	return Undecided, ""
}

// pass gives up whatever is missing below a number.
func (r *record) pass(number uint64) {
	if !r.closed {
		r.next = r.taken.FirstAbsent(max(r.next, number))
	}
}

func (r *record) raiseFloor(floor uint64) {
	r.floor = max(r.floor, floor)
	r.pass(floor)
	if r.taken.Runs() > maxRuns && r.floor < Finished && r.taken.HasAny(0, r.floor-1) {
		r.taken.RemoveBelow(r.floor)
		r.forgotten = r.floor
	}
}

func (r *record) code(c *codec.Coder) {
	r.Group.code(c)
	c.Bool(&r.inOrder)
	codeFloor(c, &r.next)
	r.taken.Code(c)
	codeFloor(c, &r.floor)
	codeFloor(c, &r.forgotten)
	c.Bool(&r.closed)
	r.failure.code(c)
}

// Memory is what a Sequencer needs stored, beside the messages that it holds.
// The zero value has seen nothing.
type Memory struct {
	// groups are in order, the current one last.
	groups []*record
}

func (m *Memory) code(c *codec.Coder) {
	codec.Slice(c, &m.groups, maxGroups, func(r **record, c *codec.Coder) {
		if c.Reading() {
			*r = new(record)
		}
		(*r).code(c)
	})
}

// Encode returns the memory's bytes.
func (m *Memory) Encode() []byte {
	c := codec.Writer(nil)
	m.code(c)
	return c.Data()
}

// DecodeMemory reads what Encode wrote.
func DecodeMemory(data []byte) (Memory, error) {
	var m Memory
	c := codec.Reader(data)
	m.code(c)
	if c.Err() != nil {
		return Memory{}, fmt.Errorf("the verdicts of a transfer: %w", c.Err())
	}
	return m, nil
}

// current is closed, with the number 0, before the first group.
func (m *Memory) current() *record {
	if len(m.groups) == 0 {
		return &record{closed: true}
	}
	return m.groups[len(m.groups)-1]
}

// recall returns the record of a group that is not newer than the current one.
func (m *Memory) recall(g Group) *record {
	for _, r := range m.groups {
		if r.Group == g {
			return r
		}
	}
	if len(m.groups) == maxGroups && g.Number < m.groups[0].Number {
		return &record{closed: true, forgotten: Finished}
	}
	return &record{closed: true} // it never opened here, so nothing of it was taken
}

func (m *Memory) open(g Group, inOrder bool) *record {
	if len(m.groups) == maxGroups {
		m.groups = m.groups[1:]
	}
	m.groups = append(m.groups, &record{Group: g, inOrder: inOrder, next: 1})
	return m.current()
}
