// Package schema declares the keys of a configuration file. The broker reads a
// file into these structs, and postbag import config writes one from them.
//
// The tags are:
//
//	yaml   the key, in every format and in the environment
//	alias  the key's name in Hitachi's Reliable Messaging
//	as     the parser, from adapter/config_values.go; by default the field's type decides.
//	       A "secret" is kept out of errors, and has a second key that ends in _file.
//	item   for a list of structs, the noun for one of them. Its first key is required, and names it in errors.
//	empty  for a list that must not be empty, what leaving its key out does
//	go     the fields of adapter.Config that stand for it, if they have other names
//
// A field is a pointer where zero is not the default. Its comment is its entry in docs/reference/settings.md.
package schema

import (
	"time"

	"github.com/postbag/postbag/internal/bytesize"
)

// File is a whole configuration file.
type File struct {
	// The broker's name, without spaces. Default: `postbag`.
	Name string `yaml:"name,omitempty" alias:"RMSystemName" as:"broker_name"`
	// The data directory. A relative path starts at the working directory. `ha.mode: database` does not use it. Default:
	// `./postbag-data`.
	Data string `yaml:"data,omitempty" as:"directory" go:"DataDir"`
	// `host:port` for Go clients and the command line. Port 0 picks a free one. Default: `127.0.0.1:4222`, but none when embedded or on
	// an external cluster.
	Listen string `yaml:"listen,omitempty" as:"address"`
	// `host:port` for the [console](../console.md), `/metrics`, `/healthz` and `/readyz`.
	HTTP string `yaml:"http,omitempty" as:"address"`
	// Further [host names](../security.md#the-console) of the console, such as a proxy's.
	HTTPHosts []string `yaml:"http_hosts,omitempty" as:"host_names"`
	// `host:port` for [ActiveMQ's Java clients](../openwire.md).
	OpenWire string `yaml:"openwire,omitempty" as:"address"`
	// `host:port` for [STOMP clients](../stomp.md).
	Stomp string `yaml:"stomp,omitempty" as:"address"`
	// `host:port` for STOMP over WebSocket.
	StompWebSocket string `yaml:"stomp_websocket,omitempty" as:"address"`
	// The [web pages](../stomp.md#websocket) that may open the WebSocket.
	StompOrigins []string `yaml:"stomp_origins,omitempty" as:"origins"`
	// `false` runs the non-persistent adapter, which writes nothing to disk, and has neither a dead message queue (DMQ) nor transfers.
	// Default: `true`.
	Persistent *bool `yaml:"persistent,omitempty" go:"NonPersistent"`
	// `always` flushes before it confirms. `periodic` flushes every second, so confirmed messages survive a kill but not a power cut.
	// `ha.mode: database` always flushes. Default: `always`.
	Sync string `yaml:"sync,omitempty" as:"sync_mode"`
	// `false` allows only the queues that were declared or created. Default: `true`.
	AutoCreate *bool `yaml:"auto_create,omitempty" go:"NoAutoCreate"`
	// The DMQ's name, or `""` for none. Only `DMQ` creates itself: declare or create any other. Without a DMQ, an expired message is
	// deleted and a failing one stays in its queue. Default: `DMQ`.
	DeadMessageQueue *string `yaml:"dead_message_queue,omitempty" alias:"RMDeadMessageQueueName" as:"dmq_name" go:"DeadMessageQueue,NoDMQ"`
	// How many deliveries of a message may fail before it moves to the DMQ: 1 to 512, or 0 for no limit. Default: `10`.
	MaxDeliveryNum *int `yaml:"max_delivery_num,omitempty" alias:"RMMaxDeliveryNum" as:"delivery_limit"`
	// How much non-persistent messages may take, or 0 for no limit. The excess spills to the store. With `persistent: false` there is no
	// store, so senders are stopped. Default: `256MiB`.
	MaxMemory *bytesize.Size `yaml:"max_memory,omitempty"`
	// How long a send's [idempotency key](../handlers.md#idempotent-sends) is remembered. Default: `1h`.
	IdempotencyWindow *time.Duration `yaml:"idempotency_window,omitempty"`
	// `true` deletes a message whose [transfer](../transfer.md) has failed, when no DMQ is named. Default: `false`.
	AutoDeleteMessage *bool `yaml:"auto_delete_message,omitempty" alias:"RMAutoDeleteMessage"`
	// The declared queues. Their settings are applied at each start and reload. A queue that is removed from the file keeps its messages
	// and its last settings.
	Queues []Queue `yaml:"queues,omitempty" item:"queue"`
	// Settings by name or pattern, for queues and for a topic's subscriptions. See [policies](../configuration.md#policies).
	Policies []Policy `yaml:"policies,omitempty" item:"policy"`
	// See [TLS](../security.md#tls). By default clients are not encrypted.
	TLS TLS `yaml:"tls,omitempty"`
	// The [links](../transfer.md#links) to other brokers.
	Link Link `yaml:"link,omitempty"`
	// Makes this broker a member of a [network](../network.md).
	Network Network `yaml:"network,omitempty"`
	// Makes this process a node of a [master with standbys](../clusters.md).
	HA HA `yaml:"ha,omitempty"`
	// Who may log in. See [users](../security.md#users). Without any, nobody has to.
	Users []User `yaml:"users,omitempty" item:"user" empty:"run without users"`
	// `true` permits an address other than loopback although there are no users. Whoever reaches it may then do everything. Default:
	// `false`.
	AllowAnonymous bool `yaml:"allow_anonymous,omitempty"`
}

// Queue is an item of queues.
type Queue struct {
	// Up to 255 bytes of printable UTF-8, case-sensitive. Required.
	Name string `yaml:"name" as:"queue_name"`
	// How many unsettled messages it holds, waiting or in flight. A send to a full queue fails, unless a policy has `when_full: wait`.
	// Default: no limit (0).
	MaxMessages *int `yaml:"max_messages,omitempty"`
	// The same for their size: body, properties, correlation ID and type. Default: no limit (0).
	MaxBytes *bytesize.Size `yaml:"max_bytes,omitempty"`
	// How long a message may stay after it has arrived. The earlier of this and the message's own expiry wins. It does not apply in the
	// DMQ. Default: no limit (0).
	TTL *time.Duration `yaml:"ttl,omitempty"`
	// 1 to 512, or 0 for no limit. It does not apply in the DMQ. Default: the broker's.
	MaxDeliveryNum *int `yaml:"max_delivery_num,omitempty" as:"delivery_limit"`
	// `serial` allows one unsettled message at a time. Default: `parallel`.
	Mode string `yaml:"mode,omitempty" as:"queue_mode"`
	// Makes it a [transfer queue](../transfer.md#transfer-queues).
	Transfer Transfer `yaml:"transfer,omitempty"`
}

// Policy is an item of policies.
type Policy struct {
	// A name or a pattern: `*` is one dot-separated part, and a final `>` is the rest, or none. `queue://` or `topic://` narrows it to
	// one kind. Name the DMQ, `postbag.import` or an SQL relay's queue in full, since no pattern matches them. Required.
	Match string `yaml:"match" as:"match"`
	// As a queue's. 0 lifts an earlier policy's limit.
	MaxMessages *int `yaml:"max_messages,omitempty"`
	// As a queue's.
	MaxBytes *bytesize.Size `yaml:"max_bytes,omitempty"`
	// As a queue's.
	TTL *time.Duration `yaml:"ttl,omitempty"`
	// As a queue's.
	MaxDeliveryNum *int `yaml:"max_delivery_num,omitempty" as:"delivery_limit"`
	// As a queue's. `parallel` undoes an earlier policy's `serial`.
	Mode string `yaml:"mode,omitempty" as:"queue_mode"`
	// `fail`, `wait` or, for a topic, `drop`. Default: `fail`.
	WhenFull string `yaml:"when_full,omitempty" as:"when_full"`
	// `false` keeps this policy's `max_messages`, `max_bytes` and `when_full` from durable subscriptions. Default: `true`.
	LimitDurable *bool `yaml:"limit_durable,omitempty" go:"NoLimitDurable"`
	// `delete` keeps expired messages out of the DMQ. Default: `dmq`.
	Expired string `yaml:"expired,omitempty" as:"expired"`
	// The time without a consumer after which an empty queue that created itself is deleted, or a durable subscription **with its
	// backlog**. After a restart the broker first waits ten minutes, or this time if it is shorter. A queue that is stopped, or that the
	// first release created, is never deleted. Default: never (0).
	DeleteWhenIdle *time.Duration `yaml:"delete_when_idle,omitempty"`
	// `true` makes every consumer of a queue exclusive: the oldest gets all messages until it ends. Default: `false`.
	Exclusive *bool `yaml:"exclusive,omitempty" go:"Exclusive,NoExclusive"`
	// Up to 64 targets that get the destination's messages in its place. See [forwarding](../configuration.md#forwarding). The last
	// matching policy's list replaces the earlier ones, so to exempt a destination, forward it to itself. A forward also applies to schedules
	// and to transfers that arrive, but not to a message that moves within a network. A queue that is reached in two ways gets one copy.
	Forward []Forward `yaml:"forward,omitempty" item:"target" empty:"forward nothing"`
}

// MaxForwards is the most targets of one policy.
const MaxForwards = 64

// Forward is an item of a policy's forward.
type Forward struct {
	// One name, and no pattern. Without `queue://` or `topic://` it is of the kind that `match` names, and otherwise a queue. Required.
	To string `yaml:"to" as:"target"`
	// A JMS selector that chooses this target's messages. Default: all messages.
	Selector string `yaml:"selector,omitempty" as:"selector"`
}

// Transfer is a queue's section transfer.
type Transfer struct {
	// The other broker's `name`. Required.
	Peer string `yaml:"peer" as:"broker_name"`
	// A local queue there, which that broker's `auto_create` applies to. Required.
	Queue string `yaml:"queue" as:"queue_name"`
	// `in_order` delivers once, in the order of sending. `exactly_once` delivers once: a higher priority travels first, and a missing
	// message holds up nothing. Default: `in_order`.
	QoS string `yaml:"qos" as:"qos"`
	// The communication lifetime: how long after it was stored here a message may take to reach that queue. The two clocks need not
	// agree. Default: no limit (0).
	Lifetime time.Duration `yaml:"lifetime,omitempty"`
	// How soon a message without a verdict is sent again. A link that returns, or a queue that has room again, does not wait for it.
	// Default: `1s`.
	ResendInterval time.Duration `yaml:"resend_interval,omitempty"`
	// After so many resends, the long interval applies. Default: `10`.
	ResendCount int `yaml:"resend_count,omitempty"`
	// That interval. Default: `30s`.
	LongResendInterval time.Duration `yaml:"long_resend_interval,omitempty"`
}

// TLS is the section tls.
type TLS struct {
	// A PEM file. With it, every client, HTTP, links and routes must use TLS, 1.2 or later.
	Cert string `yaml:"cert,omitempty"`
	// The certificate's key, a PEM file.
	Key string `yaml:"key,omitempty"`
	// The authorities of the other ends, a PEM file. With `cert` too, TLS is **mutual**: every listener requires a certificate that they
	// have signed. Alone it secures only what the broker dials. Default: the system's authorities, for whom the broker dials.
	CA string `yaml:"ca,omitempty"`
	// The listeners that require no certificate in spite of `ca`: any of `clients`, `openwire`, `stomp`, `stomp_websocket`, `http`,
	// `links` and `routes`.
	OneWay []string `yaml:"one_way,omitempty" as:"listeners"`
}

// Link is the section link.
type Link struct {
	// `host:port` that peers dial. Without it, this broker must do the dialling.
	Listen string `yaml:"listen" as:"address"`
	// What both sides must know. Make it long and random: without TLS, whoever overhears a link can guess at it offline.
	Secret string `yaml:"secret" as:"secret"`
	// The brokers that may link, up to 256. Without any, or with a `network`, every broker that knows `link.secret` may dial in.
	Peers []Peer `yaml:"peers,omitempty" item:"peer" empty:"admit every broker that knows the secret"`
}

// Peer is an item of link.peers.
type Peer struct {
	// The peer's own `name`. Required.
	Name string `yaml:"name" as:"broker_name"`
	// Its `link.listen`, or `masterslave:(a,b)` if it has standbys. Without it, the peer dials in.
	Address string `yaml:"address,omitempty" as:"peer_address"`
	// Replaces `link.secret` for this peer. A holder of the shared secret can speak as any peer that has none of its own.
	Secret string `yaml:"secret,omitempty" as:"secret"`
	// The queues that it may write to. Among a name's dot-separated parts, `*` stands for one and a final `>` for the rest. Default:
	// all.
	Queues []string `yaml:"queues,omitempty" as:"peer_queues"`
}

// Network is the section network.
type Network struct {
	// One [URL](../network.md#discovery), or a list. Where a source has no lists, put `;` between them. Without any, the others dial in.
	Discovery []string `yaml:"discovery" as:"discovery_urls"`
	// IP addresses and networks, such as `10.0.0.0/8`. A broker elsewhere is neither dialled nor admitted, unless it is among
	// `link.peers`. Default: any.
	Allow []string `yaml:"allow,omitempty" as:"ip_networks"`
	// How many bridges may lie between a message and the consumer that it goes to, up to 32. Default: `4`.
	MaxHops int `yaml:"max_hops,omitempty" as:"hops"`
	// Patterns of the destinations that may enter, leave or pass through this broker: `orders.>`, `queue://eu.*`, `topic://prices`.
	// Temporary destinations need none. Default: all.
	Include []string `yaml:"include,omitempty" as:"included"`
	// Patterns of those that may not.
	Exclude []string `yaml:"exclude,omitempty" as:"excluded"`
}

// HA is the section ha.
type HA struct {
	// `database`, `replicated`, `shared_store`, `database_lease` or `external`. Default: no standby.
	Mode string `yaml:"mode" as:"ha_mode"`
	// This process's name. `replicated` requires one of its own for each node, and ties the directory to it. Default: the host and the
	// process ID.
	Node string `yaml:"node,omitempty" as:"broker_name"`
	// For `database` and `database_lease`: a PostgreSQL connection string. `PGPASSWORD` and `~/.pgpass` apply.
	DSN string `yaml:"dsn,omitempty" as:"secret"`
	// For `database`, `database_lease` and `external`: how long a master that has died keeps its place. At least `1s`. Default: `5s`.
	Lease time.Duration `yaml:"lease,omitempty"`
	// For `replicated`: `host:port` for the other nodes.
	Listen string `yaml:"listen,omitempty" as:"address"`
	// For `replicated`: the `ha.listen` of all three or five.
	Nodes []string `yaml:"nodes,omitempty" as:"node_addresses"`
	// For `replicated`: what all nodes know. Make it long and random: whoever reaches `ha.listen` can guess at it offline.
	Secret string `yaml:"secret,omitempty" as:"secret"`
	// For `external`: the JetStream cluster. The `tls` settings apply if it asks for TLS.
	URL string `yaml:"url,omitempty" as:"secret"`
	// For `external`: a NATS credentials file.
	Credentials string `yaml:"credentials,omitempty"`
	// For `external`: the replicas of new streams. Default: `3`, or `1` on a single server.
	Replicas int `yaml:"replicas,omitempty" as:"replicas"`
}

// User is an item of users.
type User struct {
	// The login's name. Required.
	Name string `yaml:"name" as:"user_name"`
	// Plain, or a bcrypt hash from `postbag hash-password`.
	Password string `yaml:"password" as:"secret"`
	// Patterns of the destinations that it may send to.
	Send []string `yaml:"send,omitempty,flow" as:"rights"`
	// Patterns of those that it may consume, browse and export. It may also make, change, purge and delete its own subscriptions to
	// them.
	Receive []string `yaml:"receive,omitempty,flow" as:"rights"`
	// `true` gives everything, including backups, reloads, closing any connection, steering links, creating transfer queues and settling
	// XA transactions. A list of patterns gives, for those destinations: sending and receiving; creating, updating, stopping, purging
	// and deleting; changing their messages, also by force; seeing their consumers; seeing and repairing their dead messages; and
	// `transfer abandon`. Moving a message also needs the right to send to its target. No admin may consume from another user's subscription.
	Admin Admin `yaml:"admin,omitempty,flow" as:"admin" go:"Admin,AdminOf"`
	// `true` gives every name and figure, connections and consumers, `/metrics` and the state of links, but no message.
	Monitor bool `yaml:"monitor,omitempty"`
}

// Admin is written as true, or as a list of patterns.
type Admin struct {
	All bool
	Of  []string
}

// IsZero implements yaml.IsZeroer.
func (a Admin) IsZero() bool { return !a.All && len(a.Of) == 0 }

// MarshalYAML implements yaml.Marshaler.
func (a Admin) MarshalYAML() (any, error) {
	if a.All {
		return true, nil
	}
	return a.Of, nil
}
