package wire

import (
	"cmp"
	"fmt"
	"time"

	"github.com/postbag/postbag/internal/codec"
	"github.com/postbag/postbag/internal/fault"
	"github.com/postbag/postbag/internal/message"
)

// The defaults of a transfer queue's resending.
const (
	DefaultResendInterval     = time.Second
	DefaultResendCount        = 10
	DefaultLongResendInterval = 30 * time.Second
	minResendInterval         = 10 * time.Millisecond
)

// TransferSettings make a queue a transfer queue. The zero value is a local one.
type TransferSettings struct {
	Peer    string `json:"peer"`
	Queue   string `json:"queue"`
	InOrder bool   `json:"in_order,omitempty"`
	// Lifetime is 0 for none. A zero in the other fields means the default.
	Lifetime           time.Duration `json:"lifetime,omitempty"`
	ResendInterval     time.Duration `json:"resend_interval,omitempty"`
	ResendCount        int           `json:"resend_count,omitempty"`
	LongResendInterval time.Duration `json:"long_resend_interval,omitempty"`
}

// IsTransfer reports whether these are the settings of a transfer queue.
func (s QueueSettings) IsTransfer() bool { return s.Transfer != TransferSettings{} }

// CheckTransfer reports what is wrong with a transfer queue's settings.
func (s QueueSettings) CheckTransfer() error {
	t := s.Transfer
	var problem string
	switch {
	case !s.IsTransfer():
		return nil
	case t.Peer == "" || t.Queue == "":
		problem = "a transfer queue names both a peer and a queue there"
	case s.Serial || s.MaxDeliveryNum != 0:
		problem = "nobody receives from a transfer queue, so mode and max_delivery_num do not apply"
	case t.Lifetime < 0 || t.ResendCount < 0:
		problem = "lifetime and resend_count cannot be negative"
	case min(cmp.Or(t.ResendInterval, DefaultResendInterval), cmp.Or(t.LongResendInterval, DefaultLongResendInterval)) < minResendInterval:
		problem = fmt.Sprintf("resend_interval and long_resend_interval are at least %v", minResendInterval)
	default:
		if err := message.CheckPermanentName(t.Queue); err != nil {
			return fmt.Errorf("the peer's queue: %w", err)
		}
		return nil
	}
	return fault.New(fault.InvalidArgument, "%s", problem)
}

// Position is a message's place in a transfer. It is written 3/17.
type Position struct {
	Group  uint64 `json:"group"`
	Number uint64 `json:"number"`
}

func (p Position) String() string { return fmt.Sprintf("%d/%d", p.Group, p.Number) }

// MaxListed bounds the messages that one TransferStatus lists, in all.
const MaxListed = 100_000

// TransferStatus is answered with a []PeerInfo in order of name.
type TransferStatus struct {
	// Name keeps to one peer, or to the channels of one transfer queue, here or at a peer.
	Name string `json:"name,omitempty"`
	// Messages is how many each channel lists.
	Messages int `json:"messages,omitempty"`
}

// PeerInfo describes the link to a peer, and the transfers each way.
type PeerInfo struct {
	Name string `json:"name"`
	Up   bool   `json:"up"`
	// Problem is why the link is down, if that is known.
	Problem        string         `json:"problem,omitempty"`
	SendStopped    bool           `json:"send_stopped"`
	ReceiveStopped bool           `json:"receive_stopped"`
	Outbound       []OutboundInfo `json:"outbound,omitempty"`
	Inbound        []InboundInfo  `json:"inbound,omitempty"`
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
	Messages []TransitInfo `json:"messages,omitempty"`
}

// OutboundInfo describes a transfer queue. Backlog includes InDoubt and Stuck.
type OutboundInfo struct {
	Channel
	Backlog int `json:"backlog"`
	InDoubt int `json:"in_doubt"`
}

// InboundInfo describes what arrives from a peer's transfer queue.
type InboundInfo struct {
	Channel
	Held int `json:"held"`
}

// TransitState says why a message is listed.
type TransitState string

// The states of a listed message.
const (
	InDoubt TransitState = "in_doubt"
	Held    TransitState = "held"
	Stuck   TransitState = "stuck"
)

// TransitInfo describes one message.
type TransitInfo struct {
	ID    string       `json:"id"`
	State TransitState `json:"state"`
	// Position is zero for a stuck message, which has a Cause and a Detail instead.
	Position Position      `json:"position,omitzero"`
	Cause    message.Cause `json:"cause,omitempty"`
	Detail   string        `json:"detail,omitempty"`
	Age      time.Duration `json:"age"`
}

// StopTransfer stops, or starts, the chosen directions of the transfer with a
// peer. If Name is no peer's but a transfer queue's, Send applies to that queue.
type StopTransfer struct {
	Name    string `json:"name"`
	Send    bool   `json:"send"`
	Receive bool   `json:"receive"`
	Stopped bool   `json:"stopped"`
}

// SkipTransfer gives up the first missing number of a channel that arrives here.
// With Through it gives up all that are missing up to Position.
type SkipTransfer struct {
	Peer     string   `json:"peer"`
	Source   string   `json:"source"`
	Position Position `json:"position"`
	Through  bool     `json:"through,omitempty"`
}

// AbandonTransfer moves a transfer queue's messages in doubt to the dead message
// queue: all of them, or those that are named, each by its ID or its Position's
// text. It is answered with their number; a retry of one that took effect has no result.
type AbandonTransfer struct {
	Queue    string   `json:"queue"`
	Messages []string `json:"messages,omitempty"`
	All      bool     `json:"all,omitempty"`
}

func (m *TransferStatus) code(c *codec.Coder)  { codeJSON(c, m) }
func (m *StopTransfer) code(c *codec.Coder)    { codeJSON(c, m) }
func (m *SkipTransfer) code(c *codec.Coder)    { codeJSON(c, m) }
func (m *AbandonTransfer) code(c *codec.Coder) { codeJSON(c, m) }
