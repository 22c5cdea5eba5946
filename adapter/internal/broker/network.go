package broker

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"

	"github.com/postbag/postbag/adapter/internal/network"
	"github.com/postbag/postbag/adapter/internal/store"
	"github.com/postbag/postbag/internal/fault"
	"github.com/postbag/postbag/internal/wire"
)

// Networking says what part a broker takes in a network.
type Networking struct {
	// Member accepts bridges, and Active asks for them.
	Member, Active bool
	// Outsiders are the peers that are trusted less, and so get no bridge.
	Outsiders []string
	MaxHops   int
	Filter    network.Filter
}

// net is the broker's state as a member of a network. What a store holds is
// there, for the operator, even if the broker is no longer one.
type net struct {
	*network.Map
	bridges  map[string]*bridge
	outboxes map[string]*destination
	demands  map[string]*demand
	// up holds the bridges that have a link, in order of name.
	up []*bridge
	// stirred says that the turn must end with tendNetwork, which then looks at
	// the demands in reviews, and at all ways if shape is not the map's.
	stirred bool
	reviews map[*demand]bool
	shape   uint64
	// reassertions counts the times that another advert had this broker's name.
	reassertions int
}

// network returns the map, which is made once the broker's name is settled.
func (b *Broker) network() *network.Map {
	if b.net.Map == nil {
		b.net.Map = network.NewMap(b.Peering.Self, uint64(b.now), b.Network.Filter, b.Network.MaxHops)
	}
	return b.net.Map
}

// announce tells the network of a subscription or a temporary destination that has come or gone.
func (b *Broker) announce(i network.Interest, change int) {
	if b.Network.Member {
		b.network().Hold(i, change)
		b.net.stirred = true
	}
}

func (b *Broker) roomToAnnounce() error {
	if b.Network.Member && b.net.IsFull() {
		return fault.New(fault.LimitExceeded, "the broker has as many subscriptions and temporary destinations as it can announce to its network")
	}
	return nil
}

// tendNetwork ends a turn. Adverts go first, so that a request never overtakes
// the news of its reply queue.
func (b *Broker) tendNetwork() {
	n := &b.net
	n.stirred = false
	b.spreadNews()
	for name, interests := range n.Unsaved() {
		keep := &store.SetValue{Name: wishesValuePrefix + name}
		if len(interests) > 0 {
			keep.Value = wire.Result(interests)
		}
		b.journal(keep)
	}
	if n.shape != n.Shape {
		n.shape = n.Shape
		b.reviewEverything()
	}
	for d := range n.reviews {
		delete(n.reviews, d)
		b.review(d)
	}
	for _, br := range n.up {
		b.ship(br)
	}
}

func (b *Broker) spreadNews() {
	if a := b.net.News(); a != nil {
		b.flood(a, nil)
	}
}

func (b *Broker) flood(a *network.Advert, from *bridge) {
	var packet []byte
	for _, br := range b.net.up {
		if br == from {
			continue
		}
		if packet == nil {
			packet = network.Packet{Advert: a}.Encode()
		}
		br.link.send(packet)
	}
}

func (b *Broker) reviewEverything() {
	b.net.stirred = true
	for _, q := range b.net.outboxes {
		b.stir(q)
	}
	for _, q := range b.named {
		if len(q.consumers) > 0 || b.net.demands[q.Name] != nil {
			b.stir(q)
		}
	}
	for _, d := range b.net.demands {
		b.net.reviews[d] = true
	}
}

func (b *Broker) setNeighbours() {
	n := &b.net
	n.up, n.stirred = nil, true
	var names []string
	for _, name := range slices.Sorted(maps.Keys(n.bridges)) {
		if br := n.bridges[name]; br.link != nil {
			n.up, names = append(n.up, br), append(names, name)
		}
	}
	n.SetNeighbours(names, b.uptime)
}

// sweepNetwork does what depends on the time alone.
func (b *Broker) sweepNetwork() {
	n := &b.net
	if !b.Network.Member {
		return
	}
	n.stirred = true
	n.Expire(b.uptime)
	if n.Reassert(b.now) {
		if n.reassertions++; n.reassertions%60 == 2 {
			b.Logger.Error("another broker of the network has this one's name; give each its own", "name", b.Peering.Self)
		}
	}
	for _, br := range n.up {
		br.sender.Tick(b.uptime, br.link.backlog() > 0)
	}
	for _, d := range n.demands {
		b.forgetAbsentees(d)
	}
	for name, q := range n.outboxes {
		if q.Counts().Depth == 0 && !n.Reaches(name) && n.Subscriptions(name) == 0 {
			b.deleteQueue(q)
		}
	}
}

// tiding is a packet with the work done on it that needs no lock.
type tiding struct {
	network.Packet
	cargo    cargo
	selector *compiled
}

func prepareTiding(packet []byte) (t tiding, err error) {
	switch t.Packet, err = network.Decode(packet); {
	case t.Shipment != nil:
		t.cargo = inspectCargo(t.Shipment)
	case t.Want != nil && t.Want.Terms != nil:
		if t.selector, err = compile(t.Want.Terms.Selector); err != nil {
			return t, fmt.Errorf("a consumer's selector at broker %q: %w", t.Want.Terms.Origin, err)
		}
	}
	return t, err
}

// sift acts on the network's packets, and returns the transfers'.
func (l *Link) sift(packets [][]byte, skew int64) (others [][]byte, err error) {
	var tidings []tiding
	for _, packet := range packets {
		if !network.Is(packet) {
			others = append(others, packet)
			continue
		}
		t, err := prepareTiding(packet)
		if err != nil {
			return nil, err
		}
		tidings = append(tidings, t)
	}
	l.inTurns(len(tidings), func(i int) {
		if err == nil {
			err = l.hear(tidings[i], skew)
		}
	})
	return others, err
}

func (l *Link) hear(t tiding, skew int64) error {
	b := l.broker
	b.net.stirred = true
	switch br := b.net.bridges[l.site.name]; {
	case t.Join != nil:
		return b.join(l, *t.Join)
	case br == nil || br.link != l:
	case t.Advert != nil:
		return b.hearAdvert(br, t.Advert)
	case t.Want != nil:
		return b.hearWant(br, t.Want, t.selector)
	case t.Shipment != nil:
		b.unload(br, t.cargo, skew)
	case t.Report != nil:
		b.hearReport(br, t.Report)
	}
	return nil
}

func (b *Broker) hearAdvert(from *bridge, a *network.Advert) error {
	news, err := b.net.Hear(a, b.uptime)
	if news {
		b.flood(a, from)
	}
	return err
}

const wishesValuePrefix = "wishes:"

func (l *loader) loadWishes(name string, value []byte) error {
	var interests []network.Interest
	if err := json.Unmarshal(value, &interests); err != nil {
		return fmt.Errorf("the subscriptions at broker %q: %w", name, err)
	}
	l.wishes[name] = interests
	return nil
}

// resumeNetwork follows the loading of the store, and comes before the messages resume.
func (l *loader) resumeNetwork() {
	m := l.network()
	for name, interests := range l.wishes {
		m.Restore(name, interests)
	}
}
