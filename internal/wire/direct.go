package wire

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"fmt"
	"io"
	"sync"

	"github.com/postbag/postbag/internal/fault"
)

// A client's socket starts with the INFO line of NATS. If that has Greeting's field, the client may
// answer with a login line instead of NATS's CONNECT. Both ends then write frames, each after its length.
const (
	GreetingPrefix = "INFO "
	LoginPrefix    = "POSTBAG "
	// MaxLine is the longest greeting or login.
	MaxLine = 4096
	// MaxSocketBacklog is more than the window and the heartbeats of an end that keeps to the protocol.
	MaxSocketBacklog = 2 * MaxWindow
	// maxFrame leaves room for the header, or for the text of a reset.
	maxFrame = maxFrameData + 64<<10
)

// Greeting is the fields of the INFO line that Postbag sets.
type Greeting struct {
	ServerID     string `json:"server_id"`
	Version      string `json:"version"`
	Proto        int    `json:"proto"`
	Headers      bool   `json:"headers"`
	MaxPayload   int64  `json:"max_payload"`
	AuthRequired bool   `json:"auth_required"`
	TLSRequired  bool   `json:"tls_required"`
	// Direct says that the broker is behind this very socket.
	Direct bool `json:"postbag_direct,omitempty"`
	// Group is the same on the nodes of a replicated group, whose standbys pass frames on to the master.
	Group string `json:"postbag_group,omitempty"`
}

// Login starts a direct transport. A refusal is a frame with a Reset.
type Login struct {
	User     string `json:"user"`
	Password string `json:"pass"`
}

// Line returns the greeting as it is sent.
func (g Greeting) Line() []byte { return fmt.Appendf(nil, "%s%s\r\n", GreetingPrefix, Result(g)) }

// Line returns the login as it is sent.
func (l Login) Line() []byte { return fmt.Appendf(nil, "%s%s\r\n", LoginPrefix, Result(l)) }

// AppendWithLength appends a frame as a socket carries it.
func AppendWithLength(buf []byte, appendFrame func([]byte) []byte) []byte {
	start := len(buf)
	buf = appendFrame(append(buf, 0, 0, 0, 0))
	binary.BigEndian.PutUint32(buf[start:], uint32(len(buf)-start-lengthSize))
	return buf
}

// largeFrames is for those that do not fit in a reader's own buffer.
var largeFrames = sync.Pool{New: func() any { return new([lengthSize + maxFrame]byte) }}

// ReadFrame reads what AppendWithLength has written. The frame's Data, and the
// packets in it, are valid only until use returns: see Keep.
func ReadFrame(r *bufio.Reader, use func(Frame) error) error {
	length, err := r.Peek(lengthSize)
	if err != nil {
		return err
	}
	end := packetEnd(length)
	if end > lengthSize+maxFrame {
		return fault.New(fault.LimitExceeded, "a frame of %d bytes is past the limit of %d", end-lengthSize, maxFrame)
	}
	var data []byte
	if size := int(end); size <= r.Size() {
		data, err = r.Peek(size)
		_, _ = r.Discard(len(data)) // they are in the buffer
	} else {
		buf := largeFrames.Get().(*[lengthSize + maxFrame]byte)
		defer largeFrames.Put(buf)
		data = buf[:size]
		_, err = io.ReadFull(r, data)
	}
	if err != nil {
		return err
	}
	frame, err := DecodeFrame(data[lengthSize:])
	if err != nil {
		return err
	}
	return use(frame)
}

// Keep returns a part of a packet that stays valid. It copies a small one, which would otherwise be overwritten
// or keep a whole frame in memory. A part that is larger than a frame lies in the Gatherer's buffer for its packet.
func Keep(part []byte) []byte {
	if len(part) > maxFrame {
		return part
	}
	return bytes.Clone(part)
}
