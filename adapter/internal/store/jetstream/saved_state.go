package jetstream

import (
	"bytes"
	"cmp"
	"math"

	"github.com/postbag/postbag/adapter/internal/ranges"
	"github.com/postbag/postbag/adapter/internal/store"
	"github.com/postbag/postbag/internal/codec"
)

// The state's stream holds a chain of entries. The first has the whole state with the index rows, and each
// later one what has changed. So a checkpoint costs no more for the messages, queues and errors that it does not touch.

// stateChanges names what the next entry must hold.
type stateChanges struct {
	// queues holds the numbers of the messages that have a new history, or nil.
	queues              map[uint64]*ranges.Set
	connections, values map[string]bool
}

func newStateChanges() stateChanges {
	return stateChanges{map[uint64]*ranges.Set{}, map[string]bool{}, map[string]bool{}}
}

func (c stateChanges) noteQueue(id uint64) {
	if _, noted := c.queues[id]; !noted {
		c.queues[id] = nil
	}
}

func (c stateChanges) note(op store.Op) {
	switch op := op.(type) {
	case *store.Put:
		for added := range op.All {
			c.noteQueue(added.Queue)
		}
	case *store.Settle:
		c.noteQueue(op.Queue)
	case *store.MarkInFlight:
		c.noteQueue(op.Queue)
	case *store.Requeue:
		c.noteQueue(op.Queue)
	case *store.Define:
		c.noteQueue(op.Queue)
	case *store.Drop:
		c.noteQueue(op.Queue)
	case *store.Reserve:
		c.noteQueue(op.Queue)
	case *store.SetHistory:
		if c.queues[op.Queue] == nil {
			c.queues[op.Queue] = new(ranges.Set)
		}
		c.queues[op.Queue].Add(op.Seq)
	case *store.TouchClient:
		c.connections[op.Connection] = true
	case *store.RequestApplied:
		c.connections[op.Connection] = true
	case *store.ForgetClient:
		c.connections[op.Connection] = true
	case *store.SetValue:
		c.values[op.Name] = true
	}
}

// everythingIn returns the changes that lead from nothing to a state.
func everythingIn(s *store.State) stateChanges {
	all := newStateChanges()
	for id, q := range s.Queues {
		all.queues[id] = new(ranges.Set)
		for seq := range q.Histories {
			all.queues[id].Add(seq)
		}
	}
	for id := range s.Connections {
		all.connections[id] = true
	}
	for name := range s.Values {
		all.values[name] = true
	}
	return all
}

// The kinds of item in an entry, after its header.
const (
	queueItem uint8 = iota + 1
	droppedQueueItem
	historyItem
	segmentItem
	connectionItem
	forgottenConnectionItem
	valueItem
	// detailItem is a text, which the entry's later histories name by its place among those.
	detailItem
)

// entryHeader starts an entry.
type entryHeader struct {
	// previous is the last record of the entry that it follows, or 0 if it is whole.
	previous            uint64
	position, lastQueue uint64
}

func (h *entryHeader) code(c *codec.Coder) {
	codec.Uint(c, &h.previous)
	codec.Uint(c, &h.position)
	codec.Uint(c, &h.lastQueue)
}

// stateEntry is what one entry holds.
type stateEntry struct {
	previous uint64
	state    *store.State
	changes  stateChanges
	segments []queueSegment
}

// write calls itemEnded after each item, which may send what the coder holds.
func (e stateEntry) write(c *codec.Coder, itemEnded func()) {
	begin := func(kind uint8) {
		itemEnded()
		codec.Uint(c, &kind)
	}
	(&entryHeader{e.previous, e.state.Position, e.state.LastQueue}).code(c)
	details := map[string]uint64{}
	for id, histories := range e.changes.queues {
		q := e.state.Queues[id]
		if q == nil {
			begin(droppedQueueItem)
			codec.Uint(c, &id)
			continue
		}
		begin(queueItem)
		codec.Uint(c, &id)
		codeQueue(c, q)
		for seq := range cmp.Or(histories, new(ranges.Set)).All {
			history, found := q.Histories[seq]
			if !found {
				continue
			}
			detail, written := details[history.Detail]
			if !written {
				detail = uint64(len(details))
				details[history.Detail] = detail
				begin(detailItem)
				codec.String(c, &history.Detail)
			}
			begin(historyItem)
			codec.Uint(c, &seq)
			codec.String(c, &history.Encoded)
			codec.Uint(c, &detail)
		}
	}
	for _, saved := range e.segments {
		if saved.segment.rows.count > 0 {
			begin(segmentItem)
			codec.Uint(c, &saved.queue.id)
			codeSegment(c, saved.segment, nil)
		}
	}
	for id := range e.changes.connections {
		connection := e.state.Connections[id]
		if connection == nil {
			begin(forgottenConnectionItem)
			codec.String(c, &id)
			continue
		}
		begin(connectionItem)
		codec.String(c, &id)
		codeConnection(c, connection)
	}
	for name := range e.changes.values {
		begin(valueItem)
		codec.String(c, &name)
		c.Bytes(new(e.state.Values[name]))
	}
}

func codeQueue(c *codec.Coder, q *store.QueueState) {
	c.Bytes(&q.Definition)
	codec.Uint(c, &q.LastSeq)
	q.Live.Code(c)
	q.InFlight.Code(c)
}

func codeConnection(c *codec.Coder, connection *store.ConnectionState) {
	codec.Int(c, &connection.Seen)
	connection.Applied.Code(c)
}

// packName is what identifies a pack, with what else is saved of it.
type packName struct {
	stream, first, last, records uint64
	tag                          uint32
	bytes                        int64
}

// codeSegment needs packNamed only to read.
func codeSegment(c *codec.Coder, seg *segment, packNamed func(packName) *pack) {
	codec.Uint(c, &seg.first)
	c.Bytes(&seg.rows.data)
	codec.Slice(c, &seg.rows.packs, math.MaxInt32, func(p **pack, c *codec.Coder) {
		var name packName
		if known := *p; known != nil {
			name = packName{known.stream.id, known.first, known.last, known.records, known.tag, known.bytes}
		}
		codec.Uint(c, &name.stream)
		codec.Uint(c, &name.first)
		codec.Uint(c, &name.last)
		codec.Uint(c, &name.records)
		codec.Uint(c, &name.tag)
		codec.Int(c, &name.bytes)
		if c.Reading() {
			*p = packNamed(name)
		}
	})
}

// savedState is the sum of the entries that have been read. Its histories and rows may be those of settled messages.
type savedState struct {
	*store.State
	// segments go by queue, and then by their first numbers.
	segments map[uint64]map[uint64]*segment
}

func newSavedState() savedState {
	return savedState{store.NewState(), map[uint64]map[uint64]*segment{}}
}

// readItems applies an entry, whose header has been read. It keeps none of the entry's memory.
func (s savedState) readItems(c *codec.Coder, packNamed func(packName) *pack) {
	var q *store.QueueState
	var details []string
	for c.More() {
		var kind uint8
		var number uint64
		var name string
		codec.Uint(c, &kind)
		if kind <= segmentItem {
			codec.Uint(c, &number)
		} else {
			codec.String(c, &name)
		}
		switch {
		case kind == queueItem:
			q = &store.QueueState{Histories: map[uint64]store.History{}}
			if earlier := s.Queues[number]; earlier != nil {
				q.Histories = earlier.Histories
			}
			codeQueue(c, q)
			q.Definition = bytes.Clone(q.Definition)
			s.Queues[number] = q
		case kind == droppedQueueItem:
			delete(s.Queues, number)
		case kind == historyItem && q != nil:
			q.Histories[number] = readHistory(c, details)
		case kind == detailItem:
			details = append(details, name)
		case kind == segmentItem:
			seg := new(segment)
			codeSegment(c, seg, packNamed)
			seg.rows.data = bytes.Clone(seg.rows.data)
			if s.segments[number] == nil {
				s.segments[number] = map[uint64]*segment{}
			}
			s.segments[number][seg.first] = seg
		case kind == connectionItem:
			s.Connections[name] = &store.ConnectionState{Applied: new(ranges.Set)}
			codeConnection(c, s.Connections[name])
		case kind == forgottenConnectionItem:
			delete(s.Connections, name)
		case kind == valueItem:
			var value []byte
			c.Bytes(&value)
			s.Apply(&store.SetValue{Name: name, Value: bytes.Clone(value)})
		default:
			c.Fail("an item of kind %d is not known to this version", kind)
		}
	}
}

func readHistory(c *codec.Coder, details []string) (history store.History) {
	var detail uint64
	codec.String(c, &history.Encoded)
	codec.Uint(c, &detail)
	if detail >= uint64(len(details)) {
		c.Fail("a history names text %d of %d", detail, len(details))
		return history
	}
	history.Detail = details[detail]
	return history
}
