package store

import (
	"cmp"
	"maps"
	"slices"
)

// Load calls a Loader in the order that it is promised. The state has no envelopes, so
// loadMessages passes on each queue's messages. It may correct that queue's state.
func (s *State) Load(into Loader, loadMessages func(queue uint64) error) error {
	for _, name := range sortedKeys(s.Values) {
		if err := into.LoadValue(name, s.Values[name]); err != nil {
			return err
		}
	}
	for _, id := range sortedKeys(s.Queues) {
		q := s.Queues[id]
		if err := into.LoadQueue(id, q.Definition, q.LastSeq); err != nil {
			return err
		}
		if err := loadMessages(id); err != nil {
			return err
		}
	}
	into.LoadLastQueue(s.LastQueue)
	for _, id := range sortedKeys(s.Connections) {
		connection := s.Connections[id]
		into.LoadConnection(id, connection.Seen, connection.Applied.Clone())
	}
	return nil
}

func sortedKeys[K cmp.Ordered, V any](m map[K]V) []K { return slices.Sorted(maps.Keys(m)) }
