package storetest

import (
	"fmt"
	"hash/crc32"
	"slices"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/postbag/postbag/adapter/internal/ranges"
	"github.com/postbag/postbag/adapter/internal/store"
)

// Contents is what a store holds. It is both the model and a Loader, so two can be compared with go-cmp.
type Contents struct {
	LastQueue   uint64
	Queues      map[uint64]*queue
	Connections map[string]*connection
	Values      map[string]string
}

type queue struct {
	Definition string
	LastSeq    uint64
	Messages   []*message
}

type message struct {
	store.Row
	History  store.History
	InFlight bool
	// digest is that of the envelope, which a Loader is not told.
	digest string
}

type connection struct {
	Seen    int64
	Applied []uint64
}

// NewContents returns the contents of an empty store.
func NewContents() *Contents {
	return &Contents{Queues: map[uint64]*queue{}, Connections: map[string]*connection{}, Values: map[string]string{}}
}

func (c *Contents) LoadQueue(id uint64, definition []byte, lastSeq uint64) error {
	c.Queues[id] = &queue{string(definition), lastSeq, []*message{}}
	return nil
}

func (c *Contents) LoadMessage(queue uint64, r *store.Row, history store.History, inFlight bool) error {
	q := c.Queues[queue]
	q.LastSeq = max(q.LastSeq, r.Seq)
	q.Messages = append(q.Messages, &message{Row: *r, History: history, InFlight: inFlight})
	return nil
}

// Diff compares the contents with those that a store has loaded. CheckReadable compares the envelopes.
func (c *Contents) Diff(got *Contents) string {
	return cmp.Diff(c, got, cmpopts.IgnoreUnexported(message{}))
}

func (c *Contents) LoadConnection(id string, seen int64, applied *ranges.Set) {
	c.Connections[id] = &connection{seen, slices.Collect(applied.All)}
}

func (c *Contents) LoadValue(name string, value []byte) error {
	c.Values[name] = string(value)
	return nil
}

func (c *Contents) LoadLastQueue(id uint64) { c.LastQueue = id }

func (c *Contents) index(k store.Key) int {
	return slices.IndexFunc(c.Queues[k.Queue].Messages, func(m *message) bool { return m.Seq == k.Seq })
}

func (c *Contents) find(k store.Key) *message { return c.Queues[k.Queue].Messages[c.index(k)] }

// Apply changes the model by one op, which must be one that a broker could append.
func (c *Contents) Apply(op store.Op) {
	switch op := op.(type) {
	case *store.Define:
		if c.Queues[op.Queue] == nil {
			c.LastQueue = op.Queue
			c.Queues[op.Queue] = &queue{Messages: []*message{}}
		}
		c.Queues[op.Queue].Definition = string(op.Definition)
	case *store.Reserve:
		c.LastQueue = max(c.LastQueue, op.Queue)
		if q := c.Queues[op.Queue]; q != nil {
			q.LastSeq = max(q.LastSeq, op.Seq)
		}
	case *store.Drop:
		delete(c.Queues, op.Queue)
	case *store.Put:
		row, _ := op.Row() // the store's own failure will show that
		for added := range op.All {
			q := c.Queues[added.Queue]
			row.Seq, row.Expires = added.Seq, added.Expires
			q.LastSeq = max(q.LastSeq, row.Seq)
			q.Messages = append(q.Messages, &message{Row: row, digest: digest(op.Envelope)})
		}
	case *store.Settle:
		q := c.Queues[op.Queue]
		i := c.index(op.Key)
		q.Messages = slices.Delete(q.Messages, i, i+1)
	case *store.MarkInFlight:
		c.find(op.Key).InFlight = true
	case *store.Requeue:
		c.find(op.Key).InFlight = false
	case *store.SetHistory:
		m := c.find(op.Key)
		m.History = op.History
		m.InFlight = false
	case *store.TouchClient:
		if c.Connections[op.Connection] == nil {
			c.Connections[op.Connection] = new(connection)
		}
		c.Connections[op.Connection].Seen = op.At
	case *store.RequestApplied:
		client := c.Connections[op.Connection]
		client.Applied = append(slices.DeleteFunc(client.Applied, func(id uint64) bool { return id < op.Floor }), op.Request)
	case *store.SetValue:
		c.Values[op.Name] = string(op.Value)
		if len(op.Value) == 0 {
			delete(c.Values, op.Name)
		}
	case *store.ForgetClient:
		delete(c.Connections, op.Connection)
	}
}

// CheckReadable reports a message of the contents that a store does not read back.
func (c *Contents) CheckReadable(s store.Store) error {
	for id, q := range c.Queues {
		var seqs []uint64
		for _, m := range q.Messages {
			seqs = append(seqs, m.Seq)
		}
		envelopes, err := s.Read(id, seqs)
		if err != nil {
			return err
		}
		for _, m := range q.Messages {
			if got := digest(envelopes[m.Seq]); got != m.digest {
				return fmt.Errorf("message %d of queue %d reads as %s, want %s", m.Seq, id, got, m.digest)
			}
		}
	}
	return nil
}

func digest(data []byte) string {
	return fmt.Sprintf("%d bytes with the CRC %08x", len(data), crc32.ChecksumIEEE(data))
}
