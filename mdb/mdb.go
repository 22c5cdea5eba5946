// Package mdb runs message handlers the way an application server runs
// Message-driven Beans: a pool of them per destination, each message in a
// transaction of its own.
package mdb

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/postbag/postbag/internal/client"
	"github.com/postbag/postbag/internal/fault"
	"github.com/postbag/postbag/jms"
)

// maxSessions keeps a mistyped pool size from exhausting the process.
const maxSessions = 10_000

// ActivationSpec says which messages a handler gets, and how. Only Destination
// is required.
type ActivationSpec struct {
	// Name identifies the handler in errors and logs; the default is its destination.
	// Selector, when set, chooses its messages: see [jms.WithSelector].
	Name, Selector string

	// Destination is a queue, a topic or a pattern: see [jms.Destination].
	Destination jms.Destination

	// Exclusive gives the handler all of a queue's messages, while the same handler in other
	// processes stands by: see [jms.WithExclusive]. It gets one at a time, whatever MaxSessions says.
	Exclusive bool

	// SubscriptionName, for a topic, is the subscription that the pool shares with
	// every other of that name. Without it the pool has one of its own.
	SubscriptionName string

	// Durable keeps the named subscription, and its messages, while nothing runs.
	// A new Selector keeps the messages that it matches, and the others move to the
	// dead message queue once no handler with the old one runs. Another topic fails Run.
	Durable bool

	// MaxSessions is how many messages are handled at once, up to 10,000. Zero
	// means 1. With more, messages complete out of order, except within a group.
	MaxSessions int

	// Timeout ends the handler's context. A handler that is still running a second
	// later is given up: its message is delivered again, and its sends are dropped.
	// Zero means none.
	Timeout time.Duration

	// RedeliveryDelay is the wait after a message's first failure. It doubles with
	// each further one. Zero means a second, and a negative value no wait.
	RedeliveryDelay time.Duration

	// MaxRedeliveryDelay is where the doubling stops. Zero means a minute, or
	// RedeliveryDelay if that is longer.
	MaxRedeliveryDelay time.Duration
}

func (s *ActivationSpec) name() string { return cmp.Or(s.Name, fmt.Sprint(s.Destination)) }

func (s *ActivationSpec) label() string { return fmt.Sprintf("handler %q", s.name()) }

func (s *ActivationSpec) check() error {
	_, isTopic := s.Destination.(jms.Topic)
	switch {
	case s.Destination == nil:
		return fault.New(fault.InvalidArgument|fault.InvalidDestination, "Destination is not set")
	case s.MaxSessions < 0 || s.MaxSessions > maxSessions:
		return fault.New(fault.InvalidArgument, "MaxSessions %d is not between 0 and %d", s.MaxSessions, maxSessions)
	case s.Timeout < 0 || s.MaxRedeliveryDelay < 0:
		return fault.New(fault.InvalidArgument, "Timeout and MaxRedeliveryDelay cannot be negative")
	case !isTopic && (s.Durable || s.SubscriptionName != ""):
		return fault.New(fault.InvalidArgument, "Durable and SubscriptionName are for a topic, and Destination is a queue")
	case isTopic && s.Exclusive:
		return fault.New(fault.InvalidArgument, "Exclusive is for a queue, and Destination is a topic")
	case s.Durable && s.SubscriptionName == "":
		return fault.New(fault.InvalidArgument, "a durable subscription needs a SubscriptionName")
	}
	return client.CheckSelector(s.Selector)
}

// sessions is 1 for an exclusive handler, whose other sessions would only stand by.
func (s *ActivationSpec) sessions() int {
	if s.Exclusive {
		return 1
	}
	return max(s.MaxSessions, 1)
}

func (s *ActivationSpec) backoff() client.Backoff {
	first := max(cmp.Or(s.RedeliveryDelay, client.DefaultRedeliveryDelay), 0)
	return client.Backoff{Delay: first, MaxDelay: cmp.Or(s.MaxRedeliveryDelay, max(first, client.DefaultMaxRedeliveryDelay))}
}

// Handler is a Message-driven Bean. With MaxSessions above 1, it is called
// from several goroutines at once.
type Handler interface {
	// OnMessage returns nil to commit. An error or a panic delivers the message
	// again, until the broker's limit moves it to the dead message queue. After a send
	// to a full or stopped destination, the message waits for room there, uncharged.
	//
	// The context ends when the delivery can no longer commit: at the Timeout or the
	// DrainTimeout, or when the connection to the broker is interrupted.
	OnMessage(context.Context, *Delivery) error
}

// HandlerFunc is a function as a [Handler].
type HandlerFunc func(context.Context, *Delivery) error

// OnMessage calls f.
func (f HandlerFunc) OnMessage(ctx context.Context, d *Delivery) error { return f(ctx, d) }

func isNil(h Handler) bool {
	f, isFunc := h.(HandlerFunc)
	return h == nil || (isFunc && f == nil)
}
