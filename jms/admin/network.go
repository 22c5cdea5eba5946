package admin

import (
	"context"

	"github.com/postbag/postbag/internal/wire"
)

// Forgotten counts what [Client.ForgetBroker] gave up. Both counts may be [CountUnknown].
type Forgotten struct {
	// Abandoned counts the messages in doubt that went to the dead message queue.
	Abandoned int `json:"abandoned"`
	// Deleted counts the copies for the broker's subscriptions, and the replies.
	Deleted int `json:"deleted"`
}

// ForgetBroker gives up what cannot get to a broker of the network, because that
// broker or the route to it is gone for good. Call it at each broker that has any.
func (c *Client) ForgetBroker(ctx context.Context, name string) (Forgotten, error) {
	return change(ctx, c, &wire.ForgetBroker{Name: name}, Forgotten{Abandoned: CountUnknown, Deleted: CountUnknown})
}
