package client

import (
	"github.com/postbag/postbag/internal/fault"
	"github.com/postbag/postbag/internal/message"
	"github.com/postbag/postbag/internal/wire"
)

// A Feature names something that an earlier broker would ignore or misread. "" is none.
type Feature string

// The features of revision 1.
const (
	Patterns      Feature = "patterns"
	advisories    Feature = "advisory topics"
	exclusive     Feature = "exclusive consumers"
	priorities    Feature = "consumer priorities"
	schedules     Feature = "schedules"
	branches      Feature = "XA transactions"
	keys          Feature = "idempotency keys"
	cancels       Feature = "cancelling a message"
	requests      Feature = "a requestor"
	connections   Feature = "listing or closing connections and consumers"
	subscriptions Feature = "administering subscriptions"
	queueUpdates  Feature = "updating a queue"
	// MessageStates is all that goes beyond listing a queue's messages and repairing one dead message.
	MessageStates Feature = "messages' states, and actions on them"
)

func featureOfSend(e *message.Envelope) Feature {
	switch {
	case e.IsAboutSchedule():
		return schedules
	case e.IdempotencyKey != "":
		return keys
	case e.Request:
		return requests
	}
	return ""
}

func featureOf(command wire.Command) Feature {
	switch command := command.(type) {
	case *wire.ListSchedules, *wire.CancelSchedule:
		return schedules
	case *wire.ListBranches, *wire.SettleBranch:
		return branches
	case *wire.Cancel:
		return cancels
	case *wire.UpdateQueue:
		return queueUpdates
	case *wire.ListConnections, *wire.CloseConnection, *wire.ListConsumers:
		return connections
	case *wire.CreateSubscription, *wire.UpdateSubscription, *wire.PurgeSubscription, *wire.DeleteSubscription:
		return subscriptions
	case *wire.ListQueues:
		if command.Durable != nil {
			return subscriptions
		}
	case *wire.ChangeMessages, *wire.CountDead:
		return MessageStates
	case *wire.Browse:
		if command.QueueID != 0 || command.State != "" || len(command.IDs) > 0 || command.Backward || (command.Dead != nil && command.Dead.Error != 0) {
			return MessageStates
		}
	case *wire.OpenConsumer:
		return featureOfConsumer(command)
	}
	return ""
}

func featureOfConsumer(open *wire.OpenConsumer) Feature {
	switch {
	case open.Destination.IsPattern():
		return Patterns
	case open.Destination.IsAdvisory():
		return advisories
	case open.Exclusive:
		return exclusive
	case open.Priority != 0:
		return priorities
	}
	return ""
}

func (c *Conn) require(f Feature) error {
	if f == "" || c.revision >= wire.Revision {
		return nil
	}
	return fault.New(fault.InvalidArgument, "the broker at %s is too old for %s: upgrade it", c.options.URL, f)
}

// Require reports whether the broker lacks a feature.
func (s *Session) Require(f Feature) error {
	s.conn.mu.Lock()
	defer s.conn.mu.Unlock()
	return s.conn.require(f)
}

// refuseIfTooNew ends a call that the present broker would not understand, and reports whether it did.
func (c *Conn) refuseIfTooNew(k *call) bool {
	err := c.require(k.needs)
	if err == nil {
		err = c.require(featureOf(k.command))
	}
	switch {
	case err == nil:
		return false
	case k.inDoubt(): // a newer broker was sent it before a failover
		c.abandon(k, err)
	default:
		c.end(k, nil, err)
	}
	return true
}
