package jetstream

import (
	"github.com/postbag/postbag/internal/codec"
)

// stateChain is the entries that the state's stream holds.
type stateChain struct {
	log log
	// last is the last record of the newest entry. It is 0 if the next must be whole.
	last uint64
	// wholeBytes is the size of the first entry, and bytes that of all.
	wholeBytes, bytes int64
	// mostRows is the most index rows that there have been since the first.
	mostRows int64
	changes  stateChanges
	// hasSaved says that this master has written an entry, after which no earlier master can.
	hasSaved bool
}

// isWasteful reports whether most of the chain is likely to be out of date.
func (c *stateChain) isWasteful(rows int64) bool {
	const negligible = 1 << 20
	return c.bytes > negligible && (c.bytes > 2*c.wholeBytes || rows < c.mostRows/2)
}

// saveState adds an entry to the chain. It returns the last record that is no longer needed, or 0.
func (s *Store) saveState() (obsolete uint64, err error) {
	chain, logs := &s.checkpoints.chain, &s.queueLogs
	entry := stateEntry{chain.last, s.checkpoints.state, chain.changes, logs.unsaved}
	isWhole := chain.last == 0 || (chain.isWasteful(logs.rows) && s.Space.fitsCheckpoint(chain.bytes))
	if isWhole {
		entry = stateEntry{state: entry.state, changes: everythingIn(entry.state)}
		for _, ql := range logs.allLogs(logs.byQueue) {
			for _, seg := range ql.segments {
				entry.segments = append(entry.segments, queueSegment{ql, seg})
			}
		}
	}
	if !s.Space.fitsCheckpoint(entry.size()) {
		return 0, errNoRoom
	}

	before := chain.log.last
	w := chain.log.newEntry(s.ctx)
	entry.write(w.Coder, w.sendFullParts)
	size, err := w.finish()
	if err != nil {
		return 0, err
	}
	if isWhole {
		obsolete = before
		chain.wholeBytes, chain.bytes, chain.mostRows = size, 0, 0
	}
	chain.last = chain.log.last
	chain.bytes += size
	chain.mostRows = max(chain.mostRows, logs.rows)
	chain.changes = newStateChanges()
	chain.hasSaved = true
	for _, saved := range logs.unsaved {
		saved.segment.unsaved = false
	}
	hold(logs.relocated, -1)
	logs.unsaved, logs.relocated = nil, nil
	return obsolete, nil
}

// size encodes the entry, and keeps none of it.
func (e stateEntry) size() (bytes int64) {
	c := codec.Writer(nil)
	discard := func() {
		bytes += int64(len(c.Data()))
		*c = *codec.Writer(c.Data()[:0])
	}
	e.write(c, discard)
	discard()
	return bytes
}
