package queue

import (
	"strconv"
	"strings"
	"testing"
)

func TestA5_TheGroupsThatAreRememberedAreBoundedAndTheOldestIsForgotten(t *testing.T) {
	const nameBytes, groups = 64 << 10, 2 * maxEmptyGroupBytes / (64 << 10)
	q := New()
	q.EmptyGroups = new(EmptyGroups)
	r := q.NewReader(Filter{})
	var seq uint64
	isNew := func(group int) bool {
		seq++
		it := &Item{Seq: seq}
		q.Add(it, strconv.Itoa(group)+strings.Repeat(" ", nameBytes), 0)
		q.Take(q.Next(r), r)
		defer q.Remove(it)
		return q.AssignGroup(it)
	}
	for group := range groups {
		isNew(group)
	}
	if len(q.groups) > groups/2 || isNew(groups-1) || !isNew(0) {
		t.Fatalf("%d of %d groups are remembered, or not the newest", len(q.groups), groups)
	}
	q.CloseReader(r)
	if len(q.groups) != 0 || q.EmptyGroups.bytes != 0 {
		t.Fatalf("%d groups and %d bytes outlast their reader", len(q.groups), q.EmptyGroups.bytes)
	}
}
