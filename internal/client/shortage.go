package client

import (
	"cmp"
	"encoding/json"
	"errors"

	"github.com/postbag/postbag/internal/wire"
)

// shortage is the error of a send that may succeed later, as when its destination
// is full or stopped. The message that was being handled is not to blame.
type shortage struct {
	error
	wire.Shortage
	// retryDoubles says that the handler had stored another send outside a transaction.
	retryDoubles bool
}

func (s *shortage) Unwrap() error { return s.error }

func errorOf(reply *wire.Reply) error {
	s := &shortage{error: reply.Err}
	if json.Unmarshal(reply.Result, &s.Shortage) != nil {
		return reply.Err
	}
	return s
}

// noteShortage remembers a send that was refused while the session had messages in
// hand, whatever the application makes of the error.
func (s *Session) noteShortage(err error) {
	if lack, found := errors.AsType[*shortage](err); found && len(s.held) > 0 {
		s.shortage = lack
	}
}

// applyShortage changes the verdict on messages whose handling met a shortage.
func (s *Session) applyShortage(v Verdict) Verdict {
	own := s.shortage
	s.shortage = nil
	v.shortage = cmp.Or(own, v.shortage)
	if v.shortage == nil || v.Reject {
		return v
	}
	// Each attempt would repeat the earlier sends, so their number must stay limited.
	v.Uncharged = v.Uncharged || !v.shortage.retryDoubles
	if v.shortage.Run == s.conn.run {
		v.awaits = v.shortage.Room
	}
	switch {
	case v.delayChosen:
	case v.awaits == nil && s.running == nil:
		v.Delay = DefaultRedeliveryDelay
	case v.awaits != nil && own != nil && s.mode == Transacted:
		v.Delay = 0 // the wait for room replaces it
	case v.Delay > 0 && s.running != nil:
		v = s.running.delays.apply(v)
	}
	return v
}
