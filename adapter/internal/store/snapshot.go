package store

import "cmp"

// MessageReader visits some of a queue's messages in order, and fails if any is missing.
type MessageReader func(queue uint64, seqs []uint64, visit func(*Message) error) error

// Definitions does the work of [Snapshot.Queues].
func (s *State) Definitions(yield func(definition []byte, messages uint64) bool) {
	for _, id := range sortedKeys(s.Queues) {
		q := s.Queues[id]
		if !yield(q.Definition, q.Live.Len()) {
			return
		}
	}
}

// WriteEntries does the work of [Snapshot.Entries].
func (s *State) WriteEntries(add func(entry []byte) error, read MessageReader) error {
	w := &entryWriter{add: add}
	s.writeValuesAndConnections(w.write)
	for _, id := range sortedKeys(s.Queues) {
		if err := w.writeQueue(id, s.Queues[id], read); err != nil {
			return cmp.Or(w.err, err)
		}
	}
	w.write(&Reserve{Key{Queue: s.LastQueue}})
	w.flush()
	return w.err
}

// OpsWithoutMessages returns the ops that make an empty state equal to s, but for which messages exist.
func (s *State) OpsWithoutMessages() (ops []Op) {
	s.writeValuesAndConnections(func(op Op) { ops = append(ops, op) })
	for _, id := range sortedKeys(s.Queues) {
		q := s.Queues[id]
		ops = append(ops, &Define{id, q.Definition}, &Reserve{Key{id, q.LastSeq}})
		for _, seq := range sortedKeys(q.Histories) {
			ops = append(ops, &SetHistory{Key{id, seq}, q.Histories[seq]})
		}
		for seq := range q.InFlight.All {
			ops = append(ops, &MarkInFlight{Key{id, seq}})
		}
	}
	return append(ops, &Reserve{Key{Queue: s.LastQueue}})
}

func (s *State) writeValuesAndConnections(write func(Op)) {
	for _, name := range sortedKeys(s.Values) {
		write(&SetValue{name, s.Values[name]})
	}
	for _, id := range sortedKeys(s.Connections) {
		connection := s.Connections[id]
		write(&TouchClient{id, connection.Seen})
		for request := range connection.Applied.All {
			write(&RequestApplied{Connection: id, Request: request})
		}
	}
}

// entryWriter gathers ops into entries. After an error it does nothing.
type entryWriter struct {
	add   func([]byte) error
	entry []byte
	err   error
}

func (w *entryWriter) writeQueue(id uint64, q *QueueState, read MessageReader) error {
	const messagesPerRead = 1000
	w.write(&Define{id, q.Definition})
	put := func(m *Message) error {
		w.write(&Put{Message: *m})
		if history, ok := q.Histories[m.Seq]; ok {
			w.write(&SetHistory{m.Key, history})
		}
		if q.InFlight.Has(m.Seq) {
			w.write(&MarkInFlight{m.Key})
		}
		return w.err
	}
	seqs := make([]uint64, 0, messagesPerRead)
	for seq := range q.Live.All {
		seqs = append(seqs, seq)
		if len(seqs) < messagesPerRead && seq != q.Live.Last() {
			continue
		}
		if err := read(id, seqs, put); err != nil {
			return err
		}
		seqs = seqs[:0]
	}
	w.write(&Reserve{Key{id, q.LastSeq}})
	return w.err
}

func (w *entryWriter) write(op Op) {
	const entryBytes = 1 << 20
	w.entry = EncodeOps(w.entry, []Op{op})
	if len(w.entry) >= entryBytes {
		w.flush()
	}
}

func (w *entryWriter) flush() {
	if w.err == nil && len(w.entry) > 0 {
		w.err = w.add(w.entry)
	}
	w.entry = w.entry[:0]
}
