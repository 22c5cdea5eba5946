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
//
// A field is a pointer where zero is not the default.
package schema

import (
	"time"

	"github.com/postbag/postbag/internal/bytesize"
)

// File is a whole configuration file. adapter.Config says what each setting does.
type File struct {
	Name              string         `yaml:"name,omitempty" alias:"RMSystemName" as:"broker_name"`
	Data              string         `yaml:"data,omitempty" as:"directory"`
	Listen            string         `yaml:"listen,omitempty" as:"address"`
	HTTP              string         `yaml:"http,omitempty" as:"address"`
	HTTPHosts         []string       `yaml:"http_hosts,omitempty" as:"host_names"`
	OpenWire          string         `yaml:"openwire,omitempty" as:"address"`
	Stomp             string         `yaml:"stomp,omitempty" as:"address"`
	StompWebSocket    string         `yaml:"stomp_websocket,omitempty" as:"address"`
	StompOrigins      []string       `yaml:"stomp_origins,omitempty" as:"origins"`
	Persistent        *bool          `yaml:"persistent,omitempty"`
	Sync              string         `yaml:"sync,omitempty" as:"sync_mode"`
	AutoCreate        *bool          `yaml:"auto_create,omitempty"`
	DeadMessageQueue  *string        `yaml:"dead_message_queue,omitempty" alias:"RMDeadMessageQueueName" as:"dmq_name"`
	MaxDeliveryNum    *int           `yaml:"max_delivery_num,omitempty" alias:"RMMaxDeliveryNum" as:"delivery_limit"`
	MaxMemory         *bytesize.Size `yaml:"max_memory,omitempty"`
	IdempotencyWindow *time.Duration `yaml:"idempotency_window,omitempty"`
	AutoDeleteMessage *bool          `yaml:"auto_delete_message,omitempty" alias:"RMAutoDeleteMessage"`
	Queues            []Queue        `yaml:"queues,omitempty" item:"queue"`
	Policies          []Policy       `yaml:"policies,omitempty" item:"policy"`
	TLS               TLS            `yaml:"tls,omitempty"`
	Link              Link           `yaml:"link,omitempty"`
	Network           Network        `yaml:"network,omitempty"`
	HA                HA             `yaml:"ha,omitempty"`
	Users             []User         `yaml:"users,omitempty" item:"user" empty:"run without users"`
	AllowAnonymous    bool           `yaml:"allow_anonymous,omitempty"`
}

// Queue is an item of queues.
type Queue struct {
	Name           string         `yaml:"name" as:"queue_name"`
	MaxMessages    *int           `yaml:"max_messages,omitempty"`
	MaxBytes       *bytesize.Size `yaml:"max_bytes,omitempty"`
	TTL            *time.Duration `yaml:"ttl,omitempty"`
	MaxDeliveryNum *int           `yaml:"max_delivery_num,omitempty" as:"delivery_limit"`
	Mode           string         `yaml:"mode,omitempty" as:"queue_mode"`
	Transfer       Transfer       `yaml:"transfer,omitempty"`
}

// Policy is an item of policies.
type Policy struct {
	Match          string         `yaml:"match" as:"match"`
	MaxMessages    *int           `yaml:"max_messages,omitempty"`
	MaxBytes       *bytesize.Size `yaml:"max_bytes,omitempty"`
	TTL            *time.Duration `yaml:"ttl,omitempty"`
	MaxDeliveryNum *int           `yaml:"max_delivery_num,omitempty" as:"delivery_limit"`
	Mode           string         `yaml:"mode,omitempty" as:"queue_mode"`
	WhenFull       string         `yaml:"when_full,omitempty" as:"when_full"`
	LimitDurable   *bool          `yaml:"limit_durable,omitempty"`
	Expired        string         `yaml:"expired,omitempty" as:"expired"`
	DeleteWhenIdle *time.Duration `yaml:"delete_when_idle,omitempty"`
	Exclusive      *bool          `yaml:"exclusive,omitempty"`
	Forward        []Forward      `yaml:"forward,omitempty" item:"target" empty:"forward nothing"`
}

// MaxForwards is the most targets of one policy.
const MaxForwards = 64

// Forward is an item of a policy's forward.
type Forward struct {
	To       string `yaml:"to" as:"target"`
	Selector string `yaml:"selector,omitempty" as:"selector"`
}

// Transfer is a queue's section transfer.
type Transfer struct {
	Peer               string        `yaml:"peer" as:"broker_name"`
	Queue              string        `yaml:"queue" as:"queue_name"`
	QoS                string        `yaml:"qos" as:"qos"`
	Lifetime           time.Duration `yaml:"lifetime,omitempty"`
	ResendInterval     time.Duration `yaml:"resend_interval,omitempty"`
	ResendCount        int           `yaml:"resend_count,omitempty"`
	LongResendInterval time.Duration `yaml:"long_resend_interval,omitempty"`
}

// TLS is the section tls.
type TLS struct {
	Cert   string   `yaml:"cert,omitempty"`
	Key    string   `yaml:"key,omitempty"`
	CA     string   `yaml:"ca,omitempty"`
	OneWay []string `yaml:"one_way,omitempty" as:"listeners"`
}

// Link is the section link.
type Link struct {
	Listen string `yaml:"listen" as:"address"`
	Secret string `yaml:"secret" as:"secret"`
	Peers  []Peer `yaml:"peers,omitempty" item:"peer" empty:"admit every broker that knows the secret"`
}

// Peer is an item of link.peers.
type Peer struct {
	Name    string   `yaml:"name" as:"broker_name"`
	Address string   `yaml:"address,omitempty" as:"peer_address"`
	Secret  string   `yaml:"secret,omitempty" as:"secret"`
	Queues  []string `yaml:"queues,omitempty" as:"peer_queues"`
}

// Network is the section network.
type Network struct {
	Discovery []string `yaml:"discovery" as:"discovery_urls"`
	Allow     []string `yaml:"allow,omitempty" as:"ip_networks"`
	MaxHops   int      `yaml:"max_hops,omitempty" as:"hops"`
	Include   []string `yaml:"include,omitempty" as:"included"`
	Exclude   []string `yaml:"exclude,omitempty" as:"excluded"`
}

// HA is the section ha.
type HA struct {
	Mode        string        `yaml:"mode" as:"ha_mode"`
	Node        string        `yaml:"node,omitempty" as:"broker_name"`
	DSN         string        `yaml:"dsn,omitempty" as:"secret"`
	Lease       time.Duration `yaml:"lease,omitempty"`
	Listen      string        `yaml:"listen,omitempty" as:"address"`
	Nodes       []string      `yaml:"nodes,omitempty" as:"node_addresses"`
	Secret      string        `yaml:"secret,omitempty" as:"secret"`
	URL         string        `yaml:"url,omitempty" as:"secret"`
	Credentials string        `yaml:"credentials,omitempty"`
	Replicas    int           `yaml:"replicas,omitempty" as:"replicas"`
}

// User is an item of users.
type User struct {
	Name     string   `yaml:"name" as:"user_name"`
	Password string   `yaml:"password" as:"secret"`
	Send     []string `yaml:"send,omitempty,flow" as:"rights"`
	Receive  []string `yaml:"receive,omitempty,flow" as:"rights"`
	Admin    Admin    `yaml:"admin,omitempty,flow" as:"admin"`
	Monitor  bool     `yaml:"monitor,omitempty"`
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
