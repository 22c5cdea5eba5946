package link

import (
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/postbag/postbag/internal/wire"
)

const (
	// maxBatch holds the largest message, behind a batch that is all but full.
	maxBatch  = 32 << 20
	maxReport = 2 << 20
	// watchEvery is shorter than the engine takes to reconnect, so no cut goes unnoticed.
	watchEvery = 100 * time.Millisecond
	// maxBatched bounds the bytes of the frames whose packets are passed on together.
	maxBatched = 1 << 20
)

// reader takes a session's frames, and passes on their packets.
type reader struct {
	*Session
	batches, reports, farewell inLane
	// proved says that a signed frame has come. There is no receiver before.
	proved   bool
	receiver Receiver
}

type inLane struct {
	*seal
	link      *wire.Stream
	maxPacket int
	heard     time.Time
	packets   [][]byte
}

func newReader(s *Session, key []byte) *reader {
	side := s.streams.theirs
	now := time.Now()
	return &reader{
		Session:  s,
		batches:  inLane{seal: newSeal(key, side, outbox, s.encrypted), link: &s.receiving, maxPacket: maxBatch, heard: now},
		reports:  inLane{seal: newSeal(key, side, verdicts, s.encrypted), link: &s.sending, maxPacket: maxReport, heard: now},
		farewell: inLane{seal: newSeal(key, side, farewell, s.encrypted)},
	}
}

func (r *reader) read(connected func() bool) error {
	batched := 0
	for r.ctx.Err() == nil {
		msg, err := r.streams.arrivals.NextMsg(watchEvery)
		if err == nil {
			batched += len(msg.Data)
			err = r.take(msg)
		}
		if err != nil && !errors.Is(err, nats.ErrTimeout) && !errors.Is(err, errRepeat) {
			return err
		}
		if waiting, _, _ := r.streams.arrivals.Pending(); waiting > 0 && batched < maxBatched {
			continue
		}
		if !connected() {
			return errors.New("the connection was closed")
		}
		if err := r.checkLease(); err != nil {
			return err
		}
		if err := r.deliverPackets(); err != nil {
			return err
		}
		batched = 0
	}
	return nil
}

func (r *reader) take(msg *nats.Msg) error {
	lane := &r.farewell
	if strings.HasSuffix(msg.Subject, outbox) {
		lane = &r.batches
	} else if strings.HasSuffix(msg.Subject, verdicts) {
		lane = &r.reports
	}
	stamp, frame, err := lane.open(msg.Data)
	switch {
	case err != nil:
		return err
	case frame.Reset != nil && frame.Reset.Text == errReplaced.Error():
		return errReplaced
	case frame.Reset != nil:
		return fmt.Errorf("the peer ended the link: %.256q", frame.Reset.Text)
	case lane.link == nil:
		return errForged
	}
	lane.heard = time.Now()
	r.proved = true
	r.clock.observe(stamp.Clock, stamp.Lag)
	r.mu.Lock()
	defer r.mu.Unlock()
	lane.packets, err = lane.link.Accept(frame, lane.packets)
	if err == nil && lane.link.Partial() > lane.maxPacket {
		return fmt.Errorf("the peer sends a packet of more than %d MiB", lane.maxPacket>>20)
	}
	if lane.link.Ready() {
		r.wakeWriter()
	}
	return err
}

// checkLease takes any frame as a sign of life, because on a slow network one
// lane's heartbeat waits behind the other's messages.
func (r *reader) checkLease() error {
	batches := time.Since(r.batches.heard)
	reports := time.Since(r.reports.heard)
	switch {
	case !r.proved && batches > setUpTime:
		return fmt.Errorf("the peer answered, and then sent nothing for %v", setUpTime)
	case r.proved && min(batches, reports) > lease:
		return fmt.Errorf("the peer was silent for %v", lease)
	case max(batches, reports) > streamAge:
		return fmt.Errorf("one of the link's streams was silent for %v", streamAge)
	}
	return nil
}

func (r *reader) deliverPackets() (err error) {
	if r.proved && r.receiver == nil {
		r.receiver, err = r.hub.activate(r.Session)
		if err != nil {
			return err
		}
	}
	if len(r.reports.packets) > 0 {
		err = r.receiver.Reports(r.reports.packets)
	}
	if len(r.batches.packets) > 0 && err == nil {
		err = r.receiver.Batches(r.batches.packets, r.clock.skew())
	}
	r.reports.packets = nil
	r.batches.packets = nil
	return err
}
