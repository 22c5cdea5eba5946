package jetstream

import (
	"bytes"
	"cmp"
	"slices"

	"github.com/postbag/postbag/adapter/internal/store"
	"github.com/postbag/postbag/internal/codec"
	"github.com/postbag/postbag/internal/message"
)

// row is a message's index row, with the place of its body.
type row struct {
	store.Row
	place
}

// place is one of a pack's bodies.
type place struct {
	pack *pack
	slot uint32
}

// weight is about what the body takes in its pack.
func (r *row) weight() int64 {
	const usualHeaders = 80
	return int64(r.Size) + usualHeaders
}

// encodedRows is rows in order of number, at about five bytes each. It never changes, so it can be read without a lock.
type encodedRows struct {
	data  []byte
	packs []*pack
	count int
	last  uint64
}

// A row starts with flags, which say where it is not what the row before suggests.
const (
	skipsNumbers uint8 = 1 << iota
	changesPlace
	arrivedLater
	changesPriority
	hasExpiry
	hasDeliveryTime
	hasGroup
)

// rowCoder writes or reads rows, each as its difference from the one before.
type rowCoder struct {
	*codec.Coder
	row       store.Row
	packIndex uint32
	slot      uint32
}

func encodeRows(rows []row) (e encodedRows) {
	c := rowCoder{Coder: codec.Writer(make([]byte, 0, 8*len(rows)))}
	for i := range rows {
		r := &rows[i]
		packIndex := int(c.packIndex)
		if packIndex >= len(e.packs) || e.packs[packIndex] != r.pack {
			packIndex = slices.Index(e.packs, r.pack)
		}
		if packIndex < 0 {
			packIndex = len(e.packs)
			e.packs = append(e.packs, r.pack)
		}
		c.write(r, uint32(packIndex))
	}
	e.data = bytes.Clone(c.Data())
	e.count = len(rows)
	e.last = c.row.Seq
	return e
}

func (c *rowCoder) write(r *row, packIndex uint32) {
	flagIf := func(flag uint8, set bool) uint8 {
		if set {
			return flag
		}
		return 0
	}
	flags := flagIf(skipsNumbers, r.Seq != c.row.Seq+1) |
		flagIf(changesPlace, packIndex != c.packIndex || r.slot != c.slot+1) |
		flagIf(arrivedLater, r.Arrived != c.row.Arrived) |
		flagIf(changesPriority, r.Priority != c.row.Priority) |
		flagIf(hasExpiry, r.Expires != 0) |
		flagIf(hasDeliveryTime, r.DeliveryTime != 0) |
		flagIf(hasGroup, r.Group != "")
	numbers, later := r.Seq-c.row.Seq, r.Arrived-c.row.Arrived
	c.row, c.packIndex, c.slot = r.Row, packIndex, r.slot
	c.code(&flags, &numbers, &later)
}

func (c *rowCoder) read() {
	var flags uint8
	numbers, later := uint64(1), int64(0)
	c.slot++
	c.row.Expires, c.row.DeliveryTime, c.row.Group = 0, 0, ""
	c.code(&flags, &numbers, &later)
	c.row.Seq += numbers
	c.row.Arrived += later
}

func (c *rowCoder) code(flags *uint8, numbers *uint64, later *int64) {
	codec.Uint(c.Coder, flags)
	codec.Uint(c.Coder, &c.row.Size)
	if *flags&skipsNumbers != 0 {
		codec.Uint(c.Coder, numbers)
	}
	if *flags&changesPlace != 0 {
		codec.Uint(c.Coder, &c.packIndex)
		codec.Uint(c.Coder, &c.slot)
	}
	if *flags&arrivedLater != 0 {
		codec.Int(c.Coder, later)
	}
	if *flags&changesPriority != 0 {
		codec.Uint(c.Coder, &c.row.Priority)
	}
	if *flags&hasExpiry != 0 {
		codec.Int(c.Coder, &c.row.Expires)
	}
	if *flags&hasDeliveryTime != 0 {
		codec.Int(c.Coder, &c.row.DeliveryTime)
	}
	if *flags&hasGroup != 0 {
		codec.String(c.Coder, &c.row.Group)
	}
}

// appendTo decodes the rows. It stops at one that is malformed, whose messages recovery then finds missing.
func (e *encodedRows) appendTo(rows []row) []row {
	for c := (rowCoder{Coder: codec.Reader(e.data)}); c.More(); {
		c.read()
		if c.Err() != nil || int(c.packIndex) >= len(e.packs) || c.row.Priority > message.MaxPriority {
			break
		}
		rows = append(rows, row{c.row, place{e.packs[c.packIndex], c.slot}})
	}
	return rows
}

func compareSeq(r row, seq uint64) int { return cmp.Compare(r.Seq, seq) }
