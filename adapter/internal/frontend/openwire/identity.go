package openwire

import (
	"strconv"
	"strings"
	"time"

	"github.com/postbag/postbag/internal/openwire"
	"github.com/postbag/postbag/internal/wire"
)

// A failover client refuses a delivery whose identity it remembers. It can remember one that it has
// only prefetched, so a refusal proves nothing, and the message is sent again with a suffix that the client has never seen.

// maxRemembered bounds a connection's memory of refusals, and a consumer's of late acknowledgements.
const maxRemembered = 100_000

// key is a delivery's identity without that suffix. It is made from the place in the queue, since two messages can have one ID.
type key struct {
	producer openwire.ProducerID
	sequence int64
}

const suffixMark = "#"

func keyOf(id openwire.MessageID) key {
	id.Producer.Connection, _, _ = strings.Cut(id.Producer.Connection, suffixMark)
	return key{id.Producer, id.Sequence}
}

// keyFor allows for a number that comes again: after a restore, or for what is not stored, after a restart.
func (c *conn) keyFor(e *wire.Delivery) key {
	producer := openwire.ProducerID{Connection: "ID:postbag", Session: int64(e.Ref.Queue), Producer: e.Ref.Arrived / int64(time.Minute)}
	if !e.Lasting {
		producer.Connection += "-" + c.instance
	}
	return key{producer, int64(e.Ref.Seq)}
}

func (c *conn) identify(id *openwire.MessageID, as key) {
	c.sequence++
	id.Producer = as.producer
	id.Sequence = as.sequence
	id.BrokerSequence = c.sequence
	if c.refused[as] {
		id.Producer.Connection += suffixMark + strconv.FormatInt(c.sequence, 36)
	}
	delete(c.refused, as)
}

// keys is a set that forgets everything when it is full.
type keys map[key]bool

func (s *keys) add(k key) {
	if *s == nil || len(*s) >= maxRemembered {
		*s = keys{}
	}
	(*s)[k] = true
}
