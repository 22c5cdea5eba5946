package bench

import (
	"bytes"
	"cmp"
	"context"
	"encoding/binary"
	"errors"
	"slices"
	"time"

	"github.com/postbag/postbag/jms"
)

func (r *round) latency(ctx context.Context, observer *jms.Session) error {
	arrivals := make(chan time.Time, 16)
	err := r.listen(ctx, "", func(ctx context.Context, m *jms.Message) error {
		now := time.Now()
		defer func() { arrivals <- now }()
		return r.onMessage(ctx, m)
	})
	if err != nil {
		return err
	}
	s, err := r.session(ctx, jms.AutoAcknowledge)
	err = cmp.Or(err, r.begin(ctx))
	if err != nil {
		return err
	}
	var samples []time.Duration
	producer := s.CreateProducer()
	scratch := bytes.Clone(r.filler)
	for seq := int64(0); r.more(seq); seq++ {
		m := r.message(scratch, seq)
		before := time.Now()
		if _, err := producer.Send(ctx, r.a, m); err != nil {
			return err
		}
		select {
		case arrived := <-arrivals:
			samples = append(samples, arrived.Sub(before))
		case <-time.After(stallAfter):
			return errors.New("a message was lost")
		}
	}
	r.notePercentiles(samples)
	return r.finishDrained(ctx, observer, int64(len(samples)))
}

// paced times each message from when its send was due, so a stall counts against all that it has held up.
func (r *round) paced(ctx context.Context, observer *jms.Session) error {
	var samples []time.Duration
	err := r.listen(ctx, "", func(_ context.Context, m *jms.Message) error {
		now := time.Now()
		body, err := r.record(m)
		if err == nil {
			r.mu.Lock()
			defer r.mu.Unlock()
			samples = append(samples, now.Sub(r.due(int64(binary.BigEndian.Uint64(body)))))
		}
		return err
	})
	if err != nil {
		return err
	}
	sent, err := r.produce(ctx, r.a)
	if err == nil {
		err = r.finishDrained(ctx, observer, sent)
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.notePercentiles(samples)
	return err
}

func (r *round) due(seq int64) time.Time {
	return r.start.Add(time.Duration(float64(seq) / float64(r.Rate) * float64(time.Second)))
}

func (r *round) notePercentiles(samples []time.Duration) {
	if len(samples) == 0 {
		return
	}
	slices.Sort(samples)
	at := func(perMille int) int64 { return samples[len(samples)*perMille/1000].Microseconds() }
	r.result.P50 = at(500)
	r.result.P99 = at(990)
	r.result.P999 = at(999)
}
