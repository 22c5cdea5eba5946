package openwire

import "errors"

const (
	// Past these, gaps forgets nothing and assumes the worst.
	maxGapIDs, maxGapSessions = 200_000, 10_000
	// anySession is that of a ConnectionConsumer, whose messages go to other sessions.
	anySession = -1
)

var errGap = errors.New("the connection was interrupted, and the transaction's acknowledgements may have been lost")

// gaps finds the transactions that must not commit after a failover. The client replays their sends but not their
// acknowledgements, so a commit could store the sends and leave the messages that caused them. The sign is a command ID that never came.
type gaps struct {
	// replaying lasts from a failover's login until its first local commit or acknowledgement, which no replay follows.
	replaying bool
	// watched counts the open transactions that began meanwhile.
	watched  int
	ids      map[int32]bool
	sessions map[int64]bool
}

func (g *gaps) start() { *g = gaps{replaying: true, ids: map[int32]bool{}, sessions: map[int64]bool{}} }

func (g *gaps) command(id int32) {
	if g.watched == 0 {
		clear(g.ids)
	} else if len(g.ids) < maxGapIDs {
		g.ids[id] = true
	}
}

// consumer notes a session that receives, even if its consumer is then refused.
func (g *gaps) consumer(session int64) {
	if len(g.sessions) >= maxGapSessions {
		session = anySession
	}
	if g.replaying {
		g.sessions[session] = true
	}
}

// hasGap reports whether a transaction, whose work the command with an ID ends, may have lost an acknowledgement.
func (g *gaps) hasGap(tx *transaction, id int32) bool {
	receives := g.sessions[tx.session] || g.sessions[anySession] || (!tx.HasSends() && len(g.sessions) > 0)
	if tx.begun == nil || !receives {
		return false
	}
	for next := *tx.begun + 1; next != id; next++ {
		if !g.ids[next] {
			return true
		}
	}
	return false
}
