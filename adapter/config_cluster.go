package adapter

import "time"

// HAConfig makes several processes stand by for each other, as one broker.
type HAConfig struct {
	// Mode says how the master is chosen. By default there is no standby.
	Mode HAMode
	// Node names this process among the others. Replicated requires it, and ties
	// the data directory to it. The default is the host's name and the process ID.
	Node string

	// DSN is the PostgreSQL connection string of Database and DatabaseLease.
	DSN string
	// Lease is how long the others wait for a silent master, with Database,
	// DatabaseLease and External. The default is 5s, and the least 1s.
	Lease time.Duration

	// Listen is the host:port for the other nodes of Replicated, and Nodes holds
	// the addresses of all three or five. Secret is what they all know, and
	// gives the keys that encrypt their traffic, so make it long and random.
	Listen string
	Nodes  []string
	Secret string

	// URL is External's cluster: one or more NATS URLs between commas, which may
	// hold a user and password. Credentials names a NATS credentials file.
	URL, Credentials string
	// Replicas is for the streams that External creates. The default is 3, or 1 on
	// a server that is not clustered.
	Replicas int
}

// HAMode is a way of choosing the master.
type HAMode string

const (
	// Database keeps the messages in PostgreSQL, whose lease names the master. The
	// nodes do not use DataDir. The store must exist: see [Init].
	Database HAMode = "database"
	// SharedStore has the nodes share DataDir. Whoever holds its lock serves.
	// The store must exist: see [Init].
	SharedStore HAMode = "shared_store"
	// DatabaseLease is SharedStore with a lease in PostgreSQL as well. The
	// messages stay in DataDir.
	DatabaseLease HAMode = "database_lease"
	// Replicated gives each node its own DataDir, and confirms what a majority has.
	Replicated HAMode = "replicated"
	// External keeps the messages in a JetStream cluster that somebody else runs.
	// Unless Listen is set, clients connect to that cluster too.
	External HAMode = "external"
)

// NetworkConfig makes the broker forward messages to where their consumers are.
// It needs LinkConfig.Secret.
type NetworkConfig struct {
	// Discovery holds URLs that find other brokers' LinkConfig.Listen:
	// "static:(host:port,...)", "masterslave:(host:port,...)" for one broker and
	// its standbys, or "multicast://default?group=NAME". By default they dial in.
	Discovery []string
	// Allow holds the IP addresses and networks, such as 10.0.0.0/8, at which a
	// broker that is not among LinkConfig.Peers may be. The default is any.
	Allow []string
	// MaxHops is how many bridges may lie between a message and the consumer that
	// it is forwarded to: 1 to 32. The default is 4.
	MaxHops int
	// Include and Exclude hold patterns of the destinations that take part, as in
	// PeerConfig.Queues, or with queue:// or topic:// in front. The default is all.
	Include, Exclude []string
}
