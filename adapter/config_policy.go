package adapter

import "time"

// PolicyConfig gives settings to every queue, and to each subscription of every topic, that
// it matches. A zero field is unset, and keeps what an earlier policy has set. Unlimited lifts that limit.
type PolicyConfig struct {
	// Match is required: a name, or a pattern in which * is one dot-separated part and a
	// final > is the rest, or none. The prefix queue:// or topic:// narrows it to one kind.
	// A pattern matches neither the dead message queue nor a temporary destination.
	Match string

	// MaxMessages, MaxBytes, TTL, MaxDeliveryNum and Mode are as in [QueueConfig].
	MaxMessages    int
	MaxBytes       int64
	TTL            time.Duration
	MaxDeliveryNum int
	Mode           QueueMode

	// WhenFull says what a send does that finds no room. The default is FailWhenFull.
	WhenFull WhenFull

	// NoLimitDurable keeps this policy's MaxMessages, MaxBytes and WhenFull from durable subscriptions.
	NoLimitDurable bool

	// Expired says where an expired message goes. The default is ExpiredToDMQ.
	Expired ExpiredAction

	// DeleteWhenIdle is the time without a consumer after which an empty queue that created
	// itself is deleted, or a durable subscription with its backlog. By default neither is.
	DeleteWhenIdle time.Duration

	// Exclusive makes every consumer of a queue exclusive, as jms.WithExclusive does.
	// NoExclusive undoes an earlier policy's Exclusive.
	Exclusive, NoExclusive bool

	// Forward lists up to 64 targets that get the destination's messages in its place, all or none.
	// The destination keeps a message if it is among the targets itself; a queue also keeps
	// one that no target takes. The list replaces an earlier policy's. A cycle fails Start.
	Forward []ForwardConfig
}

// ForwardConfig is one target of a policy.
type ForwardConfig struct {
	// To is required: the name of a queue or topic, and no pattern. Without the prefix queue://
	// or topic:// it is of the kind that the policy's Match names, and otherwise a queue.
	To string

	// Selector, when set, chooses the messages: see jms.WithSelector.
	Selector string
}

// WhenFull says what happens at the limit of a queue or subscription.
type WhenFull string

const (
	// FailWhenFull gives jms.ErrFull to a sender that waits for an answer; any other sender
	// waits. A non-durable subscriber that is past its limit is closed instead.
	FailWhenFull WhenFull = "fail"

	// WaitWhenFull makes senders wait until there is room.
	WaitWhenFull WhenFull = "wait"

	// DropWhenFull lets a full subscription, even a durable one, miss new messages.
	// For a queue it is FailWhenFull.
	DropWhenFull WhenFull = "drop"
)

// ExpiredAction says what becomes of an expired message.
type ExpiredAction string

const (
	// ExpiredToDMQ moves it to the dead message queue.
	ExpiredToDMQ ExpiredAction = "dmq"

	// ExpiredDelete deletes it.
	ExpiredDelete ExpiredAction = "delete"
)
