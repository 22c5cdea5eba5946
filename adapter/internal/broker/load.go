package broker

import (
	"encoding/json"
	"fmt"

	"github.com/postbag/postbag/adapter/internal/queue"
	"github.com/postbag/postbag/adapter/internal/ranges"
	"github.com/postbag/postbag/adapter/internal/store"
	"github.com/postbag/postbag/internal/codec"
	"github.com/postbag/postbag/internal/message"
)

// loader rebuilds a broker's memory from its store.
type loader struct {
	*Broker
	// troubled holds the messages that were out, or had failed.
	troubled []troubled
	// plain holds most messages until all are read. It has no pointers, so the
	// collections that the reading causes need not walk through it.
	plain [][]plainItem
}

type plainItem struct {
	store.Key
	arrived, expires int64
	size             uint32
	priority         uint8
}

type troubled struct {
	queue *destination
	item  *queue.Item
	out   bool
}

func (l *loader) LoadQueue(id uint64, encoded []byte, lastSeq uint64) (err error) {
	var d definition
	if err := json.Unmarshal(encoded, &d); err != nil {
		return fmt.Errorf("the definition of queue %d: %w", id, err)
	}
	q := l.addQueue(id, d)
	if q.lastSeq = lastSeq; d.Subscription != nil {
		if q.filter, err = compile(d.Subscription.Selector); err != nil {
			return fmt.Errorf("%s: %w", q, err)
		}
	}
	return nil
}

func (l *loader) LoadMessage(m *store.Message, history []byte, out bool) error {
	e, err := message.Decode(m.Envelope)
	if err != nil {
		return err
	}
	q := l.queues[m.Queue]
	q.lastSeq = max(q.lastSeq, m.Seq)
	if history == nil && !out && !q.isDMQ && e.Delay == 0 && e.Property(message.GroupProperty) == nil {
		const blockLength = 4096
		if len(l.plain) == 0 || len(l.plain[len(l.plain)-1]) == blockLength {
			l.plain = append(l.plain, make([]plainItem, 0, blockLength))
		}
		block := &l.plain[len(l.plain)-1]
		*block = append(*block, plainItem{m.Key, m.Arrived, m.Expires, uint32(e.Size()), e.Priority})
		return nil
	}
	it := &queue.Item{Seq: m.Seq, Arrived: m.Arrived, Expires: m.Expires, Stored: true}
	if history != nil {
		it.History = new(queue.History)
		c := codec.Reader(history)
		if codeHistory(it.History, c); c.Err() != nil {
			return fmt.Errorf("the delivery count of message %s: %w", e.ID, c.Err())
		}
	}
	l.index(q, it, e)
	if out || history != nil {
		l.troubled = append(l.troubled, troubled{q, it, out})
	}
	return nil
}

func (l *loader) LoadConnection(id string, seen int64, done *ranges.Set) {
	l.addClient(id, seen, done)
}

func (l *loader) LoadLastQueue(id uint64) { l.lastQueue = id }

// resume treats the last run's end as the death of all its consumers, and
// checks every count against the limits that are in force now.
func (l *loader) resume() {
	for i, block := range l.plain {
		for _, p := range block {
			it := &queue.Item{Seq: p.Seq, Arrived: p.arrived, Expires: p.expires, Size: p.size, Priority: p.priority, Stored: true}
			l.queues[p.Queue].Add(it, "", l.now)
		}
		l.plain[i] = nil
	}
	for _, t := range l.troubled {
		if t.out {
			l.lose(t.queue, t.item, true)
		} else {
			l.judge(t.queue, t.item)
		}
	}
	l.troubled = nil
	for _, q := range l.queues {
		l.stir(q)
	}
}

func codeHistory(h *queue.History, c *codec.Coder) {
	codec.Int(c, &h.Due)
	codec.Uint(c, &h.Deliveries)
	codec.Uint(c, &h.Failures)
	c.Bool(&h.Suspect)
	c.Bool(&h.Excused)
	c.Bool(&h.Crashed)
	c.Bool(&h.Rejected)
	codec.String(c, &h.Detail)
}
