package core

import (
	"cmp"

	"github.com/postbag/postbag/adapter/internal/queue"
	"github.com/postbag/postbag/adapter/internal/routing"
	"github.com/postbag/postbag/internal/fault"
	"github.com/postbag/postbag/internal/wire"
)

// growth is what a commit adds to a queue.
type growth struct {
	messages int
	bytes    int64
	// counted says that the commit sends to the queue, and overrun that the queue gets no more of it.
	counted, overrun bool
}

// checkQueueLimits also marks the copies that a full subscription misses.
func checkQueueLimits(targets []Target, acks []*delivery) error {
	var limited []*Queue
	defer func() {
		for _, q := range limited {
			q.growth = growth{}
		}
	}()
	planned := map[string]*Queue{}
	for i, t := range targets {
		q := t.Queue
		if t.Missed || (q.Policy.MaxMessages == 0 && q.Policy.MaxBytes == 0 && !q.transient) {
			continue
		}
		if q.isPlanned() { // each of its messages has come with one
			q = cmp.Or(planned[q.Def.Name], q)
			planned[q.Def.Name] = q
		}
		g, size := &q.growth, int64(t.Message.Envelope.Size())
		if !g.counted {
			*g = growth{counted: true, overrun: q.isOverrun()}
			limited = append(limited, q)
		}
		if g.overrun || (q.neverRefuses() && !q.Fits(g.messages+1, g.bytes+size)) {
			g.overrun = q.Policy.WhenFull == routing.Fail
			targets[i].Missed = true
			continue
		}
		g.messages++
		g.bytes += size
	}
	for _, q := range limited {
		if err := q.checkEverFits(q.growth.messages, q.growth.bytes); err != nil {
			return err
		}
	}
	for _, ack := range acks {
		if g := &ack.to.queue.growth; g.counted {
			g.messages--
			g.bytes -= int64(ack.item.Size)
		}
	}
	for _, q := range limited {
		g := q.growth
		if err := q.checkRoom(g.messages, g.bytes); err != nil {
			return lacking(wire.QueueLimits, q.ID, g.messages, g.bytes, err)
		}
	}
	return nil
}

// checkEverFits reports why even an empty queue would have no room.
func (q *Queue) checkEverFits(messages int, bytes int64) error {
	switch limits := &q.Policy; {
	case limits.MaxMessages > 0 && messages > limits.MaxMessages:
		return fault.New(neverFits, "%s holds at most %d messages (max_messages), so %d can never fit", q, limits.MaxMessages, messages)
	case limits.MaxBytes > 0 && bytes > limits.MaxBytes:
		return fault.New(neverFits, "%s holds at most %d bytes (max_bytes), so %d can never fit", q, limits.MaxBytes, bytes)
	}
	return nil
}

// takenRoom includes what is reserved for prepared branches.
func (q *Queue) takenRoom() queue.Counts {
	counts := q.Messages.Counts()
	counts.Depth += q.prepared.sends
	counts.Bytes += q.prepared.sendBytes
	return counts
}

// Fits reports whether the queue's limits let it grow by so many messages and bytes.
func (q *Queue) Fits(messages int, bytes int64) bool {
	counts, limits := q.takenRoom(), &q.Policy
	return (messages <= 0 || limits.MaxMessages == 0 || counts.Depth+messages <= limits.MaxMessages) &&
		(bytes <= 0 || limits.MaxBytes == 0 || counts.Bytes+bytes <= limits.MaxBytes)
}

// checkRoom reports why they do not.
func (q *Queue) checkRoom(messages int, bytes int64) error {
	switch counts, limits := q.takenRoom(), &q.Policy; {
	case !q.Fits(messages, 0):
		return fault.New(fault.Full, "%s holds %d of its maximum of %d messages (max_messages)", q, counts.Depth, limits.MaxMessages)
	case !q.Fits(0, bytes):
		return fault.New(fault.Full, "%s holds %d of its maximum of %d bytes (max_bytes), and %d more do not fit",
			q, counts.Bytes, limits.MaxBytes, bytes)
	}
	return nil
}
