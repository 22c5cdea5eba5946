package bench

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/postbag/postbag/jms"
)

// transaction commits large messages all at once.
func (t *trial) transaction(ctx context.Context) error {
	if err := t.commitAll(ctx, t.a); err != nil {
		return err
	}
	t.bench.note("commit_mib", float64(t.count*int64(t.Size)>>20))
	return t.awaitDepth(ctx, t.a, t.count)
}

func (t *trial) commitAll(ctx context.Context, to jms.Destination) error {
	s, err := t.session(ctx, jms.Transacted)
	for seq := int64(0); seq < t.count && err == nil; seq++ {
		err = sendTo(ctx, s.CreateProducer(), to, t.message(t.filler, seq))
	}
	if err := cmp.Or(err, t.endSetUp(ctx)); err != nil {
		return err
	}
	return t.time(ctx, "commit", func() error { return s.Commit(ctx) })
}

// capped sends until a broker with limited memory refuses. That broker must then drain, and take sends again.
func (t *trial) capped(ctx context.Context) error {
	if err := t.endSetUp(ctx); err != nil {
		return err
	}
	var accepted int64
	err := t.fill(ctx, 0, t.count, func(p *jms.Producer, m *jms.Message, seq int64) error {
		accepted = seq - seq%t.perCommit()
		return sendTo(ctx, p, t.a, m)
	})
	switch {
	case err == nil:
		return fmt.Errorf("the broker took all %d messages without ErrFull, in %d MiB", t.count, t.bench.peak.Load())
	case !errors.Is(err, jms.ErrFull) || !strings.Contains(err.Error(), "memory"):
		return fmt.Errorf("after %d messages, want ErrFull for lack of memory: %w", accepted, err)
	}
	t.result.Messages = accepted
	t.bench.note("accepted", float64(accepted))
	t.bench.note("full_rss_mib", float64(t.bench.residentMiB()))
	if accepted == 0 {
		return fmt.Errorf("the broker took no message: %w", err)
	}
	t.bench.enter("draining")
	if err := t.time(ctx, "drain", func() error { return t.drain(ctx, accepted, 0) }); err != nil {
		return err
	}
	return poll(ctx, bystanderPause, trialTimeout, "sends accepted after the drain", 1, func() (int64, error) {
		err := t.prefill(ctx, 0, 1)
		if errors.Is(err, jms.ErrFull) {
			return 0, nil
		}
		return 1, err
	})
}
