package bench

import (
	"bytes"
	"cmp"
	"context"
	"encoding/binary"
	"slices"
	"sync/atomic"
	"time"

	"github.com/postbag/postbag/jms"
	"github.com/postbag/postbag/mdb"
)

// requests has goroutines share one requestor. A handler on another connection answers.
func (b *bench) requests(ctx context.Context) error {
	const callers, responders = 64, 16
	count := int64(cmp.Or(b.Messages, 200_000))
	b.result.Producers, b.result.Consumers = callers, responders
	r := b.newRound(b.Settings, &b.result)
	defer r.close()
	container := &mdb.Container{Factory: b.factory}
	container.HandleFunc(mdb.ActivationSpec{Destination: r.a, MaxSessions: responders}, func(ctx context.Context, d *mdb.Delivery) error {
		return d.Reply(ctx, d.Message)
	})
	serving, stop := context.WithCancel(ctx)
	defer stop()
	r.listeners.Go(func() error { return container.Run(serving) })
	s, err := r.session(ctx, jms.AutoAcknowledge)
	if err != nil {
		return err
	}
	requestor, err := s.CreateRequestor(ctx)
	if err != nil {
		return err
	}
	var next atomic.Int64
	caller := func() (err error) {
		scratch := bytes.Clone(r.filler)
		for seq := next.Add(1) - 1; seq < count && err == nil; seq = next.Add(1) - 1 {
			err = r.call(ctx, requestor, r.message(scratch, seq), seq)
		}
		return err
	}
	b.enter("calling")
	err = r.begin(ctx, slices.Repeat([]func() error{caller}, callers)...)
	r.finish(count, time.Now())
	return cmp.Or(err, check("replies", r.received.Load(), count))
}

func (r *round) call(ctx context.Context, requestor *jms.Requestor, request *jms.Message, seq int64) error {
	ctx, cancel := context.WithTimeout(ctx, stallAfter)
	defer cancel()
	reply, err := requestor.Request(ctx, r.a, request)
	if err != nil {
		return err
	}
	body, err := r.record(reply)
	if err != nil {
		return err
	}
	return check("the number in a reply", int64(binary.BigEndian.Uint64(body)), seq)
}
