// Package assembly joins the core, transfer and the network into one broker that still
// does no I/O. The shell in package broker drives one, and so does the simulation.
package assembly

import (
	"github.com/postbag/postbag/adapter/internal/bridge"
	"github.com/postbag/postbag/adapter/internal/channel"
	"github.com/postbag/postbag/adapter/internal/core"
	"github.com/postbag/postbag/adapter/internal/network"
	"github.com/postbag/postbag/adapter/internal/peers"
	"github.com/postbag/postbag/adapter/internal/store"
	"github.com/postbag/postbag/adapter/internal/transfer"
)

// Options are those of the parts.
type Options struct {
	Core    core.Options
	Peers   peers.Options
	Network bridge.Options
}

// Broker is one instance of the rules.
type Broker struct {
	Core     *core.Core
	Peers    *peers.Registry
	Channels *channel.Channels
	Network  *bridge.Network
	// Recovery is the store's Loader. It is nil after Start.
	Recovery *core.Recovery
}

// New returns an empty broker. Load its Recovery, check that for a Conflict, and then run Start.
func New(o Options, env core.Env) *Broker {
	b := &Broker{Core: core.New(o.Core, env)}
	b.Recovery = b.Core.NewRecovery()
	b.Peers = peers.NewRegistry(o.Peers, b.Recovery)
	b.Channels = channel.New(b.Core, b.Peers, o.Core.Routing.DMQ)
	b.Network = bridge.New(o.Network, b.Core, b.Peers, b.Recovery, env.Now().Wall)
	b.Core.Extend(b.Channels, b.Network)
	b.Peers.Observe(b.Network)
	b.Peers.Observe(b.Channels)
	return b
}

// Start is the first step. The store and the counter are nil for the non-persistent adapter.
func (b *Broker) Start(s *core.Step, admitter store.Admitter, failures core.FailureCounter) {
	b.Network.Start()
	b.Recovery.Finish(s, admitter, failures)
	b.Recovery = nil
	b.Peers.Start(s)
	b.Channels.Start(s)
}

// Maintain is the step to run every core.MaintainEvery, beside Core.SweepLimits.
func (b *Broker) Maintain(s *core.Step) {
	b.Core.Maintain(s)
	b.Network.Maintain(s)
}

// Packet is a peer's packet with the work done on it that needs no step. One of its fields is set.
type Packet struct {
	network *bridge.DecodedPacket
	batch   *channel.DecodedBatch
	report  *transfer.Report
}

// DecodeBatch reads what a peer's transport was given by SendBatch.
func DecodeBatch(data []byte) (p Packet, err error) {
	if network.Is(data) {
		p.network, err = bridge.DecodePacket(data)
	} else {
		p.batch, err = channel.DecodeBatch(data)
	}
	return p, err
}

// DecodeReport reads what it was given by SendReport.
func DecodeReport(data []byte) (p Packet, err error) {
	if network.Is(data) {
		p.network, err = bridge.DecodePacket(data)
	} else {
		p.report, err = transfer.DecodeReport(data)
	}
	return p, err
}

// Receive acts on a packet of a peer whose clock is behind this broker's by skew. After an error, the link must end.
func (b *Broker) Receive(s *core.Step, l *peers.Link, p Packet, skew int64) error {
	switch {
	case !l.IsCurrent():
	case p.network != nil:
		return b.Network.Receive(s, l, p.network, skew)
	case p.batch != nil:
		b.Channels.ReceiveBatch(s, l, p.batch, skew)
	default:
		b.Channels.ReceiveReport(s, l, p.report)
	}
	return nil
}

// LinkDrained says that the peer has read some of what it was sent.
func (b *Broker) LinkDrained(s *core.Step, l *peers.Link) {
	if l.IsCurrent() {
		b.Channels.LinkDrained(s, l)
	}
}
