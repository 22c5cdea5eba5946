package admin

import (
	"cmp"
	"context"
	"encoding/json"

	"github.com/postbag/postbag/internal/client"
	"github.com/postbag/postbag/internal/fault"
	"github.com/postbag/postbag/internal/wire"
	"github.com/postbag/postbag/jms"
)

// Node is what one server of a URL said of itself.
type Node struct {
	URL string
	// Status has at most a name and a role if the node did not answer.
	Status NodeStatus
	// Err is why it did not, or why it refused a [Reload].
	Err error
}

// Role is a node's part in its broker.
type Role string

const (
	// Single is a broker that has no standby.
	Single Role = "single"
	// Master serves the clients of a broker that has standbys.
	Master Role = "master"
	// Standby waits to take over.
	Standby Role = "standby"
)

// NodeStatus describes one process, and the broker that it belongs to.
type NodeStatus struct {
	// Name is the broker's, and Node the process's.
	Name string `json:"name"`
	Node string `json:"node"`
	// Mode is the setting ha.mode, or "".
	Mode string `json:"mode"`
	Role Role   `json:"role"`
	// Ready says that clients are served here, and Problem why not, or what else is amiss.
	Ready   bool   `json:"ready"`
	Problem string `json:"problem"`
	// Master is the node that serves, if it is known.
	Master string `json:"master"`
	// GroupSize counts the nodes of a replicated group. It is 0 in the other modes.
	GroupSize int `json:"group_size,omitempty"`

	// Only the master knows the rest.
	Replicas   []Replica      `json:"replicas"`
	Peers      []Link         `json:"peers"`
	Bridges    []Bridge       `json:"bridges"`
	Brokers    []RemoteBroker `json:"brokers"`
	Discovered []Discovered   `json:"discovered"`
	// Disks has the master's, and then those of the replicas that are up. It lacks an
	// external cluster's, and has a database's only while that is full.
	Disks []Disk `json:"disks"`
}

// Disk describes the disk under a node's store.
type Disk struct {
	Node string `json:"node"`
	// Free is in bytes. Sends are refused once it has fallen to Reserve, which lets consumers drain.
	Free    int64 `json:"free"`
	Reserve int64 `json:"reserve"`
}

// Replica describes one copy of the journal.
type Replica struct {
	Node    string `json:"node"`
	Leader  bool   `json:"leader"`
	Online  bool   `json:"online"`
	Current bool   `json:"current"`
	// Lag is how many writes it is behind.
	Lag uint64 `json:"lag"`
}

// Link describes the link to a peer.
type Link struct {
	Peer    string `json:"peer"`
	Up      bool   `json:"up"`
	Problem string `json:"problem"`
}

// Bridge describes the forwarding to and from a neighbour in a network.
type Bridge struct {
	Peer string `json:"peer"`
	Up   bool   `json:"up"`
	// Forwarded and Received count messages since this broker last started.
	Forwarded uint64 `json:"forwarded"`
	Received  uint64 `json:"received"`
	InDoubt   int    `json:"in_doubt"`
	// Wanted lists the first of the queues that it asks for, for consumers there or beyond.
	Wanted []string `json:"wanted"`
	// Waiting is why nothing moves although it is up, or "".
	Waiting string `json:"waiting"`
}

// RemoteBroker describes another broker of the network.
type RemoteBroker struct {
	Name string `json:"name"`
	// Hops is 0 while there is no route to it, and Via is the first broker of the route.
	Hops int    `json:"hops"`
	Via  string `json:"via"`
	// Subscriptions counts those that this broker makes copies for, and Backlog
	// the copies and replies that have yet to leave.
	Subscriptions int `json:"subscriptions"`
	Backlog       int `json:"backlog"`
}

// Discovered describes an address that discovery has given.
type Discovered struct {
	Address string `json:"address"`
	// State is "connecting", "connected", "retrying", "malformed", "self" or "filtered".
	State   string `json:"state"`
	Problem string `json:"problem"`
}

// Status asks every server of a factory's URL how it is. It takes no session, because
// a standby answers too. A node that does not answer before ctx ends has its own Err.
func Status(ctx context.Context, factory *jms.ConnectionFactory) ([]Node, error) {
	return askNodes(ctx, factory, client.Survey)
}

func askNodes(ctx context.Context, factory *jms.ConnectionFactory, ask func(context.Context, client.Options) ([]client.NodeReport, error)) ([]Node, error) {
	if factory == nil {
		return nil, fault.New(fault.InvalidArgument, "the connection factory is nil")
	}
	reports, err := ask(ctx, jmsHook.Options(factory))
	if err != nil {
		return nil, err
	}
	nodes := make([]Node, len(reports))
	for i, report := range reports {
		nodes[i].URL = report.URL
		// The protocol has the status as JSON, with the same keys.
		err := json.Unmarshal(wire.Result(report.Status), &nodes[i].Status)
		nodes[i].Err = cmp.Or(report.Err, err)
	}
	return nodes, nil
}
