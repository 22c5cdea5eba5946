package core

import (
	"github.com/postbag/postbag/internal/wire"
)

// registerOperatorCommands is for connections, consumers and single messages.
func (c *Core) registerOperatorCommands() {
	Register(c, Command[*wire.ListConnections]{Authorize: anybody[*wire.ListConnections], Handle: (*Conn).listConnections})
	Register(c, Command[*wire.ListConsumers]{Authorize: anybody[*wire.ListConsumers], Handle: (*Conn).listConsumers})
	Register(c, Command[*wire.CloseConnection]{
		Audit: func(request *wire.CloseConnection) (string, []any) {
			return "connection close", []any{"connection", Cut(request.ID)}
		},
		Handle: NoResult((*Conn).closeConnection),
	})
	Register(c, Command[*wire.ChangeMessages]{
		Authorize: func(conn *Conn, _ Request, command *wire.ChangeMessages) error {
			if command.Dead == nil {
				return nil // it is checked where the queue is found
			}
			return conn.authorizeDead()
		},
		Audit:  auditChange,
		Handle: NoResult((*Conn).changeMessages),
	})
	Register(c, Command[*wire.CountDead]{
		Authorize: func(conn *Conn, _ Request, _ *wire.CountDead) error { return conn.authorizeDead() },
		Handle:    NoResult((*Conn).countDead),
	})
}

// registerSubscriptionCommands leaves the rights to the handlers, which find the owner.
func (c *Core) registerSubscriptionCommands() {
	Register(c, Command[*wire.CreateSubscription]{
		Authorize: anybody[*wire.CreateSubscription],
		Audit: func(create *wire.CreateSubscription) (string, []any) {
			return auditSubscription("create", create.DurableName, "topic", Cut(create.Topic), "selector", Cut(create.Selector), "owner", Cut(create.Owner))
		},
		Handle: NoResult((*Conn).createSubscription),
	})
	Register(c, Command[*wire.UpdateSubscription]{
		Authorize: anybody[*wire.UpdateSubscription],
		Audit:     auditUpdateSubscription,
		Handle:    NoResult((*Conn).updateSubscription),
	})
	Register(c, Command[*wire.PurgeSubscription]{
		Authorize: anybody[*wire.PurgeSubscription],
		Audit: func(purge *wire.PurgeSubscription) (string, []any) {
			return auditSubscription("purge", purge.DurableName)
		},
		Handle: NoResult((*Conn).purgeSubscription),
	})
	Register(c, Command[*wire.DeleteSubscription]{
		Authorize: anybody[*wire.DeleteSubscription],
		Audit:     func(d *wire.DeleteSubscription) (string, []any) { return auditSubscription("delete", d.DurableName) },
		Handle:    NoResult((*Conn).deleteSubscription),
	})
}
