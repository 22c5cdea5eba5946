// Package ordered reads maps in a fixed order. The rules use it wherever the order could
// reach a client, a peer or the store, so that a simulation can replay them.
package ordered

import (
	"cmp"
	"maps"
	"slices"
)

// Keys returns a map's keys in ascending order.
func Keys[K cmp.Ordered, V any](m map[K]V) []K { return slices.Sorted(maps.Keys(m)) }

// Values returns a map's values in the order of their keys. The map may change while they are used.
func Values[K cmp.Ordered, V any](m map[K]V) []V {
	values := make([]V, 0, len(m))
	for _, key := range Keys(m) {
		values = append(values, m[key])
	}
	return values
}
