package admin

import (
	"context"
	"time"

	"github.com/postbag/postbag/internal/wire"
)

// QueueUpdate has new values for some of a queue's own [QueueSettings]. A nil field changes nothing.
// A zero removes the queue's own setting, so that the policies and the broker's defaults apply.
type QueueUpdate struct {
	// A lower MaxMessages or MaxBytes deletes nothing: sends fail until the queue has shrunk.
	MaxMessages *int
	MaxBytes    *int64
	// TTL applies to the messages that arrive from now on.
	TTL *time.Duration
	// A lower MaxDeliveryNum moves the messages that have failed so often to the dead message queue.
	MaxDeliveryNum *int
	Serial         *bool

	// These are a transfer queue's [TransferSettings]. Lifetime changes only while the queue is empty.
	Lifetime           *time.Duration
	ResendInterval     *time.Duration
	ResendCount        *int
	LongResendInterval *time.Duration
}

func (u QueueUpdate) forWire() wire.QueueUpdate { return wire.QueueUpdate(u) }

// UpdateQueue changes the settings of a queue that is in use. The change outlasts a restart.
// For a queue that the configuration declares, the error matches jms.ErrIllegalState.
func (c *Client) UpdateQueue(ctx context.Context, name string, u QueueUpdate) error {
	return c.do(ctx, &wire.UpdateQueue{Name: name, Update: u.forWire()})
}
