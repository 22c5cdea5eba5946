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
	// maxGathered bounds the bytes of the frames whose packets are passed on together.
	maxGathered = 1 << 20
)

// reader takes a session's frames, and passes on their packets.
type reader struct {
	*Session
	batches, reports, farewell inLane
	// receiver is nil until both lanes have brought a frame.
	receiver Receiver
	began    time.Time
}

type inLane struct {
	*seal
	link      *wire.Link
	maxPacket int
	heard     time.Time
	packets   [][]byte
}

func newReader(s *Session, key []byte) *reader {
	side := s.streams.theirs
	return &reader{
		Session: s, began: time.Now(),
		batches:  inLane{seal: newSeal(key, side, outbox), link: &s.receiving, maxPacket: maxBatch},
		reports:  inLane{seal: newSeal(key, side, verdicts), link: &s.sending, maxPacket: maxReport},
		farewell: inLane{seal: newSeal(key, side, farewell)},
	}
}

func (r *reader) read(connected func() bool) error {
	gathered := 0
	for r.ctx.Err() == nil {
		msg, err := r.streams.arrivals.NextMsg(watchEvery)
		if err == nil {
			gathered += len(msg.Data)
			err = r.take(msg)
		}
		if err != nil && !errors.Is(err, nats.ErrTimeout) && !errors.Is(err, errRepeat) {
			return err
		}
		if waiting, _, _ := r.streams.arrivals.Pending(); waiting > 0 && gathered < maxGathered {
			continue
		}
		if !connected() {
			return errors.New("the connection was closed")
		}
		if err := r.checkLease(); err != nil {
			return err
		}
		if err := r.passOn(gathered); err != nil {
			return err
		}
		if r.receiver != nil {
			gathered = 0
		}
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
	r.clock.observe(stamp.Clock, stamp.Lag)
	r.mu.Lock()
	defer r.mu.Unlock()
	if lane.packets, err = lane.link.Accept(frame, lane.packets); err == nil && lane.link.Partial() > lane.maxPacket {
		return fmt.Errorf("the peer sends a packet of more than %d MiB", lane.maxPacket>>20)
	}
	if lane.link.Ready() {
		r.nudge()
	}
	return err
}

func (r *reader) checkLease() error {
	switch {
	case r.receiver == nil && time.Since(r.began) > setUpTime:
		return fmt.Errorf("the peer answered, and then sent nothing for %v", setUpTime)
	case r.receiver != nil && max(time.Since(r.batches.heard), time.Since(r.reports.heard)) > lease:
		return fmt.Errorf("the peer was silent for %v", lease)
	}
	return nil
}

func (r *reader) passOn(gathered int) (err error) {
	if r.receiver == nil && (r.batches.heard.IsZero() || r.reports.heard.IsZero()) {
		if gathered > maxBatch {
			return errors.New("the peer sends messages before the link is up")
		}
		return nil
	}
	if r.receiver == nil {
		if r.receiver, err = r.hub.adopt(r.Session); err != nil {
			return err
		}
	}
	if len(r.reports.packets) > 0 {
		err = r.receiver.Reports(r.reports.packets)
	}
	if len(r.batches.packets) > 0 && err == nil {
		err = r.receiver.Batches(r.batches.packets, r.clock.skew())
	}
	r.reports.packets, r.batches.packets = nil, nil
	return err
}
