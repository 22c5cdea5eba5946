package broker

import (
	"encoding/json"
	"fmt"
	"slices"
	"sync/atomic"

	"github.com/postbag/postbag/adapter/internal/network"
	"github.com/postbag/postbag/adapter/internal/store"
	"github.com/postbag/postbag/adapter/internal/transfer"
	"github.com/postbag/postbag/internal/fault"
	"github.com/postbag/postbag/internal/message"
	"github.com/postbag/postbag/internal/wire"
)

// Peering says which other brokers this one may transfer with.
type Peering struct {
	// Self is this broker's name.
	Self string
	// KeepName prefers the name under which the store has had links, so that a
	// standby with another takes over the master's transfers.
	KeepName bool
	// Listed holds the patterns of the queues that each peer may write to; none means all.
	Listed map[string][]string
	// Open admits peers that are not listed.
	Open bool
	// NonPersistent rules out any transfer.
	NonPersistent bool
}

// Check reports why there can be no transfer to a peer.
func (p Peering) Check(peer string) error {
	_, listed := p.Listed[peer]
	switch {
	case peer == p.Self:
		return fault.New(fault.InvalidArgument, "the peer %.255q is this broker itself", peer)
	case listed:
		return nil
	case !p.Open:
		return fault.New(fault.InvalidArgument, "the peer %.255q is not among link.peers", peer)
	}
	return message.CheckName(peer)
}

func (p Peering) mayWrite(peer, queue string) bool {
	patterns := p.Listed[peer]
	return len(patterns) == 0 || slices.ContainsFunc(patterns, func(pattern string) bool { return message.Matches(pattern, queue) })
}

// site is another broker, with the channels to it and from it, by their IDs.
type site struct {
	name string
	siteStops
	// link is nil while it is down, and problem then says why.
	link              *Link
	problem           string
	outbound, inbound map[uint64]*destination
	// starved holds the transfer queues that wait for room on the link.
	starved []*destination
}

// siteStops is what the store keeps about a site, as JSON.
type siteStops struct {
	SendStopped    bool `json:"send_stopped,omitempty"`
	ReceiveStopped bool `json:"receive_stopped,omitempty"`
}

const siteValuePrefix = "peer:"

func (b *Broker) site(name string) *site {
	if b.sites[name] == nil {
		b.sites[name] = &site{name: name, outbound: map[uint64]*destination{}, inbound: map[uint64]*destination{}}
	}
	return b.sites[name]
}

// dropIfUnused forgets a site that nothing refers to.
func (b *Broker) dropIfUnused(s *site) {
	if _, listed := b.Peering.Listed[s.name]; !listed && s.link == nil && s.siteStops == (siteStops{}) && len(s.outbound)+len(s.inbound) == 0 {
		delete(b.sites, s.name)
	}
}

func (b *Broker) keepStops(s *site) {
	keep := &store.SetValue{Name: siteValuePrefix + s.name}
	if s.siteStops != (siteStops{}) {
		keep.Value = wire.Result(s.siteStops)
	}
	b.journal(keep)
}

const nameValue = "name"

func (b *Broker) recordName(name string) {
	if b.recordedName != name {
		b.recordedName = name
		b.journal(&store.SetValue{Name: nameValue, Value: []byte(name)})
	}
}

func (l *loader) loadName(name string) {
	if l.recordedName = name; l.Peering.KeepName && name != l.Peering.Self {
		l.Logger.Warn("this broker's peers know it by another name, which it keeps; to rename it, start it once without links",
			"name", name, "configured", l.Peering.Self)
		l.Peering.Self = name
	}
}

func (l *loader) loadStops(peer string, value []byte) error {
	if err := json.Unmarshal(value, &l.site(peer).siteStops); err != nil {
		return fmt.Errorf("the stops of peer %q: %w", peer, err)
	}
	return nil
}

// Line carries packets to a peer. Its methods must neither block nor call the broker.
type Line interface {
	SendBatch(packet []byte)
	SendReport(packet []byte)
	// Backlog returns how many bytes of batches the peer has yet to read.
	Backlog() int
	// EnvelopeVersion returns the latest version of a message's envelope that the peer reads.
	EnvelopeVersion() uint8
}

// Link is the broker's end of a line to a peer. Once a newer one has replaced
// it, whatever it brings is ignored.
type Link struct {
	broker *Broker
	site   *site
	line   Line
	// unreleased counts the bytes of the batches that wait for the journal.
	unreleased atomic.Int64
}

// LinkUp says that a peer has proved who it is.
func (b *Broker) LinkUp(peer string, line Line) *Link {
	l := &Link{broker: b, line: line}
	b.do(func() {
		l.site = b.site(peer)
		l.site.link, l.site.problem = l, ""
		if b.Peering.KeepName {
			b.recordName(b.Peering.Self)
		}
		b.dropBridge(peer)
		if offer, willing := b.offerTo(peer); willing && offer.Active {
			l.send(network.Packet{Join: &offer}.Encode())
		}
		for _, q := range l.site.outbound {
			q.sender.Connect(b.uptime)
			b.stir(q)
		}
		for channel, q := range l.site.inbound {
			if !q.Receiving.Gone {
				l.sendReport(&transfer.Report{Channel: channel, RollCall: true})
			}
		}
	})
	return l
}

// LinkProblem records why there is no link to a peer.
func (b *Broker) LinkProblem(peer, problem string) {
	b.do(func() {
		if s := b.sites[peer]; s != nil && s.link == nil {
			s.problem = problem
		}
	})
}

// Down says that the line has ended.
func (l *Link) Down(cause error) {
	l.do(func() {
		l.site.link, l.site.problem = nil, cause.Error()
		l.broker.dropBridge(l.site.name)
		l.broker.dropIfUnused(l.site)
	})
}

func (l *Link) do(change func()) {
	l.broker.do(func() {
		if l.site.link == l {
			change()
		}
	})
}

// inTurns takes so many steps, in as few turns as leaves the lock to others as well.
func (l *Link) inTurns(count int, step func(i int)) {
	for first := 0; first < count; {
		next := count // all are dropped if the link is no longer in use
		l.do(func() {
			for next = first; next < count && (next == first || !l.broker.overtime()); next++ {
				step(next)
			}
		})
		first = next
	}
}

func (l *Link) backlog() int { return int(l.unreleased.Load()) + l.line.Backlog() }

func (l *Link) sendBatch(batch *transfer.Batch) { l.send(batch.Encode()) }

// send transmits once the journal says that it may have been.
func (l *Link) send(packet []byte) {
	l.unreleased.Add(int64(len(packet)))
	l.broker.whenStored(func() {
		l.line.SendBatch(packet)
		l.unreleased.Add(-int64(len(packet)))
	})
}

func (l *Link) sendReport(report *transfer.Report) {
	packet := report.Encode()
	l.broker.whenStored(func() { l.line.SendReport(packet) })
}
