package link

import (
	"crypto/hmac"
	"crypto/sha256"
	"errors"
	"hash"

	"github.com/postbag/postbag/internal/codec"
	"github.com/postbag/postbag/internal/wire"
)

// seal signs, or checks, the frames of one lane in one direction.
type seal struct {
	mac hash.Hash
	// count is the number of the last frame.
	count uint64
}

func newSeal(key []byte, side, lane string) *seal {
	return &seal{mac: hmac.New(sha256.New, derive(string(key), []byte(side), []byte(lane)))}
}

// stamp comes before each frame. Clock is the time of sending, and Lag the
// sender's, as clock defines it.
type stamp struct {
	Number     uint64
	Clock, Lag int64
}

func (s *stamp) code(c *codec.Coder) {
	codec.Uint(c, &s.Number)
	codec.Int(c, &s.Clock)
	codec.Int(c, &s.Lag)
}

// begin starts the next frame in buf.
func (s *seal) begin(buf []byte, clock, lag int64) []byte {
	s.count++
	c := codec.Writer(buf[:0])
	(&stamp{s.count, clock, lag}).code(c)
	return c.Data()
}

// sign completes it.
func (s *seal) sign(buf []byte) []byte {
	s.mac.Reset()
	s.mac.Write(buf)
	return s.mac.Sum(buf)
}

var (
	errForged = errors.New("a frame was damaged, or signed with another secret")
	errRepeat = errors.New("a frame came again")
)

// open reads the next frame.
func (s *seal) open(data []byte) (st stamp, frame wire.Frame, err error) {
	end := len(data) - sha256.Size
	if end < 0 {
		return st, frame, errForged
	}
	s.mac.Reset()
	if s.mac.Write(data[:end]); !hmac.Equal(s.mac.Sum(nil), data[end:]) {
		return st, frame, errForged
	}
	c := codec.Reader(data[:end])
	switch st.code(c); {
	case c.Err() != nil:
		return st, frame, c.Err()
	case st.Number <= s.count:
		return st, frame, errRepeat
	case st.Number > s.count+1:
		return st, frame, wire.ErrGap
	}
	s.count++
	frame, err = wire.DecodeFrame(c.Data())
	return st, frame, err
}
