package admin

import (
	"context"
	"fmt"
	"time"

	"github.com/postbag/postbag/internal/message"
	"github.com/postbag/postbag/internal/wire"
)

// NoDeliveryLimit, as QueueSettings.MaxDeliveryNum, redelivers a message for ever.
const NoDeliveryLimit = -1

// QueueSettings are a queue's limits. A zero field means no limit, unless it says otherwise.
type QueueSettings struct {
	// MaxMessages and MaxBytes limit the unsettled messages. Past either, a send fails.
	MaxMessages int   `json:"max_messages,omitempty"`
	MaxBytes    int64 `json:"max_bytes,omitempty"`
	// TTL caps each message's lifetime, counted from its arrival.
	TTL time.Duration `json:"ttl,omitempty"`
	// MaxDeliveryNum is the number of failed deliveries after which a message is
	// dead: 1 to 512, NoDeliveryLimit, or 0 for the broker's limit.
	MaxDeliveryNum int `json:"max_delivery_num,omitempty"`
	// Serial allows one unsettled message at a time, across all consumers.
	Serial bool `json:"serial,omitempty"`
	// Transfer is zero for a local queue.
	Transfer TransferSettings `json:"transfer,omitzero"`
}

// IsTransfer reports whether these are the settings of a transfer queue.
func (s QueueSettings) IsTransfer() bool { return s.Transfer != TransferSettings{} }

// Queue describes a queue or a subscription at one instant.
type Queue struct {
	// ID rises in the order of creation.
	ID uint64 `json:"id"`
	// Name is "" for a subscription that has none.
	Name string `json:"name"`
	// Settings include what the policies add.
	Settings QueueSettings `json:"settings"`
	// DeliveryLimit is the limit in force, or 0 for none.
	DeliveryLimit int `json:"delivery_limit"`
	// DMQ says that this is the dead message queue.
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
	// WaitingProducers counts those whose send or commit waits for room here.
	WaitingProducers int `json:"waiting_producers"`
	Consumers        int `json:"consumers"`
	// OldestAge counts from when the oldest message was due.
	OldestAge time.Duration `json:"oldest_age"`
	// LongestHold is for how long a consumer has had the oldest message in flight, or 0.
	LongestHold time.Duration `json:"longest_hold"`
	// Unattended says that messages are ready, and that the queue has no consumer, here or across the network.
	// It is false for the dead message queue and for a transfer queue.
	Unattended bool `json:"unattended,omitempty"`
	// Added and Removed count messages since the broker last started.
	Added   uint64 `json:"added"`
	Removed uint64 `json:"removed"`
	// Subscription is nil for a queue.
	Subscription *Subscription `json:"subscription,omitempty"`
}

// Subscription is what a subscription has beyond a queue.
type Subscription struct {
	Topic    string `json:"topic"`
	ClientID string `json:"client_id"`
	Selector string `json:"selector"`
	Durable  bool   `json:"durable"`
	Shared   bool   `json:"shared"`
	// Owner is the user that it belongs to, or "" for none.
	Owner string `json:"owner,omitempty"`
}

// Queues returns the queues that the user may see, in order of name.
func (c *Client) Queues(ctx context.Context) ([]Queue, error) {
	return query[[]Queue](ctx, c, &wire.ListQueues{})
}

// AllQueues is [Client.Queues] with the subscriptions and the temporary queues as well.
func (c *Client) AllQueues(ctx context.Context) ([]Queue, error) {
	return query[[]Queue](ctx, c, &wire.ListQueues{All: true})
}

// Queue describes one queue. The error matches jms.ErrInvalidDestination if there is none.
func (c *Client) Queue(ctx context.Context, name string) (Queue, error) {
	// To the broker an empty name means every queue.
	if err := message.CheckName(name); err != nil {
		return Queue{}, err
	}
	return c.describe(ctx, &wire.ListQueues{Name: name})
}

func (c *Client) describe(ctx context.Context, request *wire.ListQueues) (Queue, error) {
	queues, err := query[[]Queue](ctx, c, request)
	if err != nil {
		return Queue{}, err
	}
	if len(queues) != 1 {
		return Queue{}, fmt.Errorf("the broker described %d queues", len(queues))
	}
	return queues[0], nil
}

// CreateQueue creates a queue. It also succeeds if one exists with the same settings.
func (c *Client) CreateQueue(ctx context.Context, name string, s QueueSettings) error {
	return c.do(ctx, &wire.CreateQueue{Name: name, Settings: wire.QueueSettings{
		MaxMessages: s.MaxMessages, MaxBytes: s.MaxBytes, TTL: s.TTL,
		MaxDeliveryNum: s.MaxDeliveryNum, Serial: s.Serial, Transfer: s.Transfer.forWire(),
	}})
}

// StopQueue stops sending to a queue, receiving from it, or both. A stop outlasts a restart.
func (c *Client) StopQueue(ctx context.Context, name string, d Direction) error {
	return c.stopOrStart(ctx, d, &wire.StopQueue{Name: name, Send: d&Send != 0, Receive: d&Receive != 0, Stopped: true})
}

// StartQueue undoes [Client.StopQueue].
func (c *Client) StartQueue(ctx context.Context, name string, d Direction) error {
	return c.stopOrStart(ctx, d, &wire.StopQueue{Name: name, Send: d&Send != 0, Receive: d&Receive != 0})
}

// PurgeQueue deletes a queue's messages, except those that applications hold.
// It returns their number, or [CountUnknown].
func (c *Client) PurgeQueue(ctx context.Context, name string) (int, error) {
	return change(ctx, c, &wire.PurgeQueue{Name: name}, CountUnknown)
}

// DeleteQueue deletes a queue that has no consumer, and its messages.
func (c *Client) DeleteQueue(ctx context.Context, name string) error {
	return c.do(ctx, &wire.DeleteQueue{Name: name})
}
