package wire

import (
	"time"

	"github.com/postbag/postbag/internal/codec"
)

// QueueSettings are a queue's limits. A zero field means no limit.
type QueueSettings struct {
	MaxMessages int           `json:"max_messages,omitempty"`
	MaxBytes    int64         `json:"max_bytes,omitempty"`
	TTL         time.Duration `json:"ttl,omitempty"`
	// MaxDeliveryNum is 0 for the broker's limit, or NoDeliveryLimit.
	MaxDeliveryNum int  `json:"max_delivery_num,omitempty"`
	Serial         bool `json:"serial,omitempty"`

	Transfer TransferSettings `json:"transfer,omitzero"`
}

// The range of a delivery limit.
const (
	NoDeliveryLimit  = -1
	MaxDeliveryLimit = 512
)

// CreateQueue creates a queue. It succeeds if one exists with the same settings.
type CreateQueue struct {
	Name     string        `json:"name"`
	Settings QueueSettings `json:"settings"`
}

// ListQueues is answered with a []QueueInfo in order of name: of the named
// queue, or of all.
type ListQueues struct {
	Name string `json:"name,omitempty"`
	// Durable names one subscription instead.
	Durable *DurableName `json:"durable,omitempty"`
	// All adds the subscriptions and the temporary queues.
	All bool `json:"all,omitempty"`
	// Busy asks for QueueInfo.Busy, for which the broker runs the consumers' selectors.
	Busy bool `json:"busy,omitempty"`
}

// QueueInfo describes a queue now.
type QueueInfo struct {
	// ID rises in the order of creation.
	ID   uint64 `json:"id"`
	Name string `json:"name"`
	// Settings include what the policies add.
	Settings QueueSettings `json:"settings"`
	// DeliveryLimit is the limit in force, or 0 for none.
	DeliveryLimit  int  `json:"delivery_limit"`
	DMQ            bool `json:"dmq"`
	SendStopped    bool `json:"send_stopped"`
	ReceiveStopped bool `json:"receive_stopped"`
	// Depth counts every unsettled message, InFlight, Delayed and WaitingForRoom among them.
	Depth    int   `json:"depth"`
	Bytes    int64 `json:"bytes"`
	InFlight int   `json:"in_flight"`
	Delayed  int   `json:"delayed"`
	// WaitingForRoom counts the messages whose handler sent to a full or stopped destination.
	WaitingForRoom int `json:"waiting_for_room"`
	// WaitingProducers counts the sends and commits that are next in line for room in this queue: one for each producer.
	WaitingProducers int `json:"waiting_producers"`
	Consumers        int `json:"consumers"`
	// OldestAge counts from when a message was due.
	OldestAge time.Duration `json:"oldest_age"`
	// LongestHold is for how long a consumer has had the oldest message in flight.
	LongestHold time.Duration `json:"longest_hold"`
	// Unattended says that messages are ready, and that no broker has a consumer for the queue.
	Unattended bool `json:"unattended,omitempty"`
	// Added and Removed count messages since the broker last started.
	Added   uint64 `json:"added"`
	Removed uint64 `json:"removed"`
	// Busy is set if it was asked for, except for a queue that holds a relay's marker.
	Busy *Activity `json:"busy,omitempty"`
	// Subscription is set for a subscription, whose Name is "" if it is a plain one.
	Subscription *SubscriptionInfo `json:"subscription,omitempty"`
}

// Activity is what a queue's consumers have left to do.
type Activity struct {
	// Now says that a message is in flight, is on its way to the DMQ, or is ready for a consumer that is open.
	Now bool `json:"now,omitempty"`
	// NextDue is how long until the first waiting message is due, and NextRetry the same among those
	// that have been delivered before. Each is 0 if there is no such message, or no consumer.
	NextDue   time.Duration `json:"next_due,omitempty"`
	NextRetry time.Duration `json:"next_retry,omitempty"`
}

// SubscriptionInfo is the terms of a subscription.
type SubscriptionInfo struct {
	Topic    string `json:"topic"`
	ClientID string `json:"client_id"`
	Selector string `json:"selector"`
	Durable  bool   `json:"durable"`
	Shared   bool   `json:"shared"`
	// Owner is the user that it belongs to, or "" for none.
	Owner string `json:"owner,omitempty"`
}

// StopQueue stops, or starts, the chosen directions of a queue.
type StopQueue struct {
	Name    string `json:"name"`
	Send    bool   `json:"send"`
	Receive bool   `json:"receive"`
	Stopped bool   `json:"stopped"`
}

// PurgeQueue deletes the messages that no application holds. It is answered with their number.
type PurgeQueue struct {
	Name string `json:"name"`
}

// DeleteQueue deletes a queue that has no consumer, and its messages.
type DeleteQueue struct {
	Name string `json:"name"`
}

// Reregister returns a dead message to its origin under a new ID and timestamp.
type Reregister struct {
	Entry     string `json:"entry"`
	MessageID string `json:"message_id"`
	Timestamp int64  `json:"timestamp"`
}

// DeleteDead deletes a dead message.
type DeleteDead struct {
	Entry string `json:"entry"`
}

func (m *CreateQueue) code(c *codec.Coder) { codeJSON(c, m) }
func (m *ListQueues) code(c *codec.Coder)  { codeJSON(c, m) }
func (m *StopQueue) code(c *codec.Coder)   { codeJSON(c, m) }
func (m *PurgeQueue) code(c *codec.Coder)  { codeJSON(c, m) }
func (m *DeleteQueue) code(c *codec.Coder) { codeJSON(c, m) }
func (m *Reregister) code(c *codec.Coder)  { codeJSON(c, m) }
func (m *DeleteDead) code(c *codec.Coder)  { codeJSON(c, m) }
