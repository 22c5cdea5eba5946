package openwire

import (
	"bytes"
	"compress/zlib"
	"encoding/binary"
	"fmt"
	"io"
	"sync"

	"github.com/postbag/postbag/internal/fault"
	"github.com/postbag/postbag/internal/message"
)

// content returns the Content uncompressed.
func (m *Message) content() ([]byte, error) {
	packed := m.Content
	if !m.Compressed || len(packed) == 0 {
		return packed, nil
	}
	limit := int64(MaxFrame + 1)
	if m.Kind == BytesMessage { // it alone starts with its length, and the client packs its whole buffer
		c := &coder{buf: packed, reading: true}
		limit = min(limit, int64(read[uint32](c)))
		packed = c.buf
	}
	inflating, err := zlib.NewReader(bytes.NewReader(packed))
	if err != nil {
		return nil, fmt.Errorf("the compressed body: %w", err)
	}
	content, err := io.ReadAll(io.LimitReader(inflating, limit))
	if err != nil {
		return nil, fmt.Errorf("the compressed body: %w", err)
	}
	if len(content) > MaxFrame {
		return nil, fault.New(fault.LimitExceeded, "the compressed body holds more than %d MiB, and the limit is %d", MaxFrame>>20, message.MaxBody>>20)
	}
	return content, nil
}

// compressors are kept because each takes a megabyte to make.
var compressors = sync.Pool{New: func() any {
	w, _ := zlib.NewWriterLevel(nil, zlib.BestSpeed) // the level is valid
	return w
}}

// compress is the reverse of content.
func (m *Message) compress() {
	var packed bytes.Buffer
	if m.Kind == BytesMessage {
		packed.Write(binary.BigEndian.AppendUint32(nil, uint32(len(m.Content))))
	}
	w := compressors.Get().(*zlib.Writer)
	defer compressors.Put(w)
	w.Reset(&packed)
	_, _ = w.Write(m.Content) // a buffer does not fail
	_ = w.Close()
	m.Content = packed.Bytes()
	m.Compressed = true
}
