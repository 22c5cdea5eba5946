package link

import (
	"crypto/aes"
	"crypto/cipher"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"hash"

	"github.com/postbag/postbag/internal/codec"
	"github.com/postbag/postbag/internal/wire"
)

// seal protects, or checks, the frames of one lane in one direction.
type seal struct {
	// aead encrypts them. If the peer does not encrypt, it is nil, and mac signs them.
	aead cipher.AEAD
	mac  hash.Hash
	// count is the number of the last frame.
	count uint64
}

func newSeal(key []byte, side, lane string, encrypted bool) *seal {
	if !encrypted {
		return &seal{mac: hmac.New(sha256.New, derive(string(key), []byte(side), []byte(lane)))}
	}
	// Neither call can fail with a key of 32 bytes.
	block, _ := aes.NewCipher(derive(string(key), []byte(side), []byte(lane), []byte("encryption")))
	aead, _ := cipher.NewGCM(block)
	return &seal{aead: aead}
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

// nonceSize is that of GCM. A nonce is the frame's number, and each session has its own keys.
const nonceSize = 12

// sign completes it.
func (s *seal) sign(buf []byte) []byte {
	if s.aead != nil {
		var nonce [nonceSize]byte
		binary.BigEndian.PutUint64(nonce[:], s.count)
		return append(s.aead.Seal(buf[:0], nonce[:], buf, nil), nonce[:]...)
	}
	s.mac.Reset()
	s.mac.Write(buf)
	return s.mac.Sum(buf)
}

// verify returns what sign was given.
func (s *seal) verify(data []byte) (content []byte, ok bool) {
	if s.aead != nil {
		end := len(data) - nonceSize
		if end < 0 {
			return nil, false
		}
		content, err := s.aead.Open(nil, data[end:], data[:end], nil)
		return content, err == nil
	}
	end := len(data) - sha256.Size
	if end < 0 {
		return nil, false
	}
	s.mac.Reset()
	s.mac.Write(data[:end])
	return data[:end], hmac.Equal(s.mac.Sum(nil), data[end:])
}

var (
	errForged = errors.New("a frame was damaged, or signed with another secret")
	errRepeat = errors.New("a frame came again")
)

// open reads the next frame.
func (s *seal) open(data []byte) (st stamp, frame wire.Frame, err error) {
	content, ok := s.verify(data)
	if !ok {
		return st, frame, errForged
	}
	c := codec.Reader(content)
	st.code(c)
	switch {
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
