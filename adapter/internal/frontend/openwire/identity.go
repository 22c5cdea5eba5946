package openwire

import (
	"strconv"
	"strings"
	"time"

	"github.com/postbag/postbag/internal/openwire"
	"github.com/postbag/postbag/internal/wire"
)

// The client knows a message by a producer and a number, in equals and in acknowledgements. A delivery has those that its sender
// gave it, unless another message could be taken for it. It then has some that are made from its place in its queue.
//
// A failover client refuses a delivery whose identity it remembers. It can remember one that it has
// only prefetched, so a refusal proves nothing, and the message is sent again with a suffix that the client has never seen.

const (
	// maxRemembered bounds a connection's memory of refusals, and a consumer's of late acknowledgements.
	maxRemembered = 100_000
	suffixMark    = "#"
	ownProducer   = "ID:postbag"
	// A delivery's sequence ends in so many bits of its place. Two messages can have one ID, and an
	// acknowledgement that was meant for one of them on the last socket must not settle the other.
	placeBits = 10
	placeMask = 1<<placeBits - 1
)

// key is what the client compares, without the suffix.
type key struct {
	producer openwire.ProducerID
	sequence int64
}

// identity is the same for each delivery of a message.
type identity struct {
	key
	place int64
}

func identityOf(id openwire.MessageID) identity {
	id.Producer.Connection, _, _ = strings.Cut(id.Producer.Connection, suffixMark)
	return identity{key{id.Producer, id.Sequence}, id.BrokerSequence & placeMask}
}

// firstSequence is above those of the client's earlier sockets.
func firstSequence(now time.Time) int64 { return now.UnixMicro() << placeBits }

// find returns the unsettled delivery that an ID in an acknowledgement names, or nil. The place counts only for one that
// settles at once. A transaction keeps its own copy of a message that comes again, as it may from another broker of a network.
func (k *consumer) find(id openwire.MessageID, in *openwire.MessageAck) *dispatch {
	named := identityOf(id)
	d := k.byKey[named.key]
	if d != nil && d.identity != named && isConsumption(in) && in.Transaction == (openwire.TransactionID{}) {
		return nil
	}
	return d
}

func (k *consumer) identityFor(e *wire.Delivery, m *openwire.Message) identity {
	const spread = 397 // keeps apart the messages that have one number in neighbouring queues
	place := int64((e.Ref.Seq + spread*e.Ref.Queue) & placeMask)
	byPlace := k.conn.keyByPlace(e)
	sent, isFromJava := openwire.ParseMessageID(m.MessageID.Text)
	bySender := key{sent.Producer, sent.Sequence}
	switch sender := sent.Producer.Connection; {
	case !isFromJava || k.byKey[bySender] != nil:
	case strings.Contains(sender, suffixMark) || sender == ownProducer || sender == k.conn.transientProducer:
	case k.conn.login.Failover && m.Origin != (openwire.Destination{}): // a copy, or a dead message, which may be one of several
	default:
		return identity{bySender, place}
	}
	return identity{byPlace, place}
}

// keyByPlace allows for a number that comes again: after a restore, or for what is not stored, after a restart.
func (c *conn) keyByPlace(e *wire.Delivery) key {
	producer := openwire.ProducerID{Connection: ownProducer, Session: int64(e.Ref.Queue), Producer: e.Ref.Arrived / int64(time.Minute)}
	if !e.Lasting {
		producer.Connection = c.transientProducer
	}
	return key{producer, int64(e.Ref.Seq)}
}

// identify leaves the ID's Text, which is what applications see.
func (c *conn) identify(id *openwire.MessageID, as identity) {
	c.sequence = (c.sequence | placeMask) + 1 + as.place
	id.Producer = as.producer
	id.Sequence = as.sequence
	id.BrokerSequence = c.sequence
	if c.refused[as] {
		id.Producer.Connection += suffixMark + strconv.FormatInt(c.sequence, 36)
	}
	delete(c.refused, as)
}

// identities is a set that forgets everything when it is full.
type identities map[identity]bool

func (s *identities) add(i identity) {
	if *s == nil || len(*s) >= maxRemembered {
		*s = identities{}
	}
	(*s)[i] = true
}
