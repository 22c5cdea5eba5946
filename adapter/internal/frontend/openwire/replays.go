package openwire

import (
	"cmp"

	"github.com/tidwall/btree"

	"github.com/postbag/postbag/internal/openwire"
	"github.com/postbag/postbag/internal/wire"
)

// remembered is how many of a connection's last sends the broker can tell from their replay.
const remembered = 4096

// replays turns the IDs of a failover client's commands, which a replay keeps, into those of requests.
type replays struct {
	// latest has the 64 bits that the client's IDs lack: they wrap round.
	latest uint64
	recent []uint64
	// lastDone is the last request that took effect on an earlier socket, or 0.
	lastDone uint64
	// waiting holds the requests that wait for room, which later ones overtake. waited is the lowest that
	// has been answered in this round of remembered requests, and in the one before, or 0.
	waiting btree.Set[uint64]
	waited  [2]uint64
	noted   int
}

// resume goes on from the last request that took effect, if the broker knows the connection.
func (r *replays) resume(lastDone uint64, login int32) {
	r.lastDone = lastDone
	r.latest = cmp.Or(lastDone, 1<<32+uint64(uint32(login)))
}

func (r *replays) widen(id int32) uint64 {
	wide := r.latest + uint64(int64(id-int32(r.latest)))
	r.latest = max(r.latest, wide)
	return wide
}

// mayBeForgotten reports whether a command is a replay of so old a request that the broker may no longer know its outcome.
// A client replays a branch at each failover for ever, if another connection has finished it.
func (r *replays) mayBeForgotten(id int32) bool {
	return r.lastDone != 0 && r.widen(id)+remembered < r.lastDone
}

// floor notes a request, and returns the one below which outcomes may be forgotten.
func (r *replays) floor(id uint64) uint64 {
	r.recent = append(r.recent, id)
	if len(r.recent) <= remembered {
		return 0
	}
	r.recent = r.recent[1:]
	r.noted++
	if r.noted%remembered == 0 {
		r.waited = [2]uint64{0, r.waited[0]}
	}
	oldestWaiting, _ := r.waiting.Min()
	return min(r.recent[0], id, cmp.Or(oldestWaiting, id), cmp.Or(r.waited[0], id), cmp.Or(r.waited[1], id))
}

// answered keeps the outcome of a request that has waited for as long as that of a new one.
func (r *replays) answered(id uint64) {
	if r.waiting.Contains(id) {
		r.waiting.Delete(id)
		r.waited[0] = min(cmp.Or(r.waited[0], id), id)
	}
}

// requestOnce makes a request that takes effect once, however often its command is replayed, and answers that command.
func (c *conn) requestOnce(head openwire.Header, command wire.Command, bytes int, then func(error) error) error {
	c.requestOnceWith(head, command, bytes, func(_ []byte, err error) {
		if then != nil {
			err = then(err)
		}
		c.respond(head, err)
	})
	return errLater
}

// requestOnceWith leaves the answer to a function.
func (c *conn) requestOnceWith(head openwire.Header, command wire.Command, bytes int, answer func(result []byte, err error)) {
	r := c.client.NewRequest(command)
	if c.login.Failover {
		r.ID = c.replays.widen(head.ID)
		r.Floor = c.replays.floor(r.ID)
	}
	c.client.Request(r, bytes, func(result []byte, err error) {
		c.replays.answered(r.ID)
		answer(result, err)
	})
}
