package core

import (
	"fmt"
	"reflect"

	"github.com/postbag/postbag/internal/wire"
)

// Command describes one type of request, once: who may make it, its words in the audit log, and what it does.
type Command[C wire.Command] struct {
	// Authorize reports why a user that is no admin may not make it. If it is nil, none may.
	// What depends on a stored message or subscription is checked where that is found.
	Authorize func(*Conn, Request, C) error
	// Audit, if set, returns the command line's words for it, and slog's arguments.
	Audit func(C) (action string, args []any)
	// Handle returns the result. A request that changes something calls Conn.Applied.
	Handle func(*Conn, *Step, Request, C) ([]byte, error)
}

// commandEntry is a Command without its type parameter.
type commandEntry struct {
	authorize func(*Conn, Request) error
	audit     func(Request) (action string, args []any)
	handle    func(*Conn, *Step, Request) ([]byte, error)
}

// Register makes a type of request known.
func Register[C wire.Command](c *Core, command Command[C]) {
	c.commands[reflect.TypeFor[C]()] = &commandEntry{
		authorize: func(conn *Conn, r Request) error {
			if command.Authorize == nil {
				return conn.denyUnlessAdmin()
			}
			return command.Authorize(conn, r, r.request.Command.(C))
		},
		audit: func(r Request) (string, []any) {
			if command.Audit == nil {
				return "", nil
			}
			return command.Audit(r.request.Command.(C))
		},
		handle: func(conn *Conn, s *Step, r Request) ([]byte, error) {
			return command.Handle(conn, s, r, r.request.Command.(C))
		},
	}
}

// NoResult makes a Handle of a function that only succeeds or fails.
func NoResult[C wire.Command](handle func(*Conn, *Step, Request, C) error) func(*Conn, *Step, Request, C) ([]byte, error) {
	return func(c *Conn, s *Step, r Request, command C) ([]byte, error) { return nil, handle(c, s, r, command) }
}

// anybody is the Authorize of a request that reaches only what the connection has been given.
func anybody[C wire.Command](*Conn, Request, C) error { return nil }

func forAnybody[C wire.Command](handle func(*Conn, *Step, Request, C) error) Command[C] {
	return Command[C]{Authorize: anybody[C], Handle: NoResult(handle)}
}

func (c *Core) registerClientCommands() {
	Register(c, Command[*wire.Hello]{Authorize: anybody[*wire.Hello], Handle: (*Conn).hello})
	Register(c, Command[*wire.Ping]{Authorize: anybody[*wire.Ping], Handle: (*Conn).ping})
	Register(c, Command[*wire.FindAbsent]{Authorize: anybody[*wire.FindAbsent], Handle: (*Conn).findAbsent})
	Register(c, forAnybody((*Conn).bye))
	Register(c, forAnybody((*Conn).ack))
	Register(c, forAnybody((*Conn).lateAck))
	Register(c, forAnybody((*Conn).fail))
	Register(c, forAnybody((*Conn).claim))
	Register(c, forAnybody((*Conn).flow))
	Register(c, forAnybody((*Conn).probe))
	Register(c, forAnybody((*Conn).release))
	Register(c, forAnybody((*Conn).temporary))
	Register(c, forAnybody((*Conn).withdraw))
	Register(c, forAnybody((*Conn).stalled))
	Register(c, Command[*wire.Commit]{
		Authorize: (*Conn).authorizeCommit,
		Audit: func(commit *wire.Commit) (string, []any) {
			if len(commit.Dead) == 0 {
				return "", nil
			}
			return "dmq import", []any{"messages", len(commit.Dead)}
		},
		Handle: (*Conn).commit,
	})
	Register(c, Command[*wire.Cancel]{
		Authorize: func(conn *Conn, _ Request, cancel *wire.Cancel) error { return conn.authorizeSend(cancel.Destination) },
		Handle:    NoResult((*Conn).cancel),
	})
	Register(c, forAnybody((*Conn).rollBackCancels))
	Register(c, Command[*wire.CheckSend]{
		Authorize: func(conn *Conn, _ Request, check *wire.CheckSend) error { return conn.authorizeSend(check.Destination) },
		Handle: func(_ *Conn, _ *Step, _ Request, check *wire.CheckSend) ([]byte, error) {
			return nil, c.Sending.CheckSend(check.Destination)
		},
	})
	Register(c, Command[*wire.OpenConsumer]{Authorize: (*Conn).authorizeConsumer, Handle: NoResult((*Conn).openConsumer)})
	Register(c, Command[*wire.Browse]{Authorize: (*Conn).authorizeBrowse, Handle: NoResult((*Conn).browse)})
	Register(c, Command[*wire.Unsubscribe]{
		Authorize: anybody[*wire.Unsubscribe],
		Audit: func(u *wire.Unsubscribe) (string, []any) {
			return "subscription delete", []any{"subscription", Cut(u.Name)}
		},
		Handle: NoResult((*Conn).unsubscribe),
	})
}

func (c *Core) registerAdminCommands() {
	Register(c, Command[*wire.ListQueues]{Authorize: (*Conn).authorizeList, Handle: NoResult((*Conn).listQueues)})
	Register(c, Command[*wire.CreateQueue]{
		Authorize: (*Conn).authorizeCreate,
		Audit: func(create *wire.CreateQueue) (string, []any) {
			return "queue create", []any{"queue", Cut(create.Name), "settings", fmt.Sprintf("%.1024s", wire.Result(create.Settings))}
		},
		Handle: NoResult((*Conn).createQueue),
	})
	Register(c, Command[*wire.UpdateQueue]{
		Authorize: func(conn *Conn, _ Request, update *wire.UpdateQueue) error { return conn.AuthorizeAdminOf(update.Name) },
		Audit: func(update *wire.UpdateQueue) (string, []any) {
			return "queue update", []any{"queue", Cut(update.Name), "settings", string(wire.Result(update.Update))}
		},
		Handle: NoResult((*Conn).updateQueue),
	})
	Register(c, Command[*wire.StopQueue]{
		Authorize: func(conn *Conn, _ Request, stop *wire.StopQueue) error { return conn.AuthorizeAdminOf(stop.Name) },
		Audit: func(stop *wire.StopQueue) (string, []any) {
			return "queue " + StopOrStart(stop.Stopped), []any{"queue", Cut(stop.Name), "send", stop.Send, "receive", stop.Receive}
		},
		Handle: NoResult((*Conn).StopQueue),
	})
	Register(c, Command[*wire.PurgeQueue]{
		Authorize: func(conn *Conn, _ Request, purge *wire.PurgeQueue) error { return conn.AuthorizeAdminOf(purge.Name) },
		Audit:     func(purge *wire.PurgeQueue) (string, []any) { return "queue purge", []any{"queue", Cut(purge.Name)} },
		Handle:    NoResult((*Conn).purgeQueue),
	})
	Register(c, Command[*wire.DeleteQueue]{
		Authorize: func(conn *Conn, _ Request, d *wire.DeleteQueue) error { return conn.AuthorizeAdminOf(d.Name) },
		Audit:     func(d *wire.DeleteQueue) (string, []any) { return "queue delete", []any{"queue", Cut(d.Name)} },
		Handle:    NoResult((*Conn).deleteQueue),
	})
	Register(c, forAnybody((*Conn).listSchedules))
	Register(c, Command[*wire.CancelSchedule]{
		Authorize: anybody[*wire.CancelSchedule],
		Audit: func(cancel *wire.CancelSchedule) (string, []any) {
			return "schedule cancel", []any{"schedule", Cut(cancel.ID)}
		},
		Handle: NoResult((*Conn).cancelSchedule),
	})
	Register(c, Command[*wire.Reregister]{
		Authorize: func(conn *Conn, _ Request, _ *wire.Reregister) error { return conn.authorizeDead() },
		Audit: func(again *wire.Reregister) (string, []any) {
			return "dmq reregister", []any{"entry", Cut(again.Entry), "new_message", Cut(again.MessageID)}
		},
		Handle: NoResult((*Conn).reregister),
	})
	Register(c, Command[*wire.DeleteDead]{
		Authorize: func(conn *Conn, _ Request, _ *wire.DeleteDead) error { return conn.authorizeDead() },
		Audit:     func(d *wire.DeleteDead) (string, []any) { return "dmq delete", []any{"entry", Cut(d.Entry)} },
		Handle:    NoResult((*Conn).deleteDead),
	})
}
