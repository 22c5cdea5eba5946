package admin

import (
	"context"
	"encoding/json"
	"time"

	"github.com/postbag/postbag/dmq"
	"github.com/postbag/postbag/internal/wire"
)

// TransferSettings say where a transfer queue's messages go.
type TransferSettings struct {
	// Peer and Queue are required: the other broker, and a local queue there.
	Peer  string
	Queue string
	// Unordered gives up the order of sending, as qos: exactly_once does. Each
	// message still arrives once, and a higher priority travels first.
	Unordered bool
	// Lifetime is how long a message may take to arrive before it is dead, or 0 for ever.
	Lifetime time.Duration
	// A message without a verdict is sent again after ResendInterval, ResendCount
	// times, and then every LongResendInterval. The defaults are 1s, 10 and 30s.
	ResendInterval     time.Duration
	ResendCount        int
	LongResendInterval time.Duration
}

func (t TransferSettings) forWire() wire.TransferSettings {
	return wire.TransferSettings{
		Peer: t.Peer, Queue: t.Queue, InOrder: t.Peer != "" && !t.Unordered, Lifetime: t.Lifetime,
		ResendInterval: t.ResendInterval, ResendCount: t.ResendCount, LongResendInterval: t.LongResendInterval,
	}
}

// UnmarshalJSON reads the broker's form, which says in_order.
func (t *TransferSettings) UnmarshalJSON(data []byte) error {
	var w wire.TransferSettings
	err := json.Unmarshal(data, &w)
	*t = TransferSettings{
		Peer: w.Peer, Queue: w.Queue, Unordered: w.Peer != "" && !w.InOrder, Lifetime: w.Lifetime,
		ResendInterval: w.ResendInterval, ResendCount: w.ResendCount, LongResendInterval: w.LongResendInterval,
	}
	return err
}

// MarshalJSON writes that form.
func (t TransferSettings) MarshalJSON() ([]byte, error) { return json.Marshal(t.forWire()) }

// Position is a message's place in a transfer.
type Position struct {
	Group  uint64 `json:"group"`
	Number uint64 `json:"number"`
}

// String returns GROUP/NUMBER, such as 3/17.
func (p Position) String() string { return wire.Position(p).String() }

// Peer describes the link to another broker, and the transfers each way.
type Peer struct {
	Name string `json:"name"`
	Up   bool   `json:"up"`
	// Problem is why the link is down, if that is known.
	Problem        string     `json:"problem,omitempty"`
	SendStopped    bool       `json:"send_stopped"`
	ReceiveStopped bool       `json:"receive_stopped"`
	Outbound       []Outbound `json:"outbound,omitempty"`
	Inbound        []Inbound  `json:"inbound,omitempty"`
}

// Channel is what both ends know of the transfer from one transfer queue.
type Channel struct {
	// Source is the transfer queue, and Target the queue at the receiver.
	Source  string `json:"source"`
	Target  string `json:"target"`
	InOrder bool   `json:"in_order"`
	// Position is the first number without a verdict at the sender, and the first
	// missing at the receiver. It is zero at a sender that is between groups.
	Position Position `json:"position"`
	// Closed says that the next message will start a new group.
	Closed bool `json:"closed"`
	// Waiting is why the transfer does not move although the link is up, or "".
	Waiting string `json:"waiting,omitempty"`
	// Stuck counts the failed messages that no dead message queue has taken yet.
	Stuck     int           `json:"stuck"`
	OldestAge time.Duration `json:"oldest_age"`
	// Messages are the first of those that are in doubt, held or stuck.
	Messages []TransferMessage `json:"messages,omitempty"`
}

// Outbound describes a transfer queue of this broker.
type Outbound struct {
	Channel
	// Backlog includes InDoubt and Stuck.
	Backlog int `json:"backlog"`
	InDoubt int `json:"in_doubt"`
}

// Inbound describes what arrives from a peer's transfer queue.
type Inbound struct {
	Channel
	// Held counts the messages that wait behind a missing one.
	Held int `json:"held"`
}

// Beside InDoubt, these are the states of a TransferMessage.
const (
	// Held says that it waits behind a missing message.
	Held State = "held"
	// Stuck says that it has failed, and no dead message queue has taken it.
	Stuck State = "stuck"
)

// TransferMessage describes one message of a transfer.
type TransferMessage struct {
	ID    string `json:"id"`
	State State  `json:"state"`
	// Position is zero for a stuck message, which has a Cause and a Detail instead.
	Position Position      `json:"position,omitzero"`
	Cause    dmq.Cause     `json:"cause,omitempty"`
	Detail   string        `json:"detail,omitempty"`
	Age      time.Duration `json:"age"`
}

// TransferQuery says what [Client.Transfers] reports.
type TransferQuery struct {
	// Name keeps to one peer, or to one transfer queue, here or at a peer. The default is all.
	Name string
	// Messages is how many each Channel lists, up to 100,000 in all. The default is none.
	Messages int
}

// Transfers returns the peers in order of name, each with its transfers.
func (c *Client) Transfers(ctx context.Context, q TransferQuery) ([]Peer, error) {
	return query[[]Peer](ctx, c, &wire.TransferStatus{Name: q.Name, Messages: q.Messages})
}

// StopTransfer stops transmitting to a peer, receiving from it, or both. If name is
// no peer's but a transfer queue's, Send applies to that queue. Applications can still send to it.
func (c *Client) StopTransfer(ctx context.Context, name string, d Direction) error {
	return c.stopOrStart(ctx, d, &wire.StopTransfer{Name: name, Send: d&Send != 0, Receive: d&Receive != 0, Stopped: true})
}

// StartTransfer undoes [Client.StopTransfer].
func (c *Client) StartTransfer(ctx context.Context, name string, d Direction) error {
	return c.stopOrStart(ctx, d, &wire.StopTransfer{Name: name, Send: d&Send != 0, Receive: d&Receive != 0})
}

// Skip names a missing message, at the receiver.
type Skip struct {
	// Source is the transfer queue at Peer.
	Peer   string `json:"peer"`
	Source string `json:"source"`
	// Position is the first that is missing. With Through, it is the last to skip.
	Position Position `json:"position"`
	Through  bool     `json:"through,omitempty"`
}

// SkipTransfer stops waiting for a missing message, so that those held behind it go on.
// If it arrives later, it is refused and goes to the sender's dead message queue.
func (c *Client) SkipTransfer(ctx context.Context, s Skip) error {
	return c.do(ctx, &wire.SkipTransfer{Peer: s.Peer, Source: s.Source, Position: wire.Position(s.Position), Through: s.Through})
}

// AbandonMessages moves messages in doubt from a transfer queue to the dead message
// queue, although the peer may have them. Each is named by its ID or its Position's
// text. It returns their number, or [CountUnknown].
func (c *Client) AbandonMessages(ctx context.Context, queue string, messages ...string) (int, error) {
	return change(ctx, c, &wire.AbandonTransfer{Queue: queue, Messages: messages}, CountUnknown)
}

// AbandonAll is [Client.AbandonMessages] for every message of the queue that is in doubt.
func (c *Client) AbandonAll(ctx context.Context, queue string) (int, error) {
	return change(ctx, c, &wire.AbandonTransfer{Queue: queue, All: true}, CountUnknown)
}
