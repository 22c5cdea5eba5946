package postgres

import (
	"encoding/json"
	"fmt"

	"github.com/postbag/postbag/adapter/internal/store"
	"github.com/postbag/postbag/internal/codec"
	"github.com/postbag/postbag/internal/message"
)

// newRows is the columns of new messages, and of their bodies.
type newRows struct {
	queues, seqs, arrivals   []int64
	sizes                    []int32
	headers, deaths          [][]byte
	sharedQueues, sharedSeqs []*int64

	bodyQueues, bodySeqs []int64
	envelopes            [][]byte

	bytes int64
}

func (n *newRows) add(put *store.Put) error {
	const rowOverhead = 100
	e, err := message.Decode(put.Envelope)
	if err != nil {
		return fmt.Errorf("message %d of queue %d: %w", put.Seq, put.Queue, err)
	}
	bodyQueue, bodySeq := int64(put.Queue), int64(put.Seq)
	var sharedQueue, sharedSeq *int64
	if len(put.Copies) > 0 {
		bodyQueue = -bodyQueue
		sharedQueue, sharedSeq = new(bodyQueue), new(bodySeq)
	}
	n.bodyQueues = append(n.bodyQueues, bodyQueue)
	n.bodySeqs = append(n.bodySeqs, bodySeq)
	n.envelopes = append(n.envelopes, put.Envelope)
	n.bytes += int64(len(put.Envelope))

	row, death := store.RowOf(e), encodeDeath(e)
	for place := range put.All {
		row.Expires = place.Expires
		headers := codec.Writer(nil)
		codeHeaders(headers, &row)
		n.queues = append(n.queues, int64(place.Queue))
		n.seqs = append(n.seqs, int64(place.Seq))
		n.arrivals = append(n.arrivals, put.Arrived)
		n.sizes = append(n.sizes, int32(row.Size))
		n.headers = append(n.headers, headers.Data())
		n.deaths = append(n.deaths, death)
		n.sharedQueues = append(n.sharedQueues, sharedQueue)
		n.sharedSeqs = append(n.sharedSeqs, sharedSeq)
		n.bytes += int64(rowOverhead + len(headers.Data()) + len(death))
	}
	return nil
}

func (n *newRows) statement(storeID int32) statement {
	return sql("SELECT postbag_store_add($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, $12)", storeID,
		n.queues, n.seqs, n.arrivals, n.sizes, n.headers, n.deaths, n.sharedQueues, n.sharedSeqs, n.bodyQueues, n.bodySeqs, n.envelopes)
}

// codeHeaders reads or writes the part of an index row that no view shows.
func codeHeaders(c *codec.Coder, r *store.Row) {
	codec.Int(c, &r.Expires)
	codec.Int(c, &r.DeliveryTime)
	codec.Uint(c, &r.Priority)
	codec.String(c, &r.Group)
}

// death is what the view of dead messages shows.
type death struct {
	MessageID    string        `json:"message_id"`
	OriginKind   string        `json:"origin_kind"`
	Origin       string        `json:"origin"`
	Subscription string        `json:"subscription,omitempty"`
	Cause        message.Cause `json:"cause"`
	Detail       string        `json:"detail,omitempty"`
	Deliveries   uint32        `json:"deliveries"`
	Time         int64         `json:"time"`
}

// encodeDeath returns nil for a message that is not dead.
func encodeDeath(e *message.Envelope) []byte {
	d := e.Death
	if d == nil {
		return nil
	}
	kind := "queue"
	if e.Destination.Topic {
		kind = "topic"
	}
	encoded, _ := json.Marshal(death{e.ID, kind, e.Destination.Name, d.Subscription, d.Cause, d.Detail, d.Deliveries, d.Time}) // strings and numbers cannot fail
	return encoded
}
