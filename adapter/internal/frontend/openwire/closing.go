package openwire

import (
	"errors"
	"slices"

	"github.com/postbag/postbag/internal/openwire"
)

var errClosing = errors.New("its connection is being closed")

// closing finds the sessions that must commit nothing more. A thread that closes a connection rolls its sessions back under the
// threads that work in them, so one of those could go on to commit half of its work, such as a send without the receive that caused it.
// The sign is that the client first removes its own consumer of advisories.
type closing struct {
	advisories openwire.ConsumerID
	// lastSession is the highest so far. Those above through are a pool's, which has cleaned the connection up and uses it again.
	lastSession, through int64
}

func (s *closing) session(number int64) { s.lastSession = max(s.lastSession, number) }

func (s *closing) removed(id openwire.ConsumerID) {
	if id == s.advisories {
		s.through = s.lastSession
	}
}

// covers reports whether a transaction has sent or received in a session that is being closed.
func (s *closing) covers(tx *transaction) bool {
	isClosing := func(session int64) bool { return session > 0 && session <= s.through }
	return isClosing(tx.session) || slices.ContainsFunc(tx.acks, func(d *dispatch) bool { return isClosing(d.consumer.id.Session) })
}
