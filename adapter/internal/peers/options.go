package peers

import (
	"cmp"
	"slices"

	"github.com/postbag/postbag/adapter/internal/core"
	"github.com/postbag/postbag/internal/fault"
	"github.com/postbag/postbag/internal/message"
	"github.com/postbag/postbag/internal/wire"
)

// Options say which other brokers this one may transfer with.
type Options struct {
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
func (o Options) Check(peer string) error {
	switch {
	case peer == o.Self:
		return fault.New(fault.InvalidArgument, "the peer %.255q is this broker itself", peer)
	case o.IsListed(peer):
		return nil
	case !o.Open:
		return fault.New(fault.InvalidArgument, "the peer %.255q is not among link.peers", peer)
	}
	return message.CheckName(peer)
}

// CheckQueue reports why a queue cannot be a transfer queue of a broker whose
// DMQ has the given name. A local queue passes.
func (o Options) CheckQueue(q wire.CreateQueue, dmq string) error {
	switch {
	case !q.Settings.IsTransfer():
		return nil
	case o.NonPersistent:
		return fault.New(fault.InvalidArgument, "the non-persistent adapter has no transfer")
	case q.Name == dmq:
		return core.TransferDMQError(q.Name)
	}
	return cmp.Or(q.Settings.CheckTransfer(), o.Check(q.Settings.Transfer.Peer))
}

// IsListed reports whether the configuration names a peer.
func (o Options) IsListed(peer string) bool {
	_, listed := o.Listed[peer]
	return listed
}

// MayWrite reports whether a peer may transfer to a queue.
func (o Options) MayWrite(peer, name string) bool {
	patterns := o.Listed[peer]
	return len(patterns) == 0 || slices.ContainsFunc(patterns, func(pattern string) bool { return message.Matches(pattern, name) })
}
