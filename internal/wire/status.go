package wire

import (
	"encoding/hex"

	"github.com/postbag/postbag/internal/codec"
)

// ToStatus starts the subjects on which a node says how it is, whatever its role.
// They end in <endpoint>.<user>.<transport>, and the answer is a NodeStatus, as JSON, on
// the transport's own subject.
const ToStatus = "postbag.v1.desk."

// MasterEndpoint is the master's status endpoint. Each node's own is named after its server's ID.
const MasterEndpoint = "master"

// ReplicaEndpoint returns a second name of a replica's status endpoint, for a client at another node of its group.
func ReplicaEndpoint(node string) string { return "node-" + hex.EncodeToString([]byte(node)) }

// The roles of a node.
const (
	// Single is a broker that has no standby.
	Single  = "single"
	Master  = "master"
	Standby = "standby"
)

// NodeStatus describes one process, and the broker that it belongs to.
type NodeStatus struct {
	Name string `json:"name"`
	Node string `json:"node"`
	// Mode is ha.mode, or "".
	Mode string `json:"mode"`
	Role string `json:"role"`
	// Ready says that clients are served here, and Problem why not, or what else is amiss.
	Ready   bool   `json:"ready"`
	Problem string `json:"problem"`
	// Master is the node that serves, if it is known.
	Master string `json:"master"`
	// GroupSize counts the nodes of a replicated group. It is 0 in the other modes.
	GroupSize int `json:"group_size,omitempty"`
	Serving
}

// Serving is the part of a NodeStatus that only the master knows.
type Serving struct {
	Replicas   []ReplicaInfo   `json:"replicas"`
	Peers      []LinkInfo      `json:"peers"`
	Bridges    []BridgeInfo    `json:"bridges"`
	Brokers    []RemoteInfo    `json:"brokers"`
	Discovered []DiscoveryInfo `json:"discovered"`
	Disks      []DiskInfo      `json:"disks"`
}

// DiskInfo describes the disk under a node's store, in bytes. Sends are refused once Free has fallen to Reserve.
type DiskInfo struct {
	Node    string `json:"node"`
	Free    int64  `json:"free"`
	Reserve int64  `json:"reserve"`
}

// ReplicaInfo describes one copy of the journal.
type ReplicaInfo struct {
	Node    string `json:"node"`
	Leader  bool   `json:"leader"`
	Online  bool   `json:"online"`
	Current bool   `json:"current"`
	// Lag is how many writes it is behind.
	Lag uint64 `json:"lag"`
}

// LinkInfo describes the link to a peer.
type LinkInfo struct {
	Peer    string `json:"peer"`
	Up      bool   `json:"up"`
	Problem string `json:"problem"`
}

// BridgeInfo describes the forwarding to and from a neighbour in a network.
type BridgeInfo struct {
	Peer string `json:"peer"`
	Up   bool   `json:"up"`
	// Forwarded and Received count since this broker last started.
	Forwarded uint64 `json:"forwarded"`
	Received  uint64 `json:"received"`
	InDoubt   int    `json:"in_doubt"`
	// Wanted lists the first of the queues that it asks for, for consumers there or beyond.
	Wanted []string `json:"wanted"`
	// Waiting is why nothing moves although it is up, or "".
	Waiting string `json:"waiting"`
}

// RemoteInfo describes another broker of the network.
type RemoteInfo struct {
	Name string `json:"name"`
	// Hops is 0 while there is no route to it, and Via the first broker of the route.
	Hops int    `json:"hops"`
	Via  string `json:"via"`
	// Subscriptions counts those that this broker makes copies for, and Backlog
	// the copies and replies that have yet to leave.
	Subscriptions int `json:"subscriptions"`
	Backlog       int `json:"backlog"`
}

// DiscoveryInfo describes an address that discovery has given.
type DiscoveryInfo struct {
	Address string `json:"address"`
	State   string `json:"state"`
	Problem string `json:"problem"`
}

// ForgetBroker gives up a broker of the network that is gone for good. It is
// answered with a Forgotten; a retry of one that took effect has no result.
type ForgetBroker struct {
	Name string `json:"name"`
}

// Forgotten counts the messages in doubt that went to the dead message queue, and
// the copies and replies that were deleted.
type Forgotten struct {
	Abandoned int `json:"abandoned"`
	Deleted   int `json:"deleted"`
}

func (m *ForgetBroker) code(c *codec.Coder) { codeJSON(c, m) }
