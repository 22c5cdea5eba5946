package storetest

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/postbag/postbag/adapter/internal/store"
	envelopes "github.com/postbag/postbag/internal/message"
)

// Define returns the op that creates the queue "orders-<queue>".
func Define(queue uint64) store.Op {
	return &store.Define{Queue: queue, Definition: fmt.Appendf(nil, "orders-%d", queue)}
}

// Put returns the op that adds a message, whose envelope depends on its key.
func Put(queue, seq uint64, size int) *store.Put {
	e := &envelopes.Envelope{Timestamp: 50, Priority: uint8(seq % 3), Body: make([]byte, size)}
	_, _ = rand.NewChaCha8([32]byte{byte(queue), byte(seq), byte(seq >> 8)}).Read(e.Body)
	if seq%5 == 0 {
		e.Delay = time.Duration(seq)
		e.Properties = envelopes.EncodeMap(map[string]any{envelopes.GroupProperty: fmt.Sprint("group ", seq)})
	}
	return &store.Put{Message: store.Message{Key: store.Key{Queue: queue, Seq: seq}, Arrived: int64(seq) + 100, Expires: int64(seq % 2 * 200), Envelope: e.Encode()}}
}

// randomOp returns a change that a broker could make to the contents.
func randomOp(random *rand.Rand, c *Contents, step uint64) store.Op {
	n := random.IntN(100)
	connection := fmt.Sprint("client-", random.IntN(2))
	if len(c.Queues) < 2 {
		return Define(c.LastQueue + 1)
	}
	id := slices.Sorted(maps.Keys(c.Queues))[random.IntN(len(c.Queues))]
	q := c.Queues[id]
	switch {
	case n < 1:
		return &store.Drop{Queue: id}
	case n < 3:
		return &store.Define{Queue: id, Definition: fmt.Append(nil, "redefined at ", step)}
	case n < 4:
		return &store.ForgetClient{Connection: connection}
	case n < 10 && c.Connections[connection] != nil:
		return &store.RequestApplied{Connection: connection, Request: step, Floor: step - min(step, random.Uint64N(50))}
	case n < 13:
		return &store.TouchClient{Connection: connection, At: int64(step)}
	case n < 15:
		return &store.SetValue{Name: connection, Value: make([]byte, random.IntN(3))}
	case n < 16:
		return &store.Reserve{Key: store.Key{Queue: id, Seq: q.LastSeq + 3}}
	case n < 22:
		put := Put(id, q.LastSeq+1, 1+random.IntN(300))
		for _, other := range slices.Sorted(maps.Keys(c.Queues)) {
			if other != id {
				put.Copies = append(put.Copies, store.Copy{Key: store.Key{Queue: other, Seq: c.Queues[other].LastSeq + 1}, Expires: int64(step)})
			}
		}
		return put
	case n < 28:
		return Put(id, q.LastSeq+1, random.IntN(400<<10))
	case n < 50 || len(q.Messages) == 0:
		return Put(id, q.LastSeq+1+random.Uint64N(2), 1+random.IntN(300))
	}
	key := store.Key{Queue: id, Seq: q.Messages[random.IntN(len(q.Messages))].Seq}
	switch {
	case n < 60:
		return &store.MarkInFlight{Key: key}
	case n < 65:
		return &store.Requeue{Key: key}
	case n < 72:
		return &store.SetHistory{Key: key, History: store.History{Encoded: "failed", Detail: fmt.Sprint("at ", step)}}
	}
	return &store.Settle{Key: key}
}
