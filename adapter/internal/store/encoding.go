package store

import (
	"reflect"

	"github.com/postbag/postbag/internal/codec"
)

// opTypes lists every change. Its position is its number in the journal, so
// the list only grows at the end.
var opTypes = []Op{
	(*Define)(nil), (*Drop)(nil), (*Put)(nil), (*Settle)(nil), (*MarkInFlight)(nil), (*Requeue)(nil), (*SetHistory)(nil),
	(*TouchClient)(nil), (*RequestApplied)(nil), (*ForgetClient)(nil), (*SetValue)(nil), (*Beat)(nil), (*Reserve)(nil),
}

var opNumbers = func() map[reflect.Type]uint64 {
	numbers := map[reflect.Type]uint64{}
	for number, op := range opTypes {
		numbers[reflect.TypeOf(op)] = uint64(number)
	}
	return numbers
}()

// SameBytes reports whether two envelopes share their memory, as a topic's copies do.
func SameBytes(a, b []byte) bool { return len(a) > 0 && len(a) == len(b) && &a[0] == &b[0] }

// EncodeOps appends ops to buf, in the format of journals and backups. An envelope that a
// topic's subscriptions share is written only once: an empty one stands for the one before.
func EncodeOps(buf []byte, ops []Op) []byte {
	c := codec.Writer(buf)
	var previous []byte
	for _, op := range ops {
		if put, ok := op.(*Put); ok && SameBytes(put.Envelope, previous) {
			op = &Put{Message{Key: put.Key, Arrived: put.Arrived, Expires: put.Expires}}
		} else if ok {
			previous = put.Envelope
		}
		number := opNumbers[reflect.TypeOf(op)]
		codec.Uint(c, &number)
		op.code(c)
	}
	return c.Data()
}

// DecodeOps reverses EncodeOps. The ops refer to data.
func DecodeOps(data []byte) ([]Op, error) {
	var ops []Op
	var previous []byte
	c := codec.Reader(data)
	for c.More() {
		var number uint64
		codec.Uint(c, &number)
		if number >= uint64(len(opTypes)) {
			c.Fail("change %d is not known to this version", number)
			break
		}
		op := reflect.New(reflect.TypeOf(opTypes[number]).Elem()).Interface().(Op)
		op.code(c)
		if put, ok := op.(*Put); ok && len(put.Envelope) == 0 {
			put.Envelope = previous
		} else if ok {
			previous = put.Envelope
		}
		ops = append(ops, op)
	}
	return ops, c.Err()
}

// CodeMessage reads or writes a message as a Put does.
func CodeMessage(c *codec.Coder, m *Message) { m.code(c) }

func (*Beat) code(*codec.Coder) {}

func (k *Key) code(c *codec.Coder) {
	codec.Uint(c, &k.Queue)
	codec.Uint(c, &k.Seq)
}

func (m *Message) code(c *codec.Coder) {
	m.Key.code(c)
	codec.Int(c, &m.Arrived)
	codec.Int(c, &m.Expires)
	c.Bytes(&m.Envelope)
}

func (o *Define) code(c *codec.Coder) {
	codec.Uint(c, &o.Queue)
	c.Bytes(&o.Definition)
}

func (o *Drop) code(c *codec.Coder) { codec.Uint(c, &o.Queue) }

func (o *SetHistory) code(c *codec.Coder) {
	o.Key.code(c)
	c.Bytes(&o.History)
}

func (o *TouchClient) code(c *codec.Coder) {
	codec.String(c, &o.Connection)
	codec.Int(c, &o.At)
}

func (o *RequestApplied) code(c *codec.Coder) {
	codec.String(c, &o.Connection)
	codec.Uint(c, &o.Request)
	codec.Uint(c, &o.Floor)
}

func (o *ForgetClient) code(c *codec.Coder) { codec.String(c, &o.Connection) }

func (o *SetValue) code(c *codec.Coder) {
	codec.String(c, &o.Name)
	c.Bytes(&o.Value)
}
