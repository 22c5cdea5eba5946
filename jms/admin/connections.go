package admin

import (
	"context"
	"iter"
	"time"

	"github.com/postbag/postbag/internal/wire"
	"github.com/postbag/postbag/jms"
)

// Identity says who is at the other end of a connection.
type Identity struct {
	// ID is for [Client.CloseConnection]. A client that reconnects gets a new one.
	ID string `json:"id"`
	// User is "" on a broker without users, and for the program that embeds the broker.
	User     string `json:"user,omitempty"`
	ClientID string `json:"client_id,omitempty"`
	// Address is the client's host and port, "in process" or "through NATS".
	Address string `json:"address,omitempty"`
	// Protocol is "go", "openwire", "stomp" or "stomp_websocket".
	Protocol string `json:"protocol"`
	// Program is what the client says of itself, or "". A Go client gives its executable, its process ID and its host.
	Program string `json:"program,omitempty"`
}

// Receiving is the figures of a consumer, or of all those of a connection.
type Receiving struct {
	// InFlight counts the messages that it holds, prefetched ones included, and LongestHold is for how long it has had the oldest.
	InFlight    int           `json:"in_flight"`
	LongestHold time.Duration `json:"longest_hold"`
	// Acknowledged counts since it opened. AcknowledgeRate is messages a second, over the last 10 to 20 seconds.
	Acknowledged    uint64  `json:"acknowledged"`
	AcknowledgeRate float64 `json:"acknowledge_rate"`
}

// Connection describes a client's connection at one instant.
type Connection struct {
	Identity
	Since     time.Time `json:"since"`
	Consumers int       `json:"consumers"`
	// Sent counts its messages. SendRate is messages a second, over the last 10 to 20 seconds.
	Sent     uint64  `json:"sent"`
	SendRate float64 `json:"send_rate"`
	Receiving
}

// Consumer describes a consumer at one instant.
type Consumer struct {
	Connection Identity
	// Destinations are those that it has named, and may be patterns. Only an admin sees the name of a temporary one.
	Destinations []jms.Destination
	// Subscription is "" for a queue, and for a subscription without a name.
	Subscription string
	Selector     string
	Exclusive    bool
	Priority     int
	// Closed says that it is listed only because its session has yet to settle its messages.
	Closed bool
	Receiving
	// Oldest are the first ten of the messages that it holds.
	Oldest []HeldMessage
}

// HeldMessage is a message in flight.
type HeldMessage struct {
	ID string
	// Source has its ID, and a queue's name too.
	Source  Source
	HeldFor time.Duration
}

// Connections yields this broker's connections, oldest first. A user that is neither an admin
// nor a monitor sees its own. An error is the last item.
func (c *Client) Connections(ctx context.Context) iter.Seq2[Connection, error] {
	request := func(after wire.ListCursor) wire.Command { return &wire.ListConnections{After: after} }
	return pages(ctx, c, request, func(connection Connection) Connection { return connection })
}

// CloseConnection ends a connection, and needs an admin. The messages that it holds go back to their
// queues uncharged, marked as possibly processed. The client is free to connect again, and most do.
func (c *Client) CloseConnection(ctx context.Context, id string) error {
	return c.do(ctx, &wire.CloseConnection{ID: id})
}

// Consumers yields the consumers of a queue or a subscription, with what they hold of it, or for a zero Source all. A user that is neither
// an admin nor a monitor sees its own, and those of the queues that it administers. An error is the last item.
func (c *Client) Consumers(ctx context.Context, of Source) iter.Seq2[Consumer, error] {
	request := func(after wire.ListCursor) wire.Command {
		return &wire.ListConsumers{Source: wire.Source(of), After: after}
	}
	return pages(ctx, c, request, consumerOf)
}

func consumerOf(info wire.ConsumerInfo) Consumer {
	consumer := Consumer{
		Connection: Identity(info.Connection), Subscription: info.Subscription, Selector: info.Selector,
		Exclusive: info.Exclusive, Priority: info.Priority, Closed: info.Closed, Receiving: Receiving(info.Receiving),
	}
	for _, d := range info.Sources {
		consumer.Destinations = append(consumer.Destinations, jmsHook.Destination(d))
	}
	for _, held := range info.Oldest {
		consumer.Oldest = append(consumer.Oldest, HeldMessage{held.ID, Source(held.Source), held.HeldFor})
	}
	return consumer
}

func pages[Info, Item any](ctx context.Context, c *Client, request func(wire.ListCursor) wire.Command, convert func(Info) Item) iter.Seq2[Item, error] {
	return func(yield func(Item, error) bool) {
		for after := (wire.ListCursor{}); ; {
			page, err := query[wire.ListPage[Info]](ctx, c, request(after))
			if err != nil {
				yield(*new(Item), err)
				return
			}
			for _, info := range page.Items {
				if !yield(convert(info), nil) {
					return
				}
			}
			if page.Next == (wire.ListCursor{}) {
				return
			}
			after = page.Next
		}
	}
}
