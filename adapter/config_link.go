package adapter

import "time"

// LinkConfig says which brokers this one exchanges messages with.
type LinkConfig struct {
	// Listen is the host:port that peers dial; port 0 picks a free one. The
	// default opens no socket, so this broker must do the dialling.
	Listen string

	// Secret is what a peer without its own must know, and proves this broker to it.
	Secret string

	// Peers are the brokers that may link to this one. If there are none, or there
	// is a Config.Network, any broker that knows Secret may dial in.
	Peers []PeerConfig
}

// PeerConfig describes another broker.
type PeerConfig struct {
	// Name is required: the peer's Config.Name.
	Name string

	// Address is the peer's LinkConfig.Listen, or "masterslave:(host:port,...)"
	// if it has standbys. By default the peer dials in.
	Address string

	// Secret replaces LinkConfig.Secret for this peer. By default any holder of
	// the shared secret can speak under this peer's name.
	Secret string

	// Queues are those that the peer may write to. In a name's dot-separated
	// parts, * stands for one and a final > for the rest. The default is all.
	Queues []string
}

// TransferConfig says where a transfer queue's messages go.
type TransferConfig struct {
	// Peer and Queue are required: the other broker, and a local queue there.
	Peer, Queue string

	// QoS is InOrder by default.
	QoS QoS

	// Lifetime is how long after its arrival here a message may take to reach the
	// peer's queue before it is dead. By default it waits for ever.
	Lifetime time.Duration

	// A message without a verdict is sent again after ResendInterval, ResendCount
	// times, and then every LongResendInterval. The defaults are 1s, 10 and 30s.
	// A link that returns does not wait for either.
	ResendInterval     time.Duration
	ResendCount        int
	LongResendInterval time.Duration
}

// QoS is what a transfer promises.
type QoS string

const (
	// InOrder delivers each message once, and in the order of sending.
	InOrder QoS = "in_order"

	// ExactlyOnce delivers each message once. A higher priority travels first,
	// and a lost message does not hold up later ones.
	ExactlyOnce QoS = "exactly_once"
)

// TLSConfig names PEM files. When their content changes, new connections use it within a few seconds.
type TLSConfig struct {
	// Cert and Key are this broker's certificate chain and private key.
	Cert, Key string

	// CA holds the authorities that sign the other ends' certificates. With Cert too, TLS
	// is mutual: every listener requires a certificate, and this broker shows its own when
	// it dials. Alone it secures only what the broker dials, which by default the system's
	// authorities check.
	CA string

	// OneWay names the listeners that require no certificate in spite of CA:
	// "clients", "http", "openwire", "stomp", "stomp_websocket", "links" or "routes".
	OneWay []string
}
