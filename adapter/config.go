package adapter

import (
	"log/slog"
	"time"
)

// Unlimited lifts a limit. It is needed because a zero field means the default.
const Unlimited = -1

// Config holds a broker's settings. A zero field means the default, so the zero
// Config is a persistent broker that opens no socket.
type Config struct {
	// Name identifies the broker. It has no spaces. The default is "postbag".
	Name string

	// DataDir holds the messages, for one master at a time. The default is
	// "./postbag-data", so a start from another working directory finds an empty store.
	// [Database] does not use it.
	DataDir string

	// Listen is the host:port for clients; port 0 picks a free one. The default
	// opens no socket, so only this process can connect.
	Listen string

	// HTTP is the host:port for the console, /metrics, /healthz and /readyz. The
	// default opens no socket.
	HTTP string

	// OpenWire is the host:port for ActiveMQ's Java clients; port 0 picks a free one.
	// Only the master listens there. The default opens no socket.
	OpenWire string

	// Stomp and StompWebSocket are the same for STOMP clients, on a plain socket and over WebSocket.
	Stomp, StompWebSocket string

	// StompOrigins are the web pages that may connect to StompWebSocket, such as https://shop.example.com,
	// or "*" for all. By default no page of another origin may. A client that is no browser needs none.
	StompOrigins []string

	// HTTPHosts are the names under which browsers reach the console, beside HTTP's
	// own, localhost and those of the TLS certificate. Any other is refused.
	HTTPHosts []string

	// Users are who may connect. By default there are none and nobody logs in, so
	// all of those must be loopback addresses. A session of
	// [Broker.ConnectionFactory] that names no user has every right.
	Users []UserConfig

	// AllowAnonymous permits other addresses although there are no Users.
	AllowAnonymous bool

	// NonPersistent keeps every message in memory, where it ends with the
	// process, and leaves the broker without a dead message queue. By default
	// persistent messages are written to DataDir.
	NonPersistent bool

	// Sync says when writes are flushed to disk. The default is SyncAlways, so a
	// confirmed send survives a power cut. [Database] always flushes.
	Sync SyncMode

	// NoAutoCreate allows only queues that were declared or created. By default
	// a queue comes into being on first use, even under a misspelt name.
	NoAutoCreate bool

	// DeadMessageQueue names the queue for expired and undeliverable messages.
	// The default, "DMQ", creates itself. Any other must be declared in Queues
	// or created, and until then the broker behaves as with NoDMQ.
	DeadMessageQueue string

	// NoDMQ runs without a dead message queue: an expired message is deleted,
	// and one that keeps failing stays in its queue. By default there is one.
	NoDMQ bool

	// MaxDeliveryNum is the number of failed deliveries after which a message
	// is dead: 1 to 512, or Unlimited. The default is 10.
	MaxDeliveryNum int

	// AutoDeleteMessage deletes a message whose transfer has failed when no dead
	// message queue is named. By default it stays where it is, for an operator.
	AutoDeleteMessage bool

	// MaxMemory is the budget in bytes for memory-only messages, or Unlimited.
	// The default is 256 MiB. The excess spills to the store; with NonPersistent there is none, so senders are stopped.
	MaxMemory int64

	// IdempotencyWindow is how long a message's idempotency key is remembered. The default
	// is an hour. Past 2,000,000 keys, a send with a new one gets jms.ErrFull.
	IdempotencyWindow time.Duration

	// Queues are created, or given these settings, at each start and reload. A queue that
	// is no longer listed keeps its messages and its last settings.
	Queues []QueueConfig

	// Policies give settings to queues and subscriptions by their names, whether declared or not.
	// Every match applies, a later one over an earlier, and a queue's own settings win.
	Policies []PolicyConfig

	// Link joins this broker to others, for transfer queues. By default there are none.
	Link LinkConfig

	// Network forwards messages between brokers, to where their consumers are. By
	// default only a broker that admits any peer to its links takes part, when asked.
	Network NetworkConfig

	// HA gives the broker standbys. By default it has none.
	HA HAConfig

	// TLS encrypts every socket that the broker listens on, and the links that
	// it dials. By default nothing is encrypted.
	TLS TLSConfig

	// Logger receives the broker's log. By default its warnings and errors go to [slog.Default].
	Logger *slog.Logger
}

// SyncMode says when a persistent broker flushes its writes to disk.
type SyncMode string

const (
	// SyncAlways flushes before confirming, so what is confirmed survives a power cut.
	SyncAlways SyncMode = "always"

	// SyncPeriodic flushes every second. What is confirmed survives a killed
	// process, but a power cut can lose the latest writes.
	SyncPeriodic SyncMode = "periodic"
)

// QueueConfig declares a queue. A zero field means what Config.Policies give it, or else
// the default. Unlimited lifts a policy's limit.
type QueueConfig struct {
	// Name is required: up to 255 bytes of printable UTF-8, case-sensitive.
	Name string

	// MaxMessages limits the unsettled messages, whether waiting or in flight.
	// Past it a send fails or waits, and nothing is evicted. The default is no limit.
	MaxMessages int

	// MaxBytes limits the size of the unsettled messages, counting body,
	// properties, correlation ID and type. The default is no limit.
	MaxBytes int64

	// TTL caps each message's lifetime, counted from its arrival; a message's
	// own expiry wins when it is earlier. The default sets no cap.
	TTL time.Duration

	// MaxDeliveryNum replaces Config.MaxDeliveryNum for this queue: 1 to 512,
	// or Unlimited. By default the broker's applies.
	MaxDeliveryNum int

	// Mode says how many messages are delivered at once. The default is
	// Parallel, so messages may complete out of order.
	Mode QueueMode

	// Transfer makes this a transfer queue, whose messages go to a queue of
	// another broker. By default the queue is local.
	Transfer TransferConfig
}

// QueueMode says how many of a queue's messages applications may hold at once.
type QueueMode string

const (
	// Parallel delivers the next message without waiting for earlier ones.
	Parallel QueueMode = "parallel"

	// Serial allows one unsettled message at a time, across all consumers.
	Serial QueueMode = "serial"
)
