package network

import (
	"slices"
	"strings"

	"github.com/postbag/postbag/internal/message"
)

// tree is the shortest route from each broker to one root. All who have the same
// map find the same, so a message never goes round.
type tree map[string]Route

// Route is the first step to a broker, and the number of steps. It is zero if there is none.
type Route struct {
	Via  string
	Hops int
}

// treeKey names the brokers that refuse a destination, so that destinations which
// are treated alike share a tree.
type treeKey struct{ root, refusers string }

// treeTo takes the zero Destination for one that no filter stops.
func (m *Map) treeTo(root string, d message.Destination) tree {
	var refusers []string
	for _, b := range m.filtered {
		if d.Name != "" && !b.filter.Allows(d) {
			refusers = append(refusers, b.name)
		}
	}
	key := treeKey{root, strings.Join(refusers, "\n")}
	if t, known := m.trees[key]; known {
		return t
	}
	if len(m.trees) >= 4*MaxBrokers {
		clear(m.trees)
	}
	t := tree{}
	m.trees[key] = t
	if m.brokers[root] == nil || slices.Contains(refusers, root) {
		return t
	}
	t[root] = Route{}
	for reached := []string{root}; len(reached) > 0; reached = reached[1:] {
		from := reached[0]
		for _, name := range m.brokers[from].neighbours {
			next := m.brokers[name]
			if _, seen := t[name]; seen || next == nil || slices.Contains(refusers, name) {
				continue
			}
			// A broker that has died still lists its neighbours, so both ends must.
			if _, mutual := slices.BinarySearch(next.neighbours, from); mutual {
				t[name], reached = Route{from, t[from].Hops + 1}, append(reached, name)
			}
		}
	}
	return t
}

// RouteTo returns how a destination's messages get from here to a broker.
func (m *Map) RouteTo(name string, d message.Destination) Route {
	return m.treeTo(name, d)[m.self.name]
}

// Reaches reports whether there is any route to a broker.
func (m *Map) Reaches(name string) bool { return m.RouteTo(name, message.Destination{}).Hops > 0 }

// HasFilters reports whether the route can depend on the destination.
func (m *Map) HasFilters() bool { return len(m.filtered) > 0 }

// Feeds returns how far a neighbour's messages have to go to reach consumers at
// origin, if their route is through this broker and within its limit. Otherwise it is 0.
func (m *Map) Feeds(neighbour, origin string, d message.Destination) (hops int) {
	if route := m.treeTo(origin, d)[neighbour]; route.Via == m.self.name && route.Hops <= m.maxHops {
		return route.Hops
	}
	return 0
}
