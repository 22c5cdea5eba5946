package wire

import (
	"time"

	"github.com/postbag/postbag/internal/codec"
	"github.com/postbag/postbag/internal/fault"
	"github.com/postbag/postbag/internal/message"
)

// The limits on one transaction, and on what one session may hold unsettled.
const (
	MaxTransactionMessages = 100_000
	MaxTransactionBytes    = 256 << 20
	// MaxPrefetch and MaxPrefetchBytes bound a consumer's credit.
	MaxPrefetch      = 4096
	MaxPrefetchBytes = 4 << 20
)

// Hello is the first request on a transport. It is answered with a Welcome.
type Hello struct {
	// Connection is chosen by the client, and outlives its transports.
	Connection string `json:"connection"`
	ClientID   string `json:"client_id,omitempty"`
	// Resume says that the client means to retry earlier requests. A broker that
	// has forgotten their outcomes refuses with OutcomeUnknown.
	Resume bool `json:"resume,omitempty"`
	// Envelope is the latest version of a message's envelope that the client reads.
	Envelope uint8 `json:"envelope,omitempty"`
	// Program is the client's own account of its process, for operators.
	Program string `json:"program,omitempty"`
	// NeverResumes says that the connection ends with this transport, so the broker need not remember it. It does not travel.
	NeverResumes bool `json:"-"`
	// Label is a front end's own name for the connection, for advisories. It does not travel.
	Label string `json:"-"`
}

// Welcome answers Hello and Ping.
type Welcome struct {
	// Run changes when the broker restarts and its memory is lost.
	Run string `json:"run"`
	Now int64  `json:"now"`
	// LastDone is the highest ID of the connection's requests that are known to have taken effect.
	LastDone uint64 `json:"last_done,omitempty"`
	// Revision is the broker's. One that is too low would ignore what it does not know.
	Revision int `json:"revision,omitempty"`
	// HasTemporaries says that the broker has temporary destinations of the connection. They end all together.
	HasTemporaries bool `json:"has_temporaries,omitempty"`
}

// Revision 1 adds patterns, exclusive consumers, consumers' priorities, schedules, advisories, idempotency keys, cancels
// and an operator's commands for connections, messages, subscriptions and settings.
const Revision = 1

// ReconnectGrace is how long what ends with a connection outlives a lost transport.
const ReconnectGrace = 2 * time.Second

// MaxParts bounds the destinations of one composite.
const MaxParts = 1024

// Bye ends a connection for good.
type Bye struct{}

// Ping is answered once everything before it is stored.
type Ping struct{}

// DeliveryID names one delivery to one consumer. It means nothing on another transport.
type DeliveryID struct {
	Consumer uint64
	Number   uint64
}

// Ref names a stored message on any transport.
type Ref struct {
	Queue uint64 `json:"queue"`
	Seq   uint64 `json:"seq"`
	// Arrived tells the message from one that took its number after a loss.
	Arrived int64 `json:"arrived"`
}

// ErrTransactionTooLarge refuses a transaction that is past its limits.
var ErrTransactionTooLarge = fault.New(fault.LimitExceeded, "a transaction sends at most %d messages or %d MiB, and receives as many messages", MaxTransactionMessages, MaxTransactionBytes>>20)

// Commit stores messages and acknowledges others, all or nothing, and once
// however often it is retried. A plain send is a commit of one message.
type Commit struct {
	Sends [][]byte
	Acks  []DeliveryID
	// Dead holds messages that died at another broker, for the DMQ. It is for an admin's import.
	Dead [][]byte
	// Replies says that a handler made the sends, as having Acks also does. One to
	// a temporary destination that has ended is then dropped, and is no error.
	Replies bool
	// NoWait has it refused for lack of room, even under when_full: wait.
	NoWait bool
	// Literal puts each send in exactly the queue that it names, though that reads as a pattern
	// or has a forward. It is for an import by the queues' admin.
	Literal bool
	// Cancels are the numbers of the transaction's.
	Cancels []uint64

	// These are set by a front end, and do not travel. Either makes the commit wait for room, whatever the policy.
	// Unanswered says that the sender would not hear of a refusal, so the commit outlasts its transport. HoldsReceives
	// says that the client would count a refusal against the messages that it has received, so it waits out a stop too.
	Unanswered, HoldsReceives bool `json:"-"`
}

// CheckSend asks whether a destination takes sends at all, so that a
// transaction hears of a wrong name before it commits.
type CheckSend struct {
	Destination message.Destination `json:"destination"`
}

// Ack acknowledges a message without waiting.
type Ack struct{ DeliveryID }

// LateAck repeats an Ack whose transport was lost. It has no effect on a message
// that another application has been given since.
type LateAck struct{ Ref }

// Fail returns messages that application code saw, and charges them a delivery.
type Fail struct {
	Deliveries []DeliveryID
	Delay      time.Duration
	Reject     bool
	// Uncharged raises the count that they show, and no more.
	Uncharged bool
	Detail    string
	// A client that delivers again by itself says how many Extra deliveries there were, or -1
	// for none at all. Exhausted says that it rejects them because its own limit is reached.
	Extra     int32
	Exhausted bool
	// Awaits keeps them from being delivered until the broker has that room.
	Awaits *Room
}

// Claim journals that a message marked MaybeDelivered is about to reach application code.
type Claim struct{ DeliveryID }

// OpenConsumer creates a consumer, with no credit, under a number that the
// connection has not used before.
type OpenConsumer struct {
	Consumer     uint64              `json:"consumer"`
	Destination  message.Destination `json:"destination"`
	Selector     string              `json:"selector,omitempty"`
	Subscription Subscription        `json:"subscription,omitzero"`
	// KeepsPrefetch says that a delivery counts as taken at once, and is never recalled.
	KeepsPrefetch bool `json:"keeps_prefetch,omitempty"`
	// Resume says that no application asked for this just now, so it must not
	// start a durable subscription afresh.
	Resume bool `json:"resume,omitempty"`
	// KeepBacklog adds a new selector to a subscription, beside those of its other
	// consumers, instead of starting it afresh. The selector replaces those that nobody
	// uses once the consumer has sent a Flow. Another topic is refused.
	KeepBacklog bool `json:"keep_backlog,omitempty"`
	// Exclusive asks for all of a queue's messages, once the exclusive consumers before it have ended.
	Exclusive bool `json:"exclusive,omitempty"`
	// Priority has it served before the consumers of a lower one, while it has credit.
	Priority int8 `json:"priority,omitempty"`

	// These are set by a front end, and do not travel.

	// Parts are further destinations, of a composite. Its topics share the one Subscription.
	Parts []message.Destination `json:"-"`
	// KeepsGroups has a message group stay with the consumer until that ends, or the group is closed.
	KeepsGroups bool `json:"-"`
	// Label is the front end's own name for the consumer, for advisories.
	Label string `json:"-"`
}

// Subscription says which of a topic's subscriptions a consumer wants. For a
// plain one the client makes up a name, by which it finds it on its next transport.
type Subscription struct {
	Name    string `json:"name"`
	Durable bool   `json:"durable,omitempty"`
	Shared  bool   `json:"shared,omitempty"`
	NoLocal bool   `json:"no_local,omitempty"`
}

// Unsubscribe deletes a durable subscription of the connection's client ID.
type Unsubscribe struct {
	Name string `json:"name"`
}

// Temporary creates, or deletes, a destination that ends with the connection.
type Temporary struct {
	Destination message.Destination `json:"destination"`
	Delete      bool                `json:"delete,omitempty"`
}

// Flow gives a consumer credit. Its figures are totals since the consumer opened.
type Flow struct {
	Consumer  uint64
	UpTo      uint64
	UpToBytes uint64
	// Taken counts the deliveries that are no longer in the client's buffer.
	Taken uint64
	// Waiting says that the application is blocked on an empty buffer.
	Waiting bool
	// Spare is further credit that a front end holds back, so that consumers share a backlog. The broker
	// uses it in a queue whose consumers differ in priority. It does not travel.
	Spare uint64 `json:"-"`
}

// Probe is answered once the consumer has been sent a delivery after the
// given one, or it is certain that there is none for it.
type Probe struct {
	Consumer uint64
	After    uint64
}

// Release returns, uncounted, the listed deliveries and all that come after
// Received, and withdraws the consumer's credit. The client ignores the
// consumer's deliveries until the reply.
type Release struct {
	Consumer uint64
	Numbers  []uint64
	Received uint64
	Close    bool
}

func (m *Hello) code(c *codec.Coder)        { codeJSON(c, m) }
func (*Bye) code(*codec.Coder)              {}
func (*Ping) code(*codec.Coder)             {}
func (m *CheckSend) code(c *codec.Coder)    { codeJSON(c, m) }
func (m *OpenConsumer) code(c *codec.Coder) { codeJSON(c, m) }
func (m *Unsubscribe) code(c *codec.Coder)  { codeJSON(c, m) }
func (m *Temporary) code(c *codec.Coder)    { codeJSON(c, m) }

func (h *DeliveryID) code(c *codec.Coder) {
	codec.Uint(c, &h.Consumer)
	codec.Uint(c, &h.Number)
}

func (r *Ref) code(c *codec.Coder) {
	codec.Uint(c, &r.Queue)
	codec.Uint(c, &r.Seq)
	codec.Int(c, &r.Arrived)
}

func (m *Commit) code(c *codec.Coder) {
	codec.Slice(c, &m.Sends, MaxTransactionMessages, codeEnvelope)
	codec.Slice(c, &m.Acks, MaxTransactionMessages, (*DeliveryID).code)
	codec.Slice(c, &m.Dead, MaxTransactionMessages, codeEnvelope)
	if goesOn(c) {
		c.Bool(&m.Replies)
	}
	if goesOn(c) {
		c.Bool(&m.NoWait)
	}
	if goesOn(c) {
		c.Bool(&m.Literal)
	}
	if goesOn(c) {
		codeNumbers(c, &m.Cancels)
	}
}

func codeEnvelope(envelope *[]byte, c *codec.Coder) { c.Immutable(envelope) }

func (m *Fail) code(c *codec.Coder) {
	codec.Slice(c, &m.Deliveries, MaxTransactionMessages, (*DeliveryID).code)
	codec.Int(c, &m.Delay)
	c.Bool(&m.Reject)
	c.Bool(&m.Uncharged)
	codec.String(c, &m.Detail)
	codec.Int(c, &m.Extra)
	c.Bool(&m.Exhausted)
	if goesOn(c) {
		codec.Optional(c, &m.Awaits, (*Room).code)
	}
}

func (m *Flow) code(c *codec.Coder) {
	codec.Uint(c, &m.Consumer)
	codec.Uint(c, &m.UpTo)
	codec.Uint(c, &m.UpToBytes)
	codec.Uint(c, &m.Taken)
	c.Bool(&m.Waiting)
}

func (m *Probe) code(c *codec.Coder) {
	codec.Uint(c, &m.Consumer)
	codec.Uint(c, &m.After)
}

func (m *Release) code(c *codec.Coder) {
	codec.Uint(c, &m.Consumer)
	codeNumbers(c, &m.Numbers)
	codec.Uint(c, &m.Received)
	c.Bool(&m.Close)
}
