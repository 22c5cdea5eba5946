package core

import (
	"cmp"
	"errors"
	"log/slog"
	"slices"

	"github.com/postbag/postbag/internal/fault"
	"github.com/postbag/postbag/internal/message"
)

// Audit logs an operator's request, and any request that was denied. Applied and Reply call it.
func (c *Conn) Audit(s *Step, r Request, err error) {
	var action string
	var args []any
	if r.command != nil {
		action, args = r.command.audit(r)
	}
	c.audit(s, action, args, r.about, err)
}

func (c *Conn) audit(s *Step, action string, args, about []any, err error) {
	denied := errors.Is(err, fault.Security)
	if c.rights == nil || (action == "" && !denied) {
		return
	}
	level, outcome := slog.LevelInfo, "done"
	if err != nil {
		level, outcome = slog.LevelWarn, "failed"
		about = append(about, "error", err)
	}
	if denied {
		outcome = "denied"
		s.count(Denied, "")
		// A client that keeps asking must not fill the log.
		if !c.core.denialLog.allows(s) {
			return
		}
	}
	who := []any{"user", c.rights.User, "action", cmp.Or(action, "access")}
	s.Log(level, "audit", slices.Concat(who, args, []any{"outcome", outcome}, about)...)
}

// Cut bounds a client's text for the audit log.
func Cut(text string) string { return text[:min(len(text), message.MaxName)] }

// StopOrStart returns the command line's verb.
func StopOrStart(stopped bool) string {
	if stopped {
		return "stop"
	}
	return "start"
}
