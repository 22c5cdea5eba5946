package core

import (
	"github.com/postbag/postbag/adapter/internal/queue"
	"github.com/postbag/postbag/adapter/internal/store"
	"github.com/postbag/postbag/internal/codec"
	"github.com/postbag/postbag/internal/message"
)

// StoreHistory follows a change to a message's History. The store no longer counts the message as in flight.
func (q *Queue) StoreHistory(s *Step, it *queue.Item) {
	if !q.lasts(it) {
		return
	}
	rest := *it.History
	rest.Detail = queue.Detail{}
	detail := &it.History.Detail
	encoded := string(append(EncodeHistory(rest), detail.Edit...))
	detail.Edit = encoded[len(encoded)-len(detail.Edit):] // shares the store's memory
	s.Store(&store.SetHistory{Key: q.storeKey(it), History: store.History{Encoded: encoded, Detail: detail.Base}})
}

// loadHistory reverses StoreHistory. In format 1 the detail is among the rest.
func loadHistory(stored store.History) (*queue.History, error) {
	h, c := new(queue.History), codec.Reader([]byte(stored.Encoded))
	codeHistory(h, c)
	if stored.Detail != "" {
		h.Detail = queue.Detail{Base: stored.Detail, Edit: stored.Encoded[len(stored.Encoded)-len(c.Data()):]}
	}
	return h, c.Err()
}

// EncodeHistory returns the form that is stored, and sent over bridges.
func EncodeHistory(h queue.History) []byte {
	c := codec.Writer(nil)
	codeHistory(&h, c)
	return c.Data()
}

// DecodeHistory is the reverse of EncodeHistory.
func DecodeHistory(data []byte) (h queue.History, err error) {
	c := codec.Reader(data)
	codeHistory(&h, c)
	return h, c.Err()
}

func codeHistory(h *queue.History, c *codec.Coder) {
	codec.Int(c, &h.Due)
	codec.Uint(c, &h.Deliveries)
	codec.Uint(c, &h.Failures)
	c.Bool(&h.MaybeDelivered)
	c.Bool(&h.Excused)
	c.Bool(&h.Crashed)
	c.Bool(&h.Rejected)
	c.Bool(&h.Exhausted)
	detail := h.Detail.String()
	codec.String(c, &detail)
	if c.Reading() {
		h.Detail = queue.Detail{Base: message.CutDetail(detail)}
	}
	codec.Optional(c, &h.Transit, codeTransit)
}

func codeTransit(t *queue.Transit, c *codec.Coder) {
	codec.String(c, &t.ID)
	codec.Uint(c, &t.Number)
	codec.String(c, &t.Peer)
	codec.Int(c, &t.Expires)
	codec.String(c, &t.Cause)
}
