package core

import (
	"bytes"
	"errors"
	"slices"

	"github.com/postbag/postbag/adapter/internal/store"
	"github.com/postbag/postbag/internal/fault"
	"github.com/postbag/postbag/internal/message"
	"github.com/postbag/postbag/internal/wire"
)

// largePacket is the size from which a commit's messages stay in their packet, since copies would double the memory.
const largePacket = 4 << 20

// unshareSends copies each message out of its packet, or one small message would keep the whole of that in memory.
func unshareSends(commit *wire.Commit) {
	if len(commit.Sends) == 1 && len(commit.Dead) == 0 {
		commit.Sends[0] = wire.Keep(commit.Sends[0])
		return
	}
	for _, sends := range [][][]byte{commit.Sends, commit.Dead} {
		for i, data := range sends {
			sends[i] = bytes.Clone(data)
		}
	}
}

// decodeSends checks the messages of a commit.
func decodeSends(commit *wire.Commit) ([]Message, error) {
	messages := make([]Message, len(commit.Sends)+len(commit.Dead))
	size := 0
	for i, data := range slices.Concat(commit.Sends, commit.Dead) {
		e, err := message.Decode(data)
		if err != nil {
			return nil, err
		}
		if i < len(commit.Sends) {
			err = e.Check()
		} else {
			err = e.CheckDead()
		}
		if err != nil {
			return nil, err
		}
		size += e.Size()
		if size > wire.MaxTransactionBytes {
			return nil, fault.New(fault.LimitExceeded, "a transaction holds at most %d MiB", wire.MaxTransactionBytes>>20)
		}
		messages[i] = Message{Envelope: e, Data: &data, row: new(store.RowOf(e))}
	}
	return messages, nil
}

// commit takes effect, waits for room, or is refused.
func (c *Conn) commit(s *Step, r Request, commit *wire.Commit) (result []byte, err error) {
	if c.core.parking.adopt(s, c, r) {
		return nil, ErrLater
	}
	for i := range r.messages {
		r.messages[i].followClock(s)
	}
	return c.commitOrPark(s, r, commit)
}

func (c *Conn) commitOrPark(s *Step, r Request, commit *wire.Commit) (result []byte, err error) {
	parking := c.core.parking
	err = parking.lackOfPredecessor(c, r, commit)
	if err == nil {
		result, err = c.tryCommit(s, r, commit, true)
	}
	if lack, isShortage := errors.AsType[*shortage](err); isShortage && parking.park(s, c, r, commit, lack) {
		return nil, ErrLater
	}
	return result, err
}

var errTakenBack = fault.New(fault.RolledBack, "the broker took a received message back, because the connection was interrupted or the right to it was lost")

// acknowledged returns each delivery once, though a client may list one twice.
func (c *Conn) acknowledged(ids []wire.DeliveryID) ([]*delivery, error) {
	deliveries := make([]*delivery, 0, len(ids))
	c.commits++
	for _, id := range ids {
		d := c.delivery(id)
		if d == nil {
			return nil, errTakenBack
		}
		if d.listedIn != c.commits {
			d.listedIn = c.commits
			deliveries = append(deliveries, d)
		}
	}
	return deliveries, nil
}

func (c *Conn) ack(s *Step, _ Request, ack *wire.Ack) error {
	if d := c.delivery(ack.DeliveryID); d != nil {
		d.to.queue.Settle(s, d.item)
	}
	return nil
}

// lateAck repeats an acknowledgement whose transport was lost.
func (c *Conn) lateAck(s *Step, _ Request, ack *wire.LateAck) error {
	q := c.core.Catalog.byID[ack.Queue]
	if q == nil || !c.mayAcknowledge(q) {
		return nil
	}
	it := q.Messages.Get(ack.Seq)
	if it == nil || it.Arrived != ack.Arrived || it.Past().Transit != nil || q.preparedBy(it) != nil {
		return nil
	}
	// A delivery that has not been claimed has not been seen, and its claim will fail.
	if d, delivered := q.holders[it].(*delivery); !delivered || !d.mayBeSeen {
		q.Settle(s, it)
	}
	return nil
}
