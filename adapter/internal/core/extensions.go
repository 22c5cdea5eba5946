package core

import (
	"github.com/postbag/postbag/adapter/internal/network"
	"github.com/postbag/postbag/adapter/internal/queue"
	"github.com/postbag/postbag/internal/message"
	"github.com/postbag/postbag/internal/wire"
)

// Transfers provides the transfer queues, and the reorder buffers at their other end.
type Transfers interface {
	// CheckQueue reports why a queue cannot be a transfer queue. A local queue passes.
	CheckQueue(wire.CreateQueue) error
	// OpenSender may replace the definition's Sending.
	OpenSender(*Step, *Queue) Kind
	OpenReorderBuffer(*Step, *Queue) Kind
}

// Network is the network of brokers, as the local rules see it.
type Network interface {
	OpenOutbox(*Step, *Queue) Kind
	// Outbox returns the one for a broker, which may be a planned one.
	Outbox(broker string) *Queue
	CheckRoomForOutboxes(count int) error

	// Announce counts one more, or one fewer, subscription or temporary destination.
	Announce(interest network.Interest, change int)
	CheckRoomToAnnounce() error
	// HasTemporary reports whether another broker has a temporary destination.
	HasTemporary(message.Destination) bool
	// HasSubscribers reports whether another broker has a subscription to a topic, or is home to a temporary destination.
	HasSubscribers(message.Destination) bool
	// AppendTargets adds the outboxes for a topic's message, or for a reply to another broker.
	AppendTargets(targets []Target, m *Message) []Target
	// OutboxOf returns the outbox that a message died in, which may be a planned one, or nil.
	OutboxOf(*message.Death) *Queue

	// RemoteVirtualQueues returns the queues that a virtual topic has at other brokers, and
	// RemoteQueues those there that fit a pattern and have had messages. Both are in order of name.
	RemoteVirtualQueues(topic string) []string
	RemoteQueues(pattern string) []string

	// HasRemoteConsumers reports whether another broker asks for a queue's messages.
	HasRemoteConsumers(*Queue) bool
	// IsExclusiveElsewhere reports whether another broker has an exclusive consumer that comes before any here.
	IsExclusiveElsewhere(*Queue) bool
	// ForwardAbove offers a queue's messages to the consumers of other brokers whose priority is above the given one.
	ForwardAbove(s *Step, q *Queue, priority int8)
	// Forward offers a queue's messages to other brokers, after its own consumers. If
	// open is false, the queue hands nothing over for now. It returns when to look again.
	Forward(s *Step, q *Queue, open bool) (wake int64)
	// ConsumersChanged follows the opening or closing of a consumer, and the deletion of its queue.
	ConsumersChanged(*Step, *Queue)
	// EndStep sends what the step has left for other brokers. It reports whether there
	// was anything, since queues may then be dirty again.
	EndStep(*Step) bool

	// CheckForwarded reports why a stored message cannot be in doubt on the bridge to a peer.
	CheckForwarded(q *Queue, peer string) (conflict, damage error)
	// RecoverForwarded puts it back on that bridge.
	RecoverForwarded(*Queue, *queue.Item)
	// HasBridges reports whether there has been a bridge.
	HasBridges() bool
}
