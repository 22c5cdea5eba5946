package openwire

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"math"
	"strings"
	"time"
)

const (
	// Version is the latest, which ActiveMQ has had since 5.15. Clients' frames are the same in 10 and 11.
	Version = 12
	// OldestVersion came with ActiveMQ 5.6.
	OldestVersion = 9
	// MaxFrame holds the largest message, whose text can double in Java's encoding.
	MaxFrame = 64 << 20
)

// ReadSize reads the length of the next frame, and refuses one past a limit.
func ReadSize(r io.Reader, limit int) (int, error) {
	var size uint32
	if err := binary.Read(r, binary.BigEndian, &size); err != nil {
		return 0, err
	}
	if size == 0 || int64(size) > int64(limit) {
		return 0, fmt.Errorf("a frame claims %d bytes, and the limit is %d: the other end may not speak OpenWire, or only one end TLS", size, limit)
	}
	return int(size), nil
}

// Format codes the frames of one version. The package's functions of the same names use the latest.
type Format struct{ Version int32 }

var latest = Format{Version}

// ReadFrame is [Format.ReadFrame].
func ReadFrame(r io.Reader, size int) (Structure, error) { return latest.ReadFrame(r, size) }

// Append is [Format.Append].
func Append(buf []byte, s Structure, limit int) ([]byte, error) { return latest.Append(buf, s, limit) }

// ReadFrame reads what follows a length. Memory grows with what arrives, not with what is claimed.
func (f Format) ReadFrame(r io.Reader, size int) (Structure, error) {
	const usual = 64 << 10
	var frame []byte
	for have := 0; have < size; have = len(frame) {
		more := min(size-have, max(usual, 3*have))
		frame = append(frame, make([]byte, more)...)
		if _, err := io.ReadFull(r, frame[have:]); err != nil {
			return nil, err
		}
	}
	return f.Decode(frame)
}

// Decode reads a frame without its length. The result may alias it.
func (f Format) Decode(frame []byte) (s Structure, err error) {
	c := &coder{buf: frame, reading: true, version9: f.Version == 9}
	c.typed(&s)
	if len(c.buf) > 0 {
		c.fail("%d bytes follow its last field", len(c.buf))
	}
	if c.err != nil {
		return nil, fmt.Errorf("a frame is malformed: %w", c.err)
	}
	return s, nil
}

// Append adds a frame with its length, unless that would be past a limit.
func (f Format) Append(buf []byte, s Structure, limit int) ([]byte, error) {
	c := &coder{buf: buf, version9: f.Version == 9}
	c.frame(s, limit)
	if c.err != nil {
		return buf, c.err
	}
	return c.buf, nil
}

// AppendShared is Append, but refers to a message's large Content instead of
// copying it. The result, buf included, is parts followed by tail.
func (f Format) AppendShared(buf []byte, s Structure, limit int) (parts [][]byte, tail []byte, err error) {
	c := &coder{buf: buf, sharing: true, version9: f.Version == 9}
	c.frame(s, limit)
	if c.err != nil {
		return nil, buf, c.err
	}
	return c.parts, c.buf, nil
}

func (c *coder) frame(s Structure, limit int) {
	const lengthSize = 4
	start := len(c.buf)
	c.pad(lengthSize)
	c.typed(&s)
	size := len(c.buf) - start - lengthSize
	for _, part := range c.parts {
		size += len(part)
	}
	if size > limit {
		c.fail("a frame of %d bytes is past the other end's maxFrameSize of %d", size, limit)
	}
	first := c.buf
	if len(c.parts) > 0 {
		first = c.parts[0]
	}
	binary.BigEndian.PutUint32(first[start:], uint32(size))
}

const magic = "ActiveMQ"

// WireFormatInfo is each end's first frame. An option applies only if both have it.
type WireFormatInfo struct {
	Version int32
	// Silence is how long an end may say nothing, or 0 for ever.
	Silence  time.Duration
	MaxFrame int64
	// Provider is the other end's library and its version, if it has named them. It is only read.
	Provider string
}

func (*WireFormatInfo) kind() Type { return typeWireFormatInfo }

func (w *WireFormatInfo) code(c *coder) {
	properties, err := encodeMap(map[string]any{
		"TightEncodingEnabled": false, "CacheEnabled": false, "SizePrefixDisabled": false, "StackTraceEnabled": false,
		"TcpNoDelayEnabled": true, "ProviderName": "Postbag", "MaxFrameSize": w.MaxFrame,
		"MaxInactivityDuration": w.Silence.Milliseconds(), "MaxInactivityDurationInitalDelay": w.Silence.Milliseconds() / 3,
	})
	if !c.reading {
		c.buf = append(c.buf, magic...)
	} else if string(c.take(len(magic))) != magic {
		c.fail("it does not start with %s", magic)
	}
	number(c, &w.Version)
	c.bytes(&properties)
	if c.reading {
		var options map[string]any
		options, err = decodeMap(properties)
		silence, _ := options["MaxInactivityDuration"].(int64)
		w.Silence = time.Duration(min(max(silence, 0), math.MaxInt32)) * time.Millisecond
		w.MaxFrame, _ = options["MaxFrameSize"].(int64)
		name, _ := options["ProviderName"].(string)
		version, _ := options["ProviderVersion"].(string)
		w.Provider = strings.TrimSpace(name + " " + version)
	}
	if err != nil {
		c.fail("%w", err)
	}
}

// Agree returns what holds between this end and the one that sent a first frame.
func (w WireFormatInfo) Agree(first Structure) (WireFormatInfo, error) {
	other, ok := first.(*WireFormatInfo)
	switch {
	case !ok:
		return w, errors.New("the other end does not start as OpenWire does")
	case other.Version < OldestVersion:
		return w, fmt.Errorf("the other end speaks OpenWire %d, and Postbag needs %d or later", other.Version, OldestVersion)
	case other.MaxFrame > 0:
		w.MaxFrame = min(w.MaxFrame, other.MaxFrame)
	}
	w.Version = min(w.Version, other.Version)
	w.Silence = min(w.Silence, other.Silence)
	w.Provider = other.Provider
	return w, nil
}
