// Package memory is a store for tests and simulations. It starts no goroutine
// and reads no clock: the caller decides when an entry is stored, and which
// entries a crash loses.
package memory

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"sync"

	"github.com/postbag/postbag/adapter/internal/store"
)

var errFenced = errors.New("another master has opened the store")

// Disk is what survives a crash. It is safe for concurrent use.
type Disk struct {
	// mu also guards the fields of every Store of this Disk.
	mu     sync.Mutex
	stored contents
	full   bool
	// owner is the last Store opened, and the only one that may write.
	owner *Store
}

// NewDisk returns an empty Disk.
func NewDisk() *Disk {
	return &Disk{stored: contents{state: store.NewState(), messages: map[store.Key]*store.Message{}}}
}

// Open fails any earlier Store of the Disk, whose pending entries are lost, and
// tells into what is stored. afterBatch may be nil.
func (d *Disk) Open(ctx context.Context, into store.Loader, afterBatch func()) (*Store, error) {
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.owner != nil {
		d.owner.stop(errFenced)
	}
	if err := d.stored.load(into); err != nil {
		return nil, err
	}
	d.owner = &Store{disk: d, afterBatch: afterBatch, failed: make(chan struct{}), unstored: map[store.Key][]byte{}}
	return d.owner, nil
}

// SetFull makes AdmitSend refuse with fault.Full, or pass again. AdmitSettling always passes.
func (d *Disk) SetFull(full bool) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.full = full
}

// contents is a state and its messages. A copy of it is a snapshot.
type contents struct {
	state    *store.State
	messages map[store.Key]*store.Message
}

// write passes ops through their encoding, as a real disk would, so that what
// is stored shares no memory with the caller.
func (c *contents) write(ops []store.Op) error {
	ops, err := store.DecodeOps(store.EncodeOps(nil, ops))
	if err != nil {
		return err
	}
	for _, op := range ops {
		switch op := op.(type) {
		case *store.Put:
			for added := range op.All {
				if c.state.Queues[added.Queue] != nil {
					c.messages[added.Key] = &store.Message{Key: added.Key, Arrived: op.Arrived, Expires: added.Expires, Envelope: op.Envelope}
				}
			}
		case *store.Settle:
			delete(c.messages, op.Key)
		case *store.Drop:
			c.deleteMessages(op.Queue)
		}
		c.state.Apply(op)
	}
	return nil
}

func (c *contents) deleteMessages(queue uint64) {
	if q := c.state.Queues[queue]; q != nil {
		for seq := range q.Live.All {
			delete(c.messages, store.Key{Queue: queue, Seq: seq})
		}
	}
}

func (c *contents) load(into store.Loader) error {
	return c.state.Load(into, func(queue uint64) error {
		q := c.state.Queues[queue]
		for seq := range q.Live.All {
			row, err := c.messages[store.Key{Queue: queue, Seq: seq}].Row()
			if err == nil {
				err = into.LoadMessage(queue, &row, q.Histories[seq], q.InFlight.Has(seq))
			}
			if err != nil {
				return fmt.Errorf("load message %d of queue %d: %w", seq, queue, err)
			}
		}
		return nil
	})
}

func (c *contents) clone() *contents {
	return &contents{state: c.state.Clone(), messages: maps.Clone(c.messages)}
}

func (c *contents) Queues(yield func(definition []byte, messages uint64) bool) {
	c.state.Definitions(yield)
}

func (c *contents) Entries(add func(entry []byte) error) error {
	return c.state.WriteEntries(add, func(queue uint64, seqs []uint64, visit func(*store.Message) error) error {
		for _, seq := range seqs {
			if err := visit(c.messages[store.Key{Queue: queue, Seq: seq}]); err != nil {
				return err
			}
		}
		return nil
	})
}
