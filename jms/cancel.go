package jms

import (
	"context"
	"fmt"

	"github.com/postbag/postbag/internal/fault"
	"github.com/postbag/postbag/internal/message"
)

// Cancel deletes a message that still waits, by the destination that it was sent to and the ID in its [Receipt]. If it
// has been handed to a consumer, has expired or has left for another broker, Cancel fails with [ErrNoMessage].
// Only the sender's user or an admin may cancel. A topic's message, or one that is forwarded, can be cancelled while it is delayed.
//
// In a [Transacted] session the message is kept from delivery, and deleted by the commit.
// A rollback lets it go. Meanwhile another transaction's Cancel gives [ErrInUse].
//
// A transfer queue, and a topic with subscribers at other brokers, give [ErrInvalidDestination]. A queue's first cancel
// since it was empty, or since a restart, reads all its messages.
func (p *Producer) Cancel(ctx context.Context, to Destination, messageID string) error {
	address, err := addressOf(to)
	if err == nil && message.CheckID(messageID) != nil {
		err = fault.New(fault.InvalidArgument, "it is not a message's ID, which starts with ID:")
	}
	if err == nil {
		err = p.session.Cancel(ctx, address, messageID, p.permit)
	}
	return failed(fmt.Sprintf("cancel message %.255q of %s", messageID, address), err)
}
