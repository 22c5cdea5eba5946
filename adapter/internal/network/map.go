package network

import (
	"cmp"
	"fmt"
	"iter"
	"maps"
	"slices"

	"github.com/postbag/postbag/adapter/internal/ordered"
	"github.com/postbag/postbag/internal/message"
)

// Map is the network as one broker knows it. It keeps the last advert of a broker
// that has gone, so that each link need carry only what is news.
type Map struct {
	self     *broker
	maxHops  int
	brokers  map[string]*broker
	trees    map[treeKey]tree
	filtered []*broker
	// TopologyVersion rises whenever a route may have changed.
	TopologyVersion uint64
	own
	remoteInterests
}

type broker struct {
	name       string
	version    uint64
	neighbours []string
	filter     Filter
	interests  map[Interest]bool
	bytes      int
	served     map[Interest]*remoteInterest
}

// own is this broker's interests, and what the others have yet to hear.
type own struct {
	holders map[Interest]int
	changed map[Interest]bool
	// topologyChanged says that the neighbours have changed, and whole that all must be said again.
	topologyChanged, whole bool
	// outbid is a version of this broker's name, from another instance, that is above its own.
	outbid uint64
}

// NewMap starts with a version above those of the broker's earlier instances, if it can.
func NewMap(self string, version uint64, filter Filter, maxHops int) *Map {
	m := &Map{
		maxHops: maxHops, brokers: map[string]*broker{}, trees: map[treeKey]tree{},
		own:             own{holders: map[Interest]int{}, changed: map[Interest]bool{}},
		remoteInterests: remoteInterests{byDestination: map[message.Destination]map[*remoteInterest]bool{}, unsaved: map[string]*broker{}},
	}
	m.self = m.broker(self)
	m.self.version, m.self.filter = version, filter
	m.recomputeRoutes(0)
	return m
}

func (m *Map) broker(name string) *broker {
	if m.brokers[name] == nil {
		m.brokers[name] = &broker{name: name, interests: map[Interest]bool{}, served: map[Interest]*remoteInterest{}}
	}
	return m.brokers[name]
}

// Brokers returns the names of the others, in order.
func (m *Map) Brokers() []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(m.brokers)), func(name string) bool { return name == m.self.name })
}

func (b *broker) set(i Interest, present bool) {
	if size := len(i.Destination.Name) + len(i.Selector); present && !b.interests[i] {
		b.interests[i], b.bytes = true, b.bytes+size
	} else if !present && b.interests[i] {
		delete(b.interests, i)
		b.bytes -= size
	}
}

// IsFull reports whether this broker may announce no more.
func (m *Map) IsFull() bool {
	return len(m.holders) >= maxInterests || m.self.bytes >= maxInterestBytes
}

// Hold counts one more, or one fewer, of the things here that have an interest.
func (m *Map) Hold(i Interest, change int) {
	// The subscription applies a long selector by itself.
	const longestSelector = 1024
	if len(i.Selector) > longestSelector {
		i.Selector = ""
	}
	if !i.passes(m.self.filter) {
		return
	}
	m.holders[i] += change
	if m.holders[i] == 0 {
		delete(m.holders, i)
	}
	m.changed[i] = true
	m.self.set(i, m.holders[i] > 0)
}

// SetNeighbours says which brokers this one has bridges to.
func (m *Map) SetNeighbours(names []string, now int64) {
	m.self.neighbours, m.topologyChanged = slices.Sorted(slices.Values(names)), true
	m.recomputeRoutes(now)
}

// News returns the advert that the neighbours are owed, or nil.
func (m *Map) News() *Advert {
	if !m.topologyChanged && !m.whole && len(m.changed) == 0 {
		return nil
	}
	m.self.version++
	a := m.self.advert(m.whole || len(m.changed) > maxInterests)
	for _, i := range inOrder(m.changed) {
		if m.self.interests[i] && !a.Full {
			a.Add = append(a.Add, i)
		} else if !a.Full {
			a.Remove = append(a.Remove, i)
		}
	}
	m.changed, m.topologyChanged, m.whole = map[Interest]bool{}, false, false
	return a
}

// inOrder keeps the order of a map out of what is sent and stored.
func inOrder[V any](interests map[Interest]V) []Interest {
	return slices.SortedFunc(maps.Keys(interests), Interest.compare)
}

func (i Interest) compare(other Interest) int {
	return cmp.Or(
		cmp.Compare(i.Destination.Name, other.Destination.Name),
		cmp.Compare(i.Selector, other.Selector),
		cmp.Compare(i.flags(), other.flags()),
	)
}

func (i Interest) flags() (flags int) {
	if i.Destination.Topic {
		flags |= 1
	}
	if i.Durable {
		flags |= 2
	}
	return flags
}

func (b *broker) advert(full bool) *Advert {
	a := &Advert{Origin: b.name, Version: b.version, Full: full, Neighbours: b.neighbours, Filter: b.filter}
	if full {
		a.Add = inOrder(b.interests)
	}
	return a
}

// Everything yields what a new neighbour is told. It follows News.
func (m *Map) Everything() iter.Seq[*Advert] {
	return func(yield func(*Advert) bool) {
		for _, b := range ordered.Values(m.brokers) {
			if b.version > 0 && !yield(b.advert(true)) {
				return
			}
		}
	}
}

// Reassert takes this broker's name back from an advert of another instance: one whose
// clock was ahead, or another broker of that name. It reports whether there was one.
func (m *Map) Reassert(now int64) bool {
	if m.outbid <= m.self.version {
		return false
	}
	// The leap keeps clear of that instance's later versions, and of another instance's leap.
	const leap = 1 << 30
	m.self.version, m.whole = m.outbid+leap+uint64(now)%leap, true
	return true
}

// Hear takes an advert, and reports whether to pass it on. After an error the
// link must start afresh.
func (m *Map) Hear(a *Advert, now int64) (news bool, err error) {
	b := m.brokers[a.Origin]
	switch {
	case b == m.self:
		m.outbid = max(m.outbid, a.Version)
		return false, nil
	case b != nil && a.Version <= b.version:
		return false, nil
	case !a.Full && (b == nil || a.Version != b.version+1):
		return false, fmt.Errorf("an advert of broker %q was missed", a.Origin)
	case b == nil && len(m.brokers) >= MaxBrokers && !m.evict():
		return false, fmt.Errorf("the network has more than %d brokers", MaxBrokers)
	}
	b = m.broker(a.Origin)
	neighbours := slices.Sorted(slices.Values(a.Neighbours))
	topologyChanged := a.Full || !slices.Equal(b.neighbours, neighbours) || !b.filter.equal(a.Filter)
	b.version, b.neighbours, b.filter = a.Version, neighbours, a.Filter
	if a.Full {
		b.interests, b.bytes = map[Interest]bool{}, 0
	}
	for _, i := range a.Remove {
		b.set(i, false)
	}
	for _, i := range a.Add {
		b.set(i, true)
	}
	if len(b.interests) > maxInterests || b.bytes > 2*maxInterestBytes {
		b.version, b.interests, b.bytes = 0, map[Interest]bool{}, 0
		return false, fmt.Errorf("broker %q announces too many subscriptions", a.Origin)
	}
	if topologyChanged {
		m.recomputeRoutes(now)
		return true, nil
	}
	for _, i := range slices.Concat(a.Remove, a.Add) {
		m.consider(b, i, now)
	}
	return true, nil
}

// evict forgets one broker that has gone and left nothing behind.
func (m *Map) evict() bool {
	for _, b := range ordered.Values(m.brokers) {
		if b != m.self && len(b.served) == 0 && !m.Reaches(b.name) {
			delete(m.brokers, b.name)
			return true
		}
	}
	return false
}

func (m *Map) recomputeRoutes(now int64) {
	clear(m.trees)
	m.TopologyVersion++
	m.filtered = nil
	for _, name := range slices.Sorted(maps.Keys(m.brokers)) {
		if b := m.brokers[name]; !b.filter.equal(Filter{}) {
			m.filtered = append(m.filtered, b)
		}
	}
	for _, b := range m.brokers {
		if b != m.self {
			m.reconsider(b, now)
		}
	}
}
