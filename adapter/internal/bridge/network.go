package bridge

import (
	"encoding/json"
	"fmt"
	"log/slog"

	"github.com/postbag/postbag/adapter/internal/core"
	"github.com/postbag/postbag/adapter/internal/network"
	"github.com/postbag/postbag/adapter/internal/ordered"
	"github.com/postbag/postbag/adapter/internal/peers"
	"github.com/postbag/postbag/adapter/internal/store"
	"github.com/postbag/postbag/internal/fault"
	"github.com/postbag/postbag/internal/wire"
)

// interestsPrefix names the stored value of another broker's durable subscriptions.
const interestsPrefix = "wishes:"

// Options say what part a broker takes in a network.
type Options struct {
	// Member accepts bridges, and Active asks for them.
	Member, Active bool
	// Outsiders are the peers that are trusted less, and so get no bridge.
	Outsiders []string
	MaxHops   int
	Filter    network.Filter
}

// Network is the broker's state as a member of a network, and the core's Network. What
// the store holds is there, for the operator, even if the broker is no longer a member.
type Network struct {
	options Options
	core    *core.Core
	peers   *peers.Registry
	// lazyMap is made once the broker's name is settled. Read it through topology.
	lazyMap *network.Map
	// firstVersion is that of this instance's first advert.
	firstVersion uint64
	// storedInterests holds other brokers' durable subscriptions during recovery.
	storedInterests map[string][]network.Interest

	bridges map[string]*bridge
	// up holds the bridges that have a link, in order of name.
	up       []*bridge
	outboxes map[string]*outbox
	demands  map[string]*queueDemand
	// announcedQueues are named to the consumers of patterns elsewhere, and deletedQueues may be needed again by those here.
	announcedQueues map[string]bool
	deletedQueues   []string
	// advised holds the IDs that advisories have given.
	advised map[remoteSubscription]int64

	// dirty says that EndStep has work. It then looks at dirtyDemands, and at
	// every route if seenVersion is not the map's.
	dirty        bool
	dirtyDemands []*queueDemand
	seenVersion  uint64
	// nameClashes counts the times that another advert had this broker's name.
	nameClashes int
}

// New registers the network's commands and stored values. now is the wall clock.
func New(o Options, c *core.Core, registry *peers.Registry, r *core.Recovery, now int64) *Network {
	n := &Network{
		options:         o,
		core:            c,
		peers:           registry,
		firstVersion:    uint64(now),
		storedInterests: map[string][]network.Interest{},
		bridges:         map[string]*bridge{},
		outboxes:        map[string]*outbox{},
		demands:         map[string]*queueDemand{},
		announcedQueues: map[string]bool{},
		advised:         map[remoteSubscription]int64{},
	}
	r.OnValue(bridgePrefix, n.loadBridge)
	r.OnValue(interestsPrefix, n.loadInterests)
	core.Register(c, core.Command[*wire.ForgetBroker]{
		Audit:  func(f *wire.ForgetBroker) (string, []any) { return "network forget", []any{"broker", core.Cut(f.Name)} },
		Handle: n.forget,
	})
	return n
}

func (n *Network) loadInterests(_ *core.Step, broker string, value []byte) error {
	var interests []network.Interest
	if err := json.Unmarshal(value, &interests); err != nil {
		return fmt.Errorf("the subscriptions at broker %q: %w", broker, err)
	}
	n.storedInterests[broker] = interests
	return nil
}

// Start is part of the first step, and comes before the messages resume.
func (n *Network) Start() {
	for broker, interests := range n.storedInterests {
		n.topology().Restore(broker, interests)
	}
	n.storedInterests = nil
}

func (n *Network) self() string { return n.peers.Options.Self }

func (n *Network) topology() *network.Map {
	if n.lazyMap == nil {
		n.lazyMap = network.NewMap(n.self(), n.firstVersion, n.options.Filter, n.options.MaxHops)
	}
	return n.lazyMap
}

// Announce implements core.Network.
func (n *Network) Announce(interest network.Interest, change int) {
	if n.options.Member {
		n.topology().Hold(interest, change)
		n.dirty = true
	}
}

// CheckRoomToAnnounce implements core.Network.
func (n *Network) CheckRoomToAnnounce() error {
	if n.options.Member && n.topology().IsFull() {
		return fault.New(fault.LimitExceeded, "the broker has as many subscriptions and temporary destinations as it can announce to its network")
	}
	return nil
}

// EndStep sends the adverts first, so that a request never overtakes the news of its reply queue.
func (n *Network) EndStep(s *core.Step) bool {
	if !n.dirty {
		return false
	}
	n.followInterests(s)
	n.dirty = false
	n.sendNews(s)
	for broker, interests := range n.topology().Unsaved() {
		op := &store.SetValue{Name: interestsPrefix + broker}
		if len(interests) > 0 {
			op.Value = wire.Result(interests)
		}
		s.Store(op)
	}
	if version := n.topology().TopologyVersion; n.seenVersion != version {
		n.seenVersion = version
		n.markAllDirty(s)
	}
	for _, d := range n.dirtyDemands {
		d.dirty = false
		d.updateRequests(s)
	}
	clear(n.dirtyDemands)
	n.dirtyDemands = n.dirtyDemands[:0]
	for _, br := range n.up {
		br.transmit(s)
	}
	return true
}

func (n *Network) sendNews(s *core.Step) {
	if advert := n.topology().News(); advert != nil {
		n.flood(s, advert, nil)
	}
}

func (n *Network) flood(s *core.Step, advert *network.Advert, from *bridge) {
	var packet []byte
	for _, br := range n.up {
		if br == from {
			continue
		}
		if packet == nil {
			packet = network.Packet{Advert: advert}.Encode()
		}
		br.link.SendBatch(s, packet)
	}
}

// markAllDirty follows a change that may affect any route.
func (n *Network) markAllDirty(s *core.Step) {
	n.dirty = true
	for _, q := range n.core.Catalog.All() {
		if name := q.Def.Name; q.Def.Outbox != "" || (name != "" && (len(q.Consumers()) > 0 || n.demands[name] != nil)) {
			q.MarkDirty(s)
		}
	}
	for _, d := range ordered.Values(n.demands) {
		d.markDirty()
	}
}

func (n *Network) neighboursChanged(s *core.Step) {
	n.up = nil
	n.dirty = true
	var names []string
	for _, br := range ordered.Values(n.bridges) {
		if br.link != nil {
			n.up = append(n.up, br)
			names = append(names, br.peer)
		}
	}
	n.topology().SetNeighbours(names, s.Uptime)
}

// Maintain does what depends on the time alone.
func (n *Network) Maintain(s *core.Step) {
	if !n.options.Member {
		return
	}
	n.dirty = true
	m := n.topology()
	m.Expire(s.Uptime)
	clashed := m.Reassert(s.Wall)
	if clashed {
		n.nameClashes++
	}
	if clashed && n.nameClashes%60 == 2 { // one is usual after a restart
		s.Log(slog.LevelError, "another broker of the network has this one's name; give each its own", "name", n.self())
	}
	for _, br := range n.up {
		br.transmitter.Sender.Tick(s.Uptime, br.link.Backlog() > 0)
	}
	withLost := map[string]*queueDemand{}
	for name, d := range n.demands {
		if len(d.lost) > 0 {
			withLost[name] = d
		}
	}
	for _, d := range ordered.Values(withLost) {
		d.forgetLostConsumers(s)
	}
	for _, o := range ordered.Values(n.outboxes) {
		if o.queue.Messages.Counts().Depth == 0 && !m.Reaches(o.broker) && m.Subscriptions(o.broker) == 0 {
			n.core.Catalog.Delete(s, o.queue)
		}
	}
}

// LinkUp offers a bridge.
func (n *Network) LinkUp(s *core.Step, p *peers.Peer) {
	n.LinkDown(s, p)
	if offer, willing := n.offerTo(p.Name); willing && offer.Active {
		p.Link.SendBatch(s, network.Packet{Join: &offer}.Encode())
	}
}

// LinkDown forgets what belonged to the link. What is in doubt stays so.
func (n *Network) LinkDown(s *core.Step, p *peers.Peer) {
	if br := n.bridges[p.Name]; br != nil && br.link != nil {
		br.disconnect(s)
		n.neighboursChanged(s)
	}
}

// StopsChanged implements peers.Observer.
func (n *Network) StopsChanged(s *core.Step, _ *peers.Peer) { n.markAllDirty(s) }
