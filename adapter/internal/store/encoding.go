package store

import (
	"math"
	"reflect"
	"unique"

	"github.com/postbag/postbag/internal/codec"
)

// opTypes lists every change. Its position is its number in the journal, so
// the list only grows at the end.
var opTypes = []Op{
	(*Define)(nil), (*Drop)(nil), (*format1Put)(nil), (*Settle)(nil), (*MarkInFlight)(nil), (*Requeue)(nil), (*format1History)(nil),
	(*TouchClient)(nil), (*RequestApplied)(nil), (*ForgetClient)(nil), (*SetValue)(nil), (*Beat)(nil), (*Reserve)(nil),
	(*Put)(nil), (*SetHistory)(nil),
}

var opNumbers = func() map[reflect.Type]uint64 {
	numbers := map[reflect.Type]uint64{}
	for number, op := range opTypes {
		numbers[reflect.TypeOf(op)] = uint64(number)
	}
	return numbers
}()

// format1Put and format1History are only read. DecodeOps turns them into today's ops.
type (
	format1Put struct {
		Message
		unapplied
	}
	format1History struct {
		Key
		history string
		unapplied
	}
	unapplied struct{}
)

func (unapplied) apply(*State) {}

// EncodeOps appends ops to buf, in the format of journals and backups.
func EncodeOps(buf []byte, ops []Op) []byte {
	c := codec.Writer(buf)
	for _, op := range ops {
		EncodeOp(c, op)
	}
	return c.Data()
}

// EncodeOp does that for one.
func EncodeOp(c *codec.Coder, op Op) {
	number := opNumbers[reflect.TypeOf(op)]
	codec.Uint(c, &number)
	op.code(c)
}

// DecodeOps reverses EncodeOps. The ops refer to data.
func DecodeOps(data []byte) ([]Op, error) {
	var ops []Op
	previous := data[:0]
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
		switch old := op.(type) {
		case *format1Put:
			if len(old.Envelope) == 0 { // it stands for the one before
				old.Envelope = previous[:len(previous):len(previous)]
			}
			previous = old.Envelope
			op = &Put{Message: old.Message}
		case *format1History:
			op = &SetHistory{old.Key, History{Encoded: old.history}}
		}
		ops = append(ops, op)
	}
	return ops, c.Err()
}

// CodeMessage reads or writes a message without its copies.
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
	h := &o.History
	codec.String(c, &h.Encoded)
	codec.String(c, &h.Detail)
	if c.Reading() {
		h.Detail = unique.Make(h.Detail).Value()
	}
}

func (o *format1History) code(c *codec.Coder) {
	o.Key.code(c)
	codec.String(c, &o.history)
}

func (o *Put) code(c *codec.Coder) {
	o.Message.code(c)
	codec.Slice(c, &o.Copies, math.MaxInt32, func(added *Copy, c *codec.Coder) {
		added.code(c)
		later := added.Expires - o.Expires // usually 0
		codec.Int(c, &later)
		if c.Reading() {
			added.Expires = o.Expires + later
		}
	})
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
