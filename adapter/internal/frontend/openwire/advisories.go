package openwire

import (
	"container/list"
	"context"

	"github.com/postbag/postbag/internal/openwire"
)

// maxReplyTo bounds the temporary destinations that a user knows of from its messages.
const maxReplyTo = 20_000

// userAdvisories is one user's connections, and the temporary destinations that they may know of: those that the user
// has created, and those that its messages have named as JMSReplyTo. Whoever knows a name can send to it, so
// no other user is told. The lock of temporaries guards it.
type userAdvisories struct {
	consumers map[*conn]*advisoryConsumer
	known     map[openwire.Destination]*announcement
	// replyTo holds the destinations that messages have named, in the order in which they are to be checked.
	replyTo list.List
}

type announcement struct {
	// place is in replyTo, or nil for a destination that the user has created.
	place *list.Element
	// read is closed once the consumers have read the advisory, or have had their time. It is nil if nobody waits.
	read <-chan struct{}
}

func (a *userAdvisories) announce(d openwire.Destination) *announcement {
	if a.known[d] == nil {
		a.known[d] = new(announcement)
		for _, w := range a.consumers {
			w.advise(d, true)
		}
	}
	return a.known[d]
}

func (a *userAdvisories) retract(d openwire.Destination) {
	known := a.known[d]
	if known == nil {
		return
	}
	delete(a.known, d)
	if known.place != nil {
		a.replyTo.Remove(known.place)
	}
	for _, w := range a.consumers {
		w.advise(d, false)
	}
}

// announceReplyTo is for a destination that is not yet known, and that a message for receiver names.
func (a *userAdvisories) announceReplyTo(d openwire.Destination, receiver *conn) {
	if a.replyTo.Len() >= maxReplyTo {
		a.retract(a.replyTo.Front().Value.(openwire.Destination))
	}
	known := a.announce(d)
	known.place = a.replyTo.PushBack(d)
	// On the receiver's own socket the advisory comes first anyway.
	if len(a.consumers) > 1 || (len(a.consumers) == 1 && a.consumers[receiver] == nil) {
		known.read = a.afterAllHaveRead()
	}
}

func (a *userAdvisories) afterAllHaveRead() <-chan struct{} {
	waiting, end := context.WithTimeout(context.Background(), advisoryWait)
	unread := len(a.consumers)
	done := func() {
		unread--
		if unread == 0 {
			end()
		}
	}
	for _, w := range a.consumers {
		w.afterReading(done)
	}
	return waiting.Done()
}

// nextToCheck returns a few of replyTo, and others the next time.
func (a *userAdvisories) nextToCheck() (some []openwire.Destination) {
	const few = 8
	for range min(few, a.replyTo.Len()) {
		first := a.replyTo.Front()
		a.replyTo.MoveToBack(first)
		some = append(some, first.Value.(openwire.Destination))
	}
	return some
}

func (a *userAdvisories) unsubscribe(c *conn) {
	if w := a.consumers[c]; w != nil {
		w.stop()
		delete(a.consumers, c)
	}
}
