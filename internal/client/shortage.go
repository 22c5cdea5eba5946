package client

import (
	"encoding/json"
	"errors"

	"github.com/postbag/postbag/internal/wire"
)

// shortage is the error of a send that may succeed later, as when its destination
// is full or stopped. The message that was being handled is not to blame.
type shortage struct {
	error
	wire.Shortage
}

func (s *shortage) Unwrap() error { return s.error }

func errorOf(reply *wire.Reply) error {
	s := &shortage{error: reply.Err}
	if json.Unmarshal(reply.Result, &s.Shortage) != nil {
		return reply.Err
	}
	return s
}

// noteShortage remembers a running listener's refused send, whatever the listener makes of the error.
func (s *Session) noteShortage(err error) {
	if lack, found := errors.AsType[*shortage](err); found && s.running != nil {
		s.running.shortage = lack
	}
}

// listenerVerdict completes the verdict on the running listener's failure.
func (s *Session) listenerVerdict(v Verdict) Verdict {
	v.Delay = s.running.delay
	own := s.running.shortage
	if own != nil {
		v.shortage = own
	}
	if v.shortage == nil || v.Reject {
		return v
	}
	v.Uncharged = true
	if v.shortage.Run == s.conn.run {
		v.awaits = v.shortage.Room
	}
	// Sends outside the transaction are repeated with each attempt, so those keep their delay.
	if v.awaits != nil && own != nil && s.mode == Transacted {
		v.Delay = 0
	}
	return v
}
