package link

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/postbag/postbag/internal/fault"
	"github.com/postbag/postbag/internal/wire"
)

const (
	// frameSize is small, so that a slow network still brings one within the lease.
	frameSize = 64 << 10
	heartbeat = 500 * time.Millisecond
	// lease is how long the peer may be silent, and setUpTime how long at first.
	lease     = 3 * time.Second
	setUpTime = 5 * time.Second
	// maxReportBacklog ends the session of a peer that does not read its verdicts.
	maxReportBacklog = 16 << 20
	// maxBatchBacklog does the same for what the caller cannot hold back, such as a network's adverts.
	maxBatchBacklog = 256 << 20
)

// Session is one unbroken connection of a link. Its methods do not block. What it is given after
// it has ended is dropped.
type Session struct {
	hub *Hub
	// peer is the other broker's name, and instance its hub's.
	peer, instance string
	dialled        bool
	envelope       uint8
	encrypted      bool
	streams        *streams
	clock          *clock
	// ctx ends, with the cause, when the session does.
	ctx  context.Context
	end  context.CancelCauseFunc
	wake chan struct{}

	mu sync.Mutex
	// sending writes batches and reads their reports; receiving does the reverse.
	sending, receiving wire.Stream
}

func newSession(ctx context.Context, h *Hub, peer string, dialled bool) *Session {
	s := &Session{hub: h, peer: peer, dialled: dialled, clock: newClock(), wake: make(chan struct{}, 1)}
	s.ctx, s.end = context.WithCancelCause(ctx)
	s.sending.FrameSize = frameSize
	s.receiving.FrameSize = frameSize
	return s
}

// SendBatch queues a packet for the peer's Receiver.Batches. The caller bounds the Backlog.
func (s *Session) SendBatch(packet []byte) {
	if s.send(&s.sending, packet) > maxBatchBacklog {
		s.end(errors.New("the peer does not read what it is sent"))
	}
}

// SendReport queues a packet for the peer's Receiver.Reports.
func (s *Session) SendReport(packet []byte) {
	if s.send(&s.receiving, packet) > maxReportBacklog {
		s.end(errors.New("the peer does not read its verdicts"))
	}
}

// EnvelopeVersion returns the latest version of a message's envelope that the peer reads.
func (s *Session) EnvelopeVersion() uint8 { return s.envelope }

// Backlog returns how many bytes of batches the peer has yet to read.
func (s *Session) Backlog() int {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.sending.Unread()
}

func (s *Session) send(link *wire.Stream, packet []byte) (backlog int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.ctx.Err() == nil {
		link.Write(wire.Raw(packet))
		s.wakeWriter()
	}
	return link.Backlog()
}

func (s *Session) wakeWriter() {
	select {
	case s.wake <- struct{}{}:
	default:
	}
}

// run serves until the session ends. It returns the cause only if the session
// never came up. connected says whether the leaf-node connection is still there.
func (s *Session) run(key []byte, connected func() bool) error {
	var writer sync.WaitGroup
	writer.Go(func() { s.end(s.write(key)) })
	r := newReader(s, key)
	s.end(r.read(connected))
	writer.Wait()
	cause := context.Cause(s.ctx)
	if r.receiver != nil {
		s.hub.deactivate(s, r.receiver, cause)
	}
	s.sendFarewell(key, cause)
	if r.receiver == nil {
		return cause
	}
	return nil
}

func (s *Session) write(key []byte) error {
	lanes := []struct {
		name string
		link *wire.Stream
		*seal
	}{
		{verdicts, &s.receiving, newSeal(key, s.streams.ours, verdicts, s.encrypted)},
		{outbox, &s.sending, newSeal(key, s.streams.ours, outbox, s.encrypted)},
	}
	beats := time.NewTicker(heartbeat)
	defer beats.Stop()
	var buf []byte
	for beat := true; ; {
		for _, lane := range lanes {
			s.mu.Lock()
			due := beat || lane.link.Ready()
			if due {
				buf = lane.link.AppendFrame(lane.begin(buf, time.Now().UnixNano(), s.clock.lag()))
			}
			if lane.link.Ready() {
				s.wakeWriter()
			}
			s.mu.Unlock()
			if !due {
				continue
			}
			buf = lane.sign(buf)
			if err := s.streams.publish(lane.name, buf); err != nil {
				return fmt.Errorf("send a frame: %w", err)
			}
		}
		select {
		case <-s.ctx.Done():
			return nil
		case <-s.wake:
			beat = false
		case <-beats.C:
			beat = true
		}
	}
}

// sendFarewell spares the peer the wait for its lease, if the frame gets through.
func (s *Session) sendFarewell(key []byte, cause error) {
	seal := newSeal(key, s.streams.ours, farewell, s.encrypted)
	frame := wire.Frame{Reset: &fault.Error{Text: cause.Error()}}
	if s.streams.publish(farewell, seal.sign(frame.Append(seal.begin(nil, 0, 0)))) == nil {
		_ = s.streams.conn.FlushTimeout(heartbeat)
	}
}
