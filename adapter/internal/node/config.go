package node

import (
	"log/slog"
	"net/netip"
	"time"

	"github.com/postbag/postbag/adapter/internal/broker"
	"github.com/postbag/postbag/adapter/internal/discovery"
	"github.com/postbag/postbag/adapter/internal/ha"
	"github.com/postbag/postbag/adapter/internal/link"
)

// Config describes a node. Its values have been checked, and have their defaults.
type Config struct {
	Identity ha.Identity
	DataDir  string
	// These are each "" for no socket.
	Listen, HTTP, OpenWire, Stomp, StompWebSocket string
	StompOrigins                                  []string
	// HTTPExposed says that HTTP is no loopback address.
	HTTPExposed bool

	NonPersistent bool
	// SyncPeriodic flushes each second, instead of before each confirmation.
	SyncPeriodic bool
	HA           HA
	// Links is nil for a broker without peers.
	Links *Links
	// Settings are those of the start.
	Settings Settings
	// Source, if set, reads them again for a client that asks for a reload.
	Source func() (Settings, error)
	Faults broker.Faults
	Logger *slog.Logger
}

// Mode is a way of choosing the master, or "" for a broker without standbys.
type Mode string

// The modes, as ha.mode and the status name them.
const (
	SharedStore   Mode = "shared_store"
	DatabaseLease Mode = "database_lease"
	Database      Mode = "database"
	Replicated    Mode = "replicated"
	External      Mode = "external"
)

// HA says how the master is chosen. The adapter's HAConfig describes the fields.
type HA struct {
	Mode Mode

	DSN   string
	Lease time.Duration

	Listen string
	Nodes  []string
	Secret string

	URL, Credentials string
	Replicas         int
}

// Links says how other brokers are found and admitted. link.Options describes the fields.
type Links struct {
	Listen     string
	Peers      []link.Peer
	OpenSecret string
	Allows     func(netip.Addr) bool
	Discovery  []discovery.Spec
}
