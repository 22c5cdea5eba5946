package broker

import (
	"log/slog"
	"time"

	"github.com/postbag/postbag/adapter/internal/access"
	"github.com/postbag/postbag/adapter/internal/assembly"
	"github.com/postbag/postbag/adapter/internal/bridge"
	"github.com/postbag/postbag/adapter/internal/core"
	"github.com/postbag/postbag/adapter/internal/peers"
	"github.com/postbag/postbag/adapter/internal/routing"
	"github.com/postbag/postbag/adapter/internal/store"
	"github.com/postbag/postbag/internal/wire"
)

// The names under which the rest of the program knows the rules' types.
type (
	// Client is a client as its front end presents it.
	Client = core.Client
	// Request is a request with the work done on it that needs no lock.
	Request = core.Request
	// Peering says which other brokers this one may transfer with.
	Peering = peers.Options
	// Networking says what part it takes in a network.
	Networking = bridge.Options
	// PeerTransport carries packets to a peer.
	PeerTransport = peers.Transport
)

// Options describe a broker.
type Options struct {
	// Store is nil for the non-persistent adapter.
	Store store.Opener
	// CountFailures is nil without a Store, or if messages at their limit are to move without an advisory.
	CountFailures CounterOpener
	// FollowsOutage says that the last instance did not crash.
	FollowsOutage bool
	// DMQ names the dead message queue, or is "". CreateDMQ creates it at start-up.
	DMQ        string
	CreateDMQ  bool
	AutoCreate bool
	// MaxDeliveryNum is a limit, or wire.NoDeliveryLimit.
	MaxDeliveryNum int
	// MaxMemory is the budget of the messages that skip the disk.
	MaxMemory int64
	// IdempotencyWindow is how long a key is remembered.
	IdempotencyWindow time.Duration
	// MemoryLimit is what the whole process may use, or 0 if that is not known.
	MemoryLimit int64
	Queues      []wire.CreateQueue
	Policies    []routing.Rule
	Peering     Peering
	Network     Networking
	// AutoDelete deletes a message whose transfer has failed, when no DMQ is named.
	AutoDelete bool
	Users      *access.Users
	Counters   *Counters
	Logger     *slog.Logger
	Faults     Faults
}

// CounterOpener starts a counter, which calls exhausted with the messages that
// have reached their limit, and lost if it can count no more.
type CounterOpener func(exhausted func([]store.Key), lost func(error)) (FailureCounter, error)

// FailureCounter counts failed deliveries.
type FailureCounter interface {
	core.FailureCounter
	Close()
}

// Faults let a test take away one of the two ways to the DMQ.
type Faults struct{ NoSweep, DropAdvisories bool }

func (o Options) forRules() assembly.Options {
	return assembly.Options{
		Core: core.Options{
			Routing:           routing.Options{DMQ: o.DMQ, AutoCreate: o.AutoCreate, MaxDeliveryNum: o.MaxDeliveryNum, Rules: o.Policies},
			CreateDMQ:         o.CreateDMQ,
			AutoDelete:        o.AutoDelete,
			MaxMemory:         o.MaxMemory,
			IdempotencyWindow: o.IdempotencyWindow,
			MemoryLimit:       o.MemoryLimit,
			Queues:            o.Queues,
			Users:             o.Users,
			FollowsOutage:     o.FollowsOutage,
			Persistent:        o.Store != nil,
		},
		Peers:   o.Peering,
		Network: o.Network,
	}
}
