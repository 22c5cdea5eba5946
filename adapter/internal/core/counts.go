package core

import (
	"github.com/postbag/postbag/internal/message"
)

// Event is something that the metrics count.
type Event uint8

// The events. Died and Deleted come with a cause.
const (
	// Died is a move to the DMQ, and Deleted a message that no DMQ could take.
	Died Event = iota
	Deleted
	// TransientExpired is an expired message of a temporary queue or a non-durable subscription.
	TransientExpired
	// ExpiredByPolicy is an expired message that a policy deletes, and IdleDeleted one that was deleted with its idle subscription.
	ExpiredByPolicy
	IdleDeleted
	// ReplyDropped is a reply to a temporary destination that had ended.
	ReplyDropped
	// RequestDropped is a Requestor's message that would have moved to the DMQ, and CancelTooLate a cancel that found no message.
	RequestDropped
	CancelTooLate
	// Missed is a copy that a full subscription went without, and SubscriberClosed a non-durable one that was closed instead.
	Missed
	SubscriberClosed
	// Spilled is a non-persistent message that went to the store, for lack of memory.
	Spilled
	// ParkedLost is a send that waited for room, and was given up with nobody to tell.
	ParkedLost
	// Denied is a request that its user had no right to.
	Denied
	// MoveStartedByAdvisory and MoveStartedBySweep say what noticed that a message had reached its delivery limit.
	MoveStartedByAdvisory
	MoveStartedBySweep
)

// Tally is how often something has happened in a step.
type Tally struct {
	Count
	Times int
}

// Count is one of the metrics' counts.
type Count struct {
	Event Event
	Cause message.Cause
}
