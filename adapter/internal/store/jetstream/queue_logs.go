package jetstream

import (
	"cmp"
	"maps"
	"math/rand/v2"
	"slices"
	"sync"
	"time"

	"github.com/postbag/postbag/adapter/internal/ranges"
	"github.com/postbag/postbag/adapter/internal/store"
)

// rowBytes is about what a copy of a message adds to the disk, beside its body.
const rowBytes = 16

// queueLogs holds every queue's log, and the streams of their bodies. The journal adds to the tails, and anyone reads.
type queueLogs struct {
	streamClient
	// The fields down to mu are the checkpoint's alone.
	streams map[uint64]*packStream
	// tag tells this master's packs from others that had their records' numbers before a power cut.
	tag            uint32
	stale, unsaved []queueSegment
	dropped        []uint64
	rows           int64
	// relocated holds the packs that the saved state may still name.
	relocated []*pack
	// createAfter is when the cluster is next asked for a stream, after it has refused one.
	createAfter time.Time

	recent packCache

	mu        sync.Mutex
	byQueue   map[uint64]*queueLog
	withTail  map[uint64]*queueLog
	tailBytes int64
	snapshots []*snapshot
	// unpinned says that a snapshot has ended, so that any segment may be stale.
	unpinned bool
}

type queueSegment struct {
	queue   *queueLog
	segment *segment
}

func (logs *queueLogs) init(a streamClient) {
	logs.streamClient = a
	logs.streams = map[uint64]*packStream{}
	logs.tag = rand.Uint32() | 1
	logs.byQueue = map[uint64]*queueLog{}
	logs.withTail = map[uint64]*queueLog{}
}

// logOf needs mu, except during recovery.
func (logs *queueLogs) logOf(queue uint64) *queueLog {
	ql := logs.byQueue[queue]
	if ql == nil {
		ql = &queueLog{id: queue}
		logs.byQueue[queue] = ql
	}
	return ql
}

// addToTails makes new messages readable, and returns their size.
func (logs *queueLogs) addToTails(ops []store.Op) (bytes int64) {
	logs.mu.Lock()
	defer logs.mu.Unlock()
	before := logs.tailBytes
	for _, op := range ops {
		put, isPut := op.(*store.Put)
		if !isPut {
			continue
		}
		b := bodyOf(put)
		for added := range put.All {
			logs.addToTail(logs.logOf(added.Queue), tailMessage{added.Seq, added.Expires, b})
		}
	}
	return logs.tailBytes - before
}

func bodyOf(put *store.Put) *body {
	return &body{envelope: put.Envelope, arrived: put.Arrived, shared: len(put.Copies) > 0, borrowed: put.Borrowed}
}

func (logs *queueLogs) addToTail(ql *queueLog, m tailMessage) {
	if len(ql.tail) == 0 {
		logs.withTail[ql.id] = ql
	}
	ql.tail = append(ql.tail, m)
	if m.body.users == 0 {
		logs.tailBytes += int64(len(m.body.envelope))
	}
	m.body.users++
	logs.tailBytes += rowBytes
}

// tailThrough returns a queue's tail up to a number. It stays valid without the lock, until trimTail.
func (logs *queueLogs) tailThrough(ql *queueLog, seq uint64) []tailMessage {
	logs.mu.Lock()
	defer logs.mu.Unlock()
	end, found := searchTail(ql.tail, seq)
	if found {
		end++
	}
	return ql.tail[:end:end]
}

// trimTail removes the first messages of a tail, but for those to keep, which are among them and in order.
func (logs *queueLogs) trimTail(ql *queueLog, count int, keep []tailMessage) {
	logs.mu.Lock()
	defer logs.mu.Unlock()
	for _, m := range keep {
		m.body.users++
	}
	for _, m := range ql.tail[:count] {
		m.body.users--
		if m.body.users == 0 {
			logs.tailBytes -= int64(len(m.body.envelope))
		}
	}
	removed := count - len(keep)
	logs.tailBytes -= int64(removed * rowBytes)
	copy(ql.tail[removed:], keep)
	clear(ql.tail[:removed])
	ql.tail = ql.tail[removed:]
	if len(ql.tail) == 0 {
		ql.tail = nil
		delete(logs.withTail, ql.id)
	}
}

func (logs *queueLogs) uncopiedBytes() int64 {
	logs.mu.Lock()
	defer logs.mu.Unlock()
	return logs.tailBytes
}

// existingLog returns nil for a queue that has had no message.
func (logs *queueLogs) existingLog(queue uint64) *queueLog {
	logs.mu.Lock()
	defer logs.mu.Unlock()
	return logs.byQueue[queue]
}

// allLogs is in order of ID.
func (logs *queueLogs) allLogs(among map[uint64]*queueLog) []*queueLog {
	logs.mu.Lock()
	all := slices.Collect(maps.Values(among))
	logs.mu.Unlock()
	slices.SortFunc(all, func(a, b *queueLog) int { return cmp.Compare(a.id, b.id) })
	return all
}

// neededIn returns a test of rising numbers: whether a queue's message is unsettled, or in a snapshot.
func (logs *queueLogs) neededIn(s *store.State, queue uint64) func(seq uint64) bool {
	var cursors []*ranges.Cursor
	for _, state := range append(logs.pinnedStates(), s) {
		if q := state.Queues[queue]; q != nil {
			cursors = append(cursors, q.Live.Cursor())
		}
	}
	return func(seq uint64) bool {
		return slices.ContainsFunc(cursors, func(c *ranges.Cursor) bool { return c.Has(seq) })
	}
}
