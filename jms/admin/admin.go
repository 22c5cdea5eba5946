// Package admin does what the command line and the console do: it administers queues,
// subscriptions and connections, finds and changes messages, cancels schedules, steers
// transfers and networks, and takes backups.
//
// Its calls take effect at once, outside any transaction of the session, and need
// the same rights as the command line's. Errors match those of package jms.
//
// Later releases may add fields to its structs, so write their literals with field names.
package admin

import (
	"context"
	"encoding/json"
	"io"
	"time"

	"github.com/postbag/postbag/internal/client"
	"github.com/postbag/postbag/internal/fault"
	"github.com/postbag/postbag/internal/hook"
	"github.com/postbag/postbag/internal/wire"
	"github.com/postbag/postbag/jms"
)

var jmsHook = hook.Open(jms.Session{})

// Client administers the broker of a session. It is safe for concurrent use.
type Client struct{ session *client.Session }

// New returns a client that works until the session is closed.
func New(session *jms.Session) *Client { return &Client{jmsHook.Session(session)} }

// Direction is what a stop or a start applies to.
type Direction int

// The directions. Both is Send|Receive.
const (
	Send Direction = 1 << iota
	Receive
	Both = Send | Receive
)

// CountUnknown stands for the count of a call that took effect, but whose first answer was
// lost with the connection. Only a broker of the first release does not repeat the count.
const CountUnknown = -1

// Ping returns when the broker has answered.
func (c *Client) Ping(ctx context.Context) error { return c.do(ctx, &wire.Ping{}) }

// Backup writes a backup of the whole broker, as of one instant, while it serves. It takes
// many requests, and requestTimeout limits the wait for each, unless it is zero.
// After an error, discard what was written.
func (c *Client) Backup(ctx context.Context, w io.Writer, requestTimeout time.Duration) error {
	return c.session.Backup(ctx, w, requestTimeout)
}

func (c *Client) do(ctx context.Context, command wire.Command) error {
	_, err := c.session.Ask(ctx, command)
	return err
}

func (c *Client) stopOrStart(ctx context.Context, d Direction, command wire.Command) error {
	if d < Send || d > Both {
		return fault.New(fault.InvalidArgument, "the direction %d is not Send, Receive or Both", d)
	}
	return c.do(ctx, command)
}

// query decodes a command's result.
func query[T any](ctx context.Context, c *Client, command wire.Command) (result T, err error) {
	encoded, err := c.session.Ask(ctx, command)
	if err != nil {
		return result, err
	}
	err = json.Unmarshal(encoded, &result)
	return result, err
}

// change is query for a command whose repeat has no result. It returns unknown then.
func change[T any](ctx context.Context, c *Client, command wire.Command, unknown T) (result T, err error) {
	encoded, err := c.session.Ask(ctx, command)
	switch {
	case err != nil:
		return result, err
	case len(encoded) == 0:
		return unknown, nil
	}
	err = json.Unmarshal(encoded, &result)
	return result, err
}
