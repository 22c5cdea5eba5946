package broker

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"strings"

	"github.com/postbag/postbag/internal/fault"
	"github.com/postbag/postbag/internal/message"
	"github.com/postbag/postbag/internal/wire"
)

// audit logs an operator's request, and a refusal of any other. It is called in
// the turn, before the journal has it, so a crash cannot hide what was done.
func (c *Conn) audit(r Request, err error) {
	action, attributes := describeAction(r.Command)
	denied := errors.Is(err, fault.Security)
	if c.rights == nil || (action == "" && !denied) {
		return
	}
	b, level, outcome := c.broker, slog.LevelInfo, "done"
	if err != nil {
		level, outcome = slog.LevelWarn, "failed"
		r.about = append(r.about, slog.Any("error", err))
	}
	log := func() {
		line := slices.Concat([]slog.Attr{slog.String("user", c.rights.User), slog.String("action", cmp.Or(action, "access"))},
			attributes, []slog.Attr{slog.String("outcome", outcome)}, r.about)
		b.Logger.LogAttrs(context.Background(), level, "audit", line...)
	}
	if denied {
		outcome = "denied"
		b.denialLog.Do(log)
		return
	}
	log()
}

// describeAction returns the command line's words for a request, or "" if it is no operator's.
func describeAction(command wire.Command) (action string, attributes []slog.Attr) {
	text := func(key, value string) slog.Attr { return slog.String(key, value[:min(len(value), message.MaxName)]) }
	switch c := command.(type) {
	case *wire.CreateQueue:
		return "queue create", []slog.Attr{text("queue", c.Name), slog.String("settings", fmt.Sprintf("%.1024s", wire.Result(c.Settings)))}
	case *wire.StopQueue:
		return "queue " + stopOrStart(c.Stopped), []slog.Attr{text("queue", c.Name), slog.Bool("send", c.Send), slog.Bool("receive", c.Receive)}
	case *wire.PurgeQueue:
		return "queue purge", []slog.Attr{text("queue", c.Name)}
	case *wire.DeleteQueue:
		return "queue delete", []slog.Attr{text("queue", c.Name)}
	case *wire.Unsubscribe:
		return "subscription delete", []slog.Attr{text("subscription", c.Name)}
	case *wire.SetOwner:
		return "subscription update", []slog.Attr{text("subscription", c.Name), text("client_id", c.ClientID), text("owner", c.Owner)}
	case *wire.Reregister:
		return "dmq reregister", []slog.Attr{text("entry", c.Entry), text("new_message", c.MessageID)}
	case *wire.DeleteDead:
		return "dmq delete", []slog.Attr{text("entry", c.Entry)}
	case *wire.StopTransfer:
		return "transfer " + stopOrStart(c.Stopped), []slog.Attr{text("name", c.Name), slog.Bool("send", c.Send), slog.Bool("receive", c.Receive)}
	case *wire.SkipTransfer:
		return "transfer skip", []slog.Attr{text("peer", c.Peer), text("queue", c.Source), text("position", c.Position.String())}
	case *wire.AbandonTransfer:
		return "transfer abandon", []slog.Attr{text("queue", c.Queue), slog.Bool("all", c.All), text("messages", strings.Join(c.Messages, " "))}
	case *wire.ForgetBroker:
		return "network forget", []slog.Attr{text("broker", c.Name)}
	case *wire.Commit:
		if len(c.Dead) > 0 {
			return "dmq import", []slog.Attr{slog.Int("messages", len(c.Dead))}
		}
	case *wire.Backup:
		return "backup", nil
	}
	return "", nil
}

func stopOrStart(stopped bool) string {
	if stopped {
		return "stop"
	}
	return "start"
}
