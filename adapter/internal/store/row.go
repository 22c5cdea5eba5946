package store

import (
	"fmt"

	"github.com/postbag/postbag/internal/message"
)

// Row is what a queue's index needs of a message, so that recovery reads no body.
type Row struct {
	Seq              uint64
	Arrived, Expires int64
	// DeliveryTime is 0 for a message without a delay.
	DeliveryTime int64
	Size         uint32
	Priority     uint8
	// Group is, for a schedule, its key.
	Group string
}

// RowOf returns the part of a Row that is the same in every queue.
func RowOf(e *message.Envelope) Row {
	r := Row{Size: uint32(e.Size()), Priority: e.Priority}
	if e.Delay > 0 {
		r.DeliveryTime = e.DeliveryTime()
	}
	if group := e.Property(message.GroupProperty); group != nil {
		r.Group = fmt.Sprint(group)
	}
	if e.Schedule != nil {
		r.Group = e.Schedule.Key()
	}
	return r
}

// Row decodes the message's envelope.
func (m *Message) Row() (Row, error) {
	e, err := message.Decode(m.Envelope)
	if err != nil {
		return Row{}, fmt.Errorf("message %d of queue %d: %w", m.Seq, m.Queue, err)
	}
	r := RowOf(e)
	r.Seq, r.Arrived, r.Expires = m.Seq, m.Arrived, m.Expires
	return r, nil
}
