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
	// ReplyDropped is a reply to a temporary destination that had ended.
	ReplyDropped
	// Missed is a copy that a slow non-durable subscriber went without.
	Missed
	// Denied is a request that its user had no right to.
	Denied
	// MoveStartedByAdvisory and MoveStartedBySweep say what noticed that a message had reached its delivery limit.
	MoveStartedByAdvisory
	MoveStartedBySweep
)

// Count is one occurrence of an event.
type Count struct {
	Event Event
	Cause message.Cause
}
