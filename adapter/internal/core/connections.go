package core

import (
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/postbag/postbag/adapter/internal/ordered"
	"github.com/postbag/postbag/internal/fault"
	"github.com/postbag/postbag/internal/message"
	"github.com/postbag/postbag/internal/wire"
)

// maxListed bounds the items of one page of connections or consumers.
const maxListed = 1000

// possiblyProcessed begins the error of a message that an operator has taken from a client.
const possiblyProcessed = "possibly processed: an operator closed the connection that held it"

// Origin is what a front end knows of a transport.
type Origin struct{ Protocol, Address string }

// SetOrigin precedes any request. It needs no step.
func (c *Conn) SetOrigin(origin Origin) { c.origin = origin }

// publicID is not the connection's name, with which it could be resumed. No other transport has it, after a restart either.
func (c *Conn) publicID() string { return strconv.FormatInt(c.since, 36) }

func (c *Conn) identity() wire.Identity {
	return wire.Identity{
		ID: c.publicID(), User: c.connection.user, ClientID: c.clientID,
		Address: c.origin.Address, Protocol: c.origin.Protocol, Program: c.program,
	}
}

// describeHolder names a connection in an error.
func (c *Conn) describeHolder(holder *Conn, q *Queue) string {
	if !c.maySeeConsumerOf(holder, q) {
		return "another user's connection"
	}
	who := holder.identity()
	facts := []string{who.Protocol}
	for _, fact := range [][2]string{{"user", who.User}, {"client ID", who.ClientID}, {"address", who.Address}, {"program", who.Program}} {
		if fact[1] != "" {
			facts = append(facts, fmt.Sprintf("%s %q", fact[0], fact[1]))
		}
	}
	return fmt.Sprintf("connection %s (%s)", who.ID, strings.Join(facts, ", "))
}

func (c *Conn) maySeeConnection(other *Conn) bool {
	return c.rights.SeesAll() || other.connection.user == c.connection.user
}

// maySeeConsumerOf lets a queue's admin see who receives from it.
func (c *Conn) maySeeConsumerOf(other *Conn, q *Queue) bool {
	return c.maySeeConnection(other) || c.authorizeChangeOf(q) == nil
}

func (c *Conn) listConnections(s *Step, _ Request, list *wire.ListConnections) ([]byte, error) {
	var page wire.ListPage[wire.ConnectionInfo]
	c.core.clients.open.Ascend(list.After.Connection+1, func(since int64, other *Conn) bool {
		if c.maySeeConnection(other) {
			page.Items = append(page.Items, other.describe(s))
		}
		if len(page.Items) == maxListed || c.core.env.OverBudget() {
			page.Next.Connection = since
		}
		return page.Next.Connection == 0
	})
	return wire.Result(page), nil
}

func (c *Conn) describe(s *Step) wire.ConnectionInfo {
	info := wire.ConnectionInfo{
		Identity: c.identity(), Since: time.Unix(0, c.since).UTC(), Sent: c.sent.total, SendRate: c.sent.perSecond(s),
		Receiving: wire.Receiving{Acknowledged: c.acknowledgements.total, AcknowledgeRate: c.acknowledgements.perSecond(s)},
	}
	for _, consumer := range c.consumers {
		if !consumer.closed {
			info.Consumers++
		}
		info.InFlight += consumer.deliveries.Len()
		if _, oldest, holds := consumer.deliveries.Min(); holds {
			info.LongestHold = max(info.LongestHold, oldest.heldFor(s))
		}
	}
	return info
}

func (c *Conn) closeConnection(s *Step, r Request, request *wire.CloseConnection) error {
	since, _ := strconv.ParseInt(request.ID, 36, 64)
	other, found := c.core.clients.open.Get(since)
	if !found {
		return fault.New(fault.InvalidArgument, "there is no such connection: it may have ended, or have reconnected under a new ID")
	}
	r.about = other.auditWords()
	c.Applied(s, r)
	other.closeForOperator(s)
	return nil
}

func (c *Conn) auditWords() []any {
	return []any{"its_user", c.connection.user, "address", c.origin.Address, "program", c.program}
}

// closeForOperator charges nothing to the messages that come back. The client is free to connect again.
func (c *Conn) closeForOperator(s *Step) {
	for _, consumer := range ordered.Values(c.consumers) {
		for _, d := range consumer.deliveries.Values() {
			if d.mayBeSeen {
				d.markPossiblyProcessed()
			}
		}
	}
	c.drop(s, fault.New(fault.Unavailable, "an operator closed the connection"), false)
}

// markPossiblyProcessed leaves it to the loss of the delivery to store the history.
func (d *delivery) markPossiblyProcessed() {
	history := d.item.Past()
	detail := history.Detail.String()
	switch {
	case strings.HasPrefix(detail, possiblyProcessed):
		return
	case detail == "":
		detail = possiblyProcessed
	default:
		detail = message.CutDetail(possiblyProcessed + "; earlier error: " + detail)
	}
	history.Detail = d.to.queue.core.details.Of(detail)
	d.item.History = &history
}
