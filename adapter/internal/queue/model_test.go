package queue_test

import (
	"cmp"
	"maps"
	"slices"
	"testing"

	"pgregory.net/rapid"

	"github.com/postbag/postbag/adapter/internal/queue"
)

// entry is the model's idea of a message.
type entry struct {
	*queue.Item
	state  queue.State
	group  string
	holder *reader
	// reported says that its expiry was passed on during this hand-over.
	reported bool
}

func (e *entry) holdsUp() bool {
	return e.state == queue.PendingDead || (e.state == queue.Waiting && e.Past().Deliveries > 0)
}

type reader struct {
	*queue.Reader
	match func(*queue.Item) bool
}

var selectors = map[string]func(*queue.Item) bool{
	"":    nil,
	"odd": func(it *queue.Item) bool { return it.Seq%2 == 1 },
	// As one on JMSXDeliveryCount does, this changes its mind.
	"fresh":               func(it *queue.Item) bool { return it.Past().Deliveries == 0 },
	"key 1":               func(it *queue.Item) bool { return keyOf(it) == 1 },
	"key 2 or 3, and odd": func(it *queue.Item) bool { return keyOf(it) > 1 && keyOf(it) < 4 && it.Seq%2 == 1 },
}

// indexed holds the keys of the selectors that have any.
var indexed = map[string][]uint64{"key 1": {1}, "key 2 or 3, and odd": {2, 3}}

func keyOf(it *queue.Item) uint64 { return 1 + it.Seq%5 }

// model drives a queue as the broker does, and works out each answer by
// looking at every message.
type model struct {
	q       *queue.Queue
	now     int64
	lastSeq uint64
	entries []*entry
	readers []*reader
}

func TestQueueBehavesLikeAListThatIsSearchedEachTime(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		m := &model{q: queue.New(), now: 1}
		m.q.KeyOf = func(it *queue.Item, _ string) uint64 {
			if it.Body == nil {
				t.Fatalf("the index was given message %d without its body", it.Seq)
			}
			return keyOf(it)
		}
		m.q.Serial = rapid.IntRange(0, 5).Draw(t, "serial if 5") == 5
		m.open(t)
		m.open(t)
		steps := []func(*rapid.T){
			m.send, m.deliver, m.send, m.deliver, m.fail, m.deliver, m.giveBack, m.tick, m.deliver,
			m.settle, m.send, m.peekAbove, m.doom, m.spare, m.evict, m.open, m.close,
		}
		for range 150 {
			steps[rapid.IntRange(0, len(steps)-1).Draw(t, "step")](t)
			m.advance(t)
			m.check(t)
		}
	})
}

func (m *model) in(states ...queue.State) []*entry {
	return slices.DeleteFunc(slices.Clone(m.entries), func(e *entry) bool { return !slices.Contains(states, e.state) })
}

// withOne acts on one of the messages in the given states, if there are any.
func (m *model) withOne(t *rapid.T, act func(*entry), states ...queue.State) {
	if entries := m.in(states...); len(entries) > 0 {
		act(entries[rapid.IntRange(0, len(entries)-1).Draw(t, "message")])
	}
}

func (m *model) anyReader(t *rapid.T) *reader {
	return m.readers[rapid.IntRange(0, len(m.readers)-1).Draw(t, "reader")]
}

func (m *model) open(t *rapid.T) {
	key := rapid.SampledFrom(slices.Sorted(maps.Keys(selectors))).Draw(t, "selector")
	r := &reader{match: selectors[key]}
	var match func(*queue.Item) bool
	if r.match != nil {
		match = func(it *queue.Item) bool {
			if it.Body == nil {
				t.Fatalf("the selector was given message %d without its body", it.Seq)
			}
			return r.match(it)
		}
	}
	filter := queue.Filter{Name: key, Match: match, Keys: indexed[key]}
	if filter.Keys != nil {
		filter.Field = "key"
	}
	r.Reader = m.q.NewReader(filter)
	m.readers = append(m.readers, r)
}

func (m *model) close(t *rapid.T) {
	if closed := m.anyReader(t); len(m.readers) > 1 {
		m.q.CloseReader(closed.Reader)
		m.readers = slices.DeleteFunc(m.readers, func(r *reader) bool { return r == closed })
	}
}

var priorities = rapid.SampledFrom([]uint8{4, 4, 4, 0, 5, 9})

func (m *model) send(t *rapid.T) {
	m.lastSeq++
	it := &queue.Item{Seq: m.lastSeq, Size: uint32(m.lastSeq), Priority: priorities.Draw(t, "priority")}
	if ttl := rapid.SampledFrom([]int64{0, 0, 0, 2, 9}).Draw(t, "ttl"); ttl > 0 {
		it.Expires = m.now + ttl
	}
	if delay := rapid.SampledFrom([]int64{0, 0, 0, 3}).Draw(t, "delay"); delay > 0 {
		it.History = &queue.History{Due: m.now + delay}
	}
	if rapid.Bool().Draw(t, "with its body") {
		it.Body = new([]byte)
	}
	e := &entry{Item: it, group: rapid.SampledFrom([]string{"a", "", "b"}).Draw(t, "group")}
	m.q.Add(it, e.group, m.now)
	m.entries = append(m.entries, e)
	m.entered(e)
}

func (m *model) entered(e *entry) {
	e.state, e.reported = queue.Ready, false
	if e.Past().Due > m.now {
		e.state = queue.Waiting
	}
}

func (m *model) deliver(t *rapid.T) {
	r := m.anyReader(t)
	slept := r.View().IsAsleep()
	if e := m.next(t, r, -1, func() *queue.Item { return m.q.Next(r.Reader) }); e != nil {
		if slept {
			t.Fatalf("the reader's view slept through message %d", e.Seq)
		}
		m.q.Take(e.Item, r.Reader)
		e.state, e.holder = queue.InFlight, r
	}
}

func (m *model) peekAbove(t *rapid.T) {
	r, priority := m.anyReader(t), priorities.Draw(t, "priority")
	m.next(t, r, int(priority), func() *queue.Item { return m.q.NextAbove(r.Reader, priority) })
}

// next checks the queue's answer, once it has all the bodies that it asks for.
func (m *model) next(t *rapid.T, r *reader, abovePriority int, ask func() *queue.Item) *entry {
	var got, want uint64
	it := ask()
	for ; it != nil && it.Body == nil; it = ask() {
		it.Body = new([]byte)
	}
	if it != nil {
		got = it.Seq
	}
	var first *entry
	for _, e := range m.readyInOrder() {
		if int(e.Priority) > abovePriority && (r.match == nil || r.match(e.Item)) && !m.blocked(e, r) {
			first, want = e, e.Seq
			break
		}
	}
	if got != want {
		t.Fatalf("the next message is %d, want %d", got, want)
	}
	return first
}

func (m *model) readyInOrder() []*entry {
	ready := m.in(queue.Ready)
	slices.SortStableFunc(ready, func(a, b *entry) int { return cmp.Compare(b.Priority, a.Priority) })
	return ready
}

func (m *model) blocked(e *entry, r *reader) bool {
	return slices.ContainsFunc(m.entries, func(other *entry) bool {
		out := other.state == queue.InFlight
		// A message that has been delivered before goes first.
		retry := other.state == queue.Ready && other.Past().Deliveries > 0
		fresh := e.Past().Deliveries == 0
		if m.q.Serial {
			ahead := other.Priority > e.Priority || (other.Priority == e.Priority && other.Seq < e.Seq)
			return out || other.holdsUp() || (retry && (fresh || ahead))
		}
		return e.group != "" && other.group == e.group && (other.holdsUp() || (out && other.holder != r) || (retry && fresh))
	})
}

func (m *model) fail(t *rapid.T) {
	m.withOne(t, func(e *entry) {
		fail(m.q, e.Item, m.now, rapid.Int64Range(0, 3).Draw(t, "retry delay"))
		m.entered(e)
	}, queue.InFlight)
}

func (m *model) giveBack(t *rapid.T) { m.withOne(t, m.putBack, queue.InFlight) }
func (m *model) spare(t *rapid.T)    { m.withOne(t, m.putBack, queue.PendingDead) }

func (m *model) putBack(e *entry) {
	m.q.Return(e.Item, m.now)
	m.entered(e)
}

func (m *model) doom(t *rapid.T) {
	m.withOne(t, func(e *entry) {
		m.q.MarkDead(e.Item)
		e.state = queue.PendingDead
	}, queue.InFlight, queue.Ready, queue.Waiting)
}

// settle is an acknowledgement and a move to the DMQ, and sometimes a purge.
func (m *model) settle(t *rapid.T) {
	remove := func(e *entry) {
		m.q.Remove(e.Item)
		m.entries = slices.DeleteFunc(m.entries, func(other *entry) bool { return other == e })
		if e.State() != queue.Gone || m.q.Get(e.Seq) != nil {
			t.Fatalf("message %d is still there", e.Seq)
		}
	}
	m.withOne(t, remove, queue.InFlight)
	m.withOne(t, remove, queue.PendingDead)
	if rapid.Bool().Draw(t, "purge") {
		m.withOne(t, remove, queue.Ready, queue.Waiting)
	}
}

func (m *model) evict(*rapid.T) {
	for _, e := range m.entries {
		e.Body = nil
	}
}

func (m *model) tick(t *rapid.T) { m.now += rapid.Int64Range(1, 3).Draw(t, "ticks") }

func (e *entry) awaitsExpiry() bool {
	return e.Expires != 0 && e.state != queue.PendingDead && !e.reported
}

func (m *model) advance(t *rapid.T) {
	var got, want []uint64
	m.q.Advance(m.now, func(it *queue.Item) { got = append(got, it.Seq) })
	for _, e := range m.entries {
		switch {
		case e.awaitsExpiry() && e.Expires <= m.now:
			want = append(want, e.Seq)
			e.reported = true
			if e.state != queue.InFlight {
				e.state = queue.PendingDead
			}
		case e.state == queue.Waiting:
			m.entered(e)
		}
	}
	slices.Sort(got)
	if !slices.Equal(got, want) {
		t.Fatalf("messages %v expired, want %v", got, want)
	}
}

func (m *model) check(t *rapid.T) {
	ready := m.readyInOrder()
	counts := queue.Counts{Depth: len(m.entries), Ready: len(ready), Waiting: len(m.in(queue.Waiting)), InFlight: len(m.in(queue.InFlight))}
	deadline := queue.Never
	for _, e := range m.entries {
		if e.State() != e.state || e.Group() != e.group {
			t.Fatalf("message %d is in state %d and group %q, want %d and %q", e.Seq, e.State(), e.Group(), e.state, e.group)
		}
		counts.Bytes += int64(e.Size)
		if e.awaitsExpiry() {
			deadline = min(deadline, e.Expires)
		}
		if e.state == queue.Waiting {
			deadline = min(deadline, e.History.Due)
		}
	}
	if m.q.Counts() != counts || m.q.NextDeadline() != deadline {
		t.Fatalf("got %+v and the deadline %d, want %+v and %d", m.q.Counts(), m.q.NextDeadline(), counts, deadline)
	}
	same := func(it *queue.Item, e *entry) bool { return it == e.Item }
	if !slices.EqualFunc(slices.Collect(m.q.From(0)), m.entries, same) {
		t.Fatal("From is not in order of arrival")
	}
	if len(ready) > 0 && !slices.EqualFunc(slices.Collect(m.q.ReadyFrom(ready[0].Item)), ready, same) {
		t.Fatal("ReadyFrom is not in order of delivery")
	}
}
