package codec_test

import (
	"bytes"
	"encoding/binary"
	"math"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/postbag/postbag/internal/codec"
	"github.com/postbag/postbag/internal/codec/codectest"
)

type record struct {
	Unsigned uint64
	Signed   int64
	Flag     bool
	Text     string
	Data     []byte
	List     []int16
	Next     *record
}

func codeElement(v *int16, c *codec.Coder) { codec.Int(c, v) }

func (r *record) code(c *codec.Coder) {
	codec.Uint(c, &r.Unsigned)
	codec.Int(c, &r.Signed)
	c.Bool(&r.Flag)
	codec.String(c, &r.Text)
	c.Bytes(&r.Data)
	codec.Slice(c, &r.List, 3, codeElement)
	codec.Optional(c, &r.Next, (*record).code)
}

func (r *record) encode() []byte {
	c := codec.Writer(nil)
	r.code(c)
	return c.Data()
}

func sample() *record {
	next := &record{Data: []byte{0}}
	return &record{math.MaxUint64, math.MinInt64, true, "é\xff", []byte{1, 2}, []int16{-1, 0, math.MaxInt16}, next}
}

func TestReaderGetsWhatWasWritten(t *testing.T) {
	got, c := new(record), codec.Reader(sample().encode())
	got.code(c)
	if c.Err() != nil || c.More() {
		t.Fatalf("error %v, with %d bytes left", c.Err(), len(c.Data()))
	}
	if diff := cmp.Diff(sample(), got); diff != "" {
		t.Error(diff)
	}
}

// Stores on disk depend on these bytes.
func TestEncodingIsStable(t *testing.T) {
	r := record{Unsigned: 300, Signed: -2, Flag: true, Text: "a", Data: []byte{7}, List: []int16{1}}
	if got, want := r.encode(), []byte{0xac, 2, 3, 1, 1, 'a', 1, 7, 1, 2, 0}; !bytes.Equal(got, want) {
		t.Errorf("got % x, want % x", got, want)
	}
}

func TestEveryTruncationIsAnError(t *testing.T) {
	data := sample().encode()
	for size := range data {
		c := codec.Reader(data[:size])
		new(record).code(c)
		if c.Err() == nil {
			t.Errorf("the first %d of %d bytes were accepted", size, len(data))
		}
	}
}

func TestValuesOutOfRangeAreErrors(t *testing.T) {
	for name, test := range map[string]struct {
		data []byte
		read func(*codec.Coder)
	}{
		"uint8":   {binary.AppendUvarint(nil, 256), func(c *codec.Coder) { codec.Uint(c, new(uint8)) }},
		"int8":    {binary.AppendVarint(nil, -129), func(c *codec.Coder) { codec.Int(c, new(int8)) }},
		"70 bits": {append(bytes.Repeat([]byte{0xff}, 9), 0x7f), func(c *codec.Coder) { codec.Uint(c, new(uint64)) }},
		"list":    {[]byte{2, 0, 0}, func(c *codec.Coder) { codec.Slice(c, new([]int16), 1, codeElement) }},
	} {
		c := codec.Reader(test.data)
		test.read(c)
		if c.Err() == nil {
			t.Errorf("%s: no error", name)
		}
	}
}

func TestReadsAfterAnErrorLeaveTheirTargetsAlone(t *testing.T) {
	got, c := sample(), codec.Reader(new(record).encode())
	c.Fail("first")
	got.code(c)
	c.Fail("second")
	if diff := cmp.Diff(sample(), got); diff != "" {
		t.Error(diff)
	}
	if c.Err().Error() != "first" || c.More() {
		t.Errorf("Err is %q and More is %t, want the first error and false", c.Err(), c.More())
	}
}

func TestAppendingToReadBytesSparesTheInput(t *testing.T) {
	data := []byte{1, 'a', 'z'}
	var field []byte
	codec.Reader(data).Bytes(&field)
	field = append(field, 'b')
	if string(field) != "ab" || data[2] != 'z' {
		t.Errorf("the field is %q and the input %q", field, data)
	}
}

func TestSliceDoesNotTrustItsCount(t *testing.T) {
	data := binary.AppendUvarint(nil, 1<<24)
	c := codec.Reader(data)
	codectest.Frugal(t, data, func() { codec.Slice(c, new([]int16), math.MaxInt, codeElement) })
	if c.Err() == nil {
		t.Error("a count without elements was accepted")
	}
}
