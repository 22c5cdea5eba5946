package wire

import (
	"time"

	"github.com/postbag/postbag/internal/codec"
	"github.com/postbag/postbag/internal/message"
)

// Identity says who is at the other end of a transport.
type Identity struct {
	// ID is new for each transport.
	ID       string `json:"id"`
	User     string `json:"user,omitempty"`
	ClientID string `json:"client_id,omitempty"`
	Address  string `json:"address,omitempty"`
	Protocol string `json:"protocol"`
	Program  string `json:"program,omitempty"`
}

// ListConnections is answered with a ListPage of ConnectionInfo, oldest first.
type ListConnections struct {
	After ListCursor `json:"after,omitzero"`
}

// ListConsumers is answered with a ListPage of ConsumerInfo, in order of their connections. A zero Source stands for all.
type ListConsumers struct {
	Source Source     `json:"source,omitzero"`
	After  ListCursor `json:"after,omitzero"`
}

// ListCursor is the last connection, or consumer, that a listing has passed.
type ListCursor struct {
	Connection int64  `json:"connection"`
	Consumer   uint64 `json:"consumer,omitempty"`
}

// ListPage can be empty and still not be the last.
type ListPage[T any] struct {
	Items []T `json:"items"`
	// Next is zero on the last page.
	Next ListCursor `json:"next,omitzero"`
}

// ConnectionInfo describes a transport now.
type ConnectionInfo struct {
	Identity
	Since     time.Time `json:"since"`
	Consumers int       `json:"consumers"`
	Sent      uint64    `json:"sent"`
	SendRate  float64   `json:"send_rate"`
	Receiving
}

// ConsumerInfo describes a consumer now.
type ConsumerInfo struct {
	Connection   Identity              `json:"connection"`
	Sources      []message.Destination `json:"sources"`
	Subscription string                `json:"subscription,omitempty"`
	Selector     string                `json:"selector,omitempty"`
	Exclusive    bool                  `json:"exclusive,omitempty"`
	Priority     int                   `json:"priority,omitempty"`
	Closed       bool                  `json:"closed,omitempty"`
	Receiving
	// Oldest are the first of the messages that it holds.
	Oldest []HeldMessage `json:"oldest,omitempty"`
}

// Receiving is the figures of a consumer, or of all those of a connection.
type Receiving struct {
	InFlight        int           `json:"in_flight"`
	LongestHold     time.Duration `json:"longest_hold"`
	Acknowledged    uint64        `json:"acknowledged"`
	AcknowledgeRate float64       `json:"acknowledge_rate"`
}

// HeldMessage is a message in flight.
type HeldMessage struct {
	ID      string        `json:"id"`
	Source  Source        `json:"source"`
	HeldFor time.Duration `json:"held_for"`
}

// CloseConnection ends a transport, by its Identity's ID.
type CloseConnection struct {
	ID string `json:"id"`
}

func (m *ListConnections) code(c *codec.Coder) { codeJSON(c, m) }
func (m *ListConsumers) code(c *codec.Coder)   { codeJSON(c, m) }
func (m *CloseConnection) code(c *codec.Coder) { codeJSON(c, m) }
