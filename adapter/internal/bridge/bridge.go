package bridge

import (
	"encoding/json"
	"fmt"
	"log/slog"
	"slices"
	"time"

	"github.com/postbag/postbag/adapter/internal/core"
	"github.com/postbag/postbag/adapter/internal/network"
	"github.com/postbag/postbag/adapter/internal/ordered"
	"github.com/postbag/postbag/adapter/internal/peers"
	"github.com/postbag/postbag/adapter/internal/queue"
	"github.com/postbag/postbag/adapter/internal/store"
	"github.com/postbag/postbag/adapter/internal/transfer"
	"github.com/postbag/postbag/internal/fault"
	"github.com/postbag/postbag/internal/wire"
)

const (
	bridgePrefix = "bridge:"
	// bridgeQueue stands where a transfer names its queues.
	bridgeQueue = "network"
)

// bridge is one transfer to a neighbour and one from it, for all destinations.
// It is the Holder of the messages that it has forwarded.
type bridge struct {
	network *Network
	peer    string
	// link is nil while the bridge is down.
	link *peers.Link
	// storedSelf is the name under which the peer remembers the verdicts, if the store had the bridge.
	storedSelf string
	channel    uint64
	// joined is when it last came up, by the wall clock.
	joined      int64
	transmitter *peers.Transmitter
	incoming    []*incoming

	// consumers are the neighbour's demands and requests are ours, by their IDs on this link.
	consumers   map[uint64]*remoteConsumer
	requests    map[uint64]*request
	lastRequest uint64
	// waiting holds the queues that wait for the window, by their IDs.
	waiting map[uint64]*core.Queue

	forwarded, received uint64
}

// bridgeRecord is what the store keeps about a bridge, as JSON.
type bridgeRecord struct {
	Self     string         `json:"self"`
	Channel  uint64         `json:"channel"`
	Group    transfer.Group `json:"group"`
	Incoming []*incoming    `json:"incoming"`
	Joined   int64          `json:"joined"`
}

func (n *Network) addBridge(peer string, r bridgeRecord) *bridge {
	br := &bridge{
		network:    n,
		peer:       peer,
		storedSelf: r.Self,
		channel:    r.Channel,
		joined:     r.Joined,
		incoming:   r.Incoming,
		consumers:  map[uint64]*remoteConsumer{},
		requests:   map[uint64]*request{},
		waiting:    map[uint64]*core.Queue{},
	}
	settings := wire.TransferSettings{Queue: bridgeQueue, LongResendInterval: 5 * time.Second}
	br.transmitter = peers.NewTransmitter(n.core, br, peer, settings, r.Group)
	n.bridges[peer] = br
	return br
}

func (br *bridge) save(s *core.Step) {
	record := bridgeRecord{br.network.self(), br.channel, br.transmitter.Sender.Group, br.incoming, br.joined}
	s.Store(&store.SetValue{Name: bridgePrefix + br.peer, Value: wire.Result(record)})
}

func (n *Network) loadBridge(_ *core.Step, peer string, value []byte) error {
	var r bridgeRecord
	err := json.Unmarshal(value, &r)
	for _, in := range r.Incoming {
		if err == nil {
			in.sequencer.Memory, err = transfer.DecodeMemory(in.Memory)
		}
	}
	if err != nil {
		return fmt.Errorf("the bridge to %q: %w", peer, err)
	}
	n.addBridge(peer, r)
	return nil
}

// HasBridges implements core.Network.
func (n *Network) HasBridges() bool { return len(n.bridges) > 0 }

// CheckForwarded implements core.Network.
func (n *Network) CheckForwarded(q *core.Queue, peer string) (conflict, damage error) {
	switch br := n.bridges[peer]; {
	case br == nil:
		return nil, fmt.Errorf("a message of %s is on a bridge to %q that the store does not know", q, peer)
	case br.storedSelf != n.self():
		return fault.New(fault.InvalidArgument, "%s has messages in doubt: until they have their verdicts, or postbag network forget gives up broker %q, "+
			"this broker must keep the name %q", q, peer, br.storedSelf), nil
	}
	return nil, nil
}

// RecoverForwarded implements core.Network.
func (n *Network) RecoverForwarded(q *core.Queue, it *queue.Item) {
	n.bridges[it.History.Transit.Peer].transmitter.Recover(q, it)
}

// offerTo returns what this broker says to a peer, if it would have a bridge to it.
// One that is listed may be there for transfers alone, so it must ask as well.
func (n *Network) offerTo(peer string) (offer network.Join, willing bool) {
	o := n.options
	offer = network.Join{Active: o.Active, Invites: o.Active && !n.peers.Options.IsListed(peer)}
	return offer, o.Member && !slices.Contains(o.Outsiders, peer)
}

func (n *Network) join(s *core.Step, l *peers.Link, theirs network.Join) error {
	peer := l.Peer.Name
	br := n.bridges[peer]
	ours, willing := n.offerTo(peer)
	if !willing || !ours.Agrees(theirs) || (br != nil && br.link == l) {
		return nil
	}
	if br == nil {
		if err := n.makeRoomForBridge(s); err != nil {
			return err
		}
		br = n.addBridge(peer, bridgeRecord{Channel: n.core.Rand()})
	}
	if !ours.Active {
		l.SendBatch(s, network.Packet{Join: &ours}.Encode())
	}
	n.sendNews(s)
	for advert := range n.topology().Everything() {
		l.SendBatch(s, network.Packet{Advert: advert}.Encode())
	}
	br.link = l
	br.joined = s.Wall
	br.transmitter.Sender.Connect(s.Uptime)
	n.neighboursChanged(s)
	s.Log(slog.LevelInfo, "a bridge is up", "peer", peer)
	return nil
}

// makeRoomForBridge forgets, if it must, the verdicts of the neighbour that has been gone longest.
func (n *Network) makeRoomForBridge(s *core.Step) error {
	if len(n.bridges) < network.MaxBrokers {
		return nil
	}
	var oldest *bridge
	for _, br := range ordered.Values(n.bridges) {
		if br.link == nil && br.transmitter.Sender.InDoubt() == 0 && (oldest == nil || br.joined < oldest.joined) {
			oldest = br
		}
	}
	if oldest == nil {
		return fmt.Errorf("this broker has messages in doubt with its maximum of %d neighbours", network.MaxBrokers)
	}
	delete(n.bridges, oldest.peer)
	s.Store(&store.SetValue{Name: bridgePrefix + oldest.peer})
	return nil
}

func (br *bridge) disconnect(s *core.Step) {
	br.link = nil
	for _, c := range ordered.Values(br.consumers) {
		c.remove(s, true)
	}
	for _, r := range ordered.Values(br.requests) {
		r.withdraw(s)
	}
	clear(br.waiting)
}
