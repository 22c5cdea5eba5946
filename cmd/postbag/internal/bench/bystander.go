package bench

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/postbag/postbag/jms"
)

// bystanderPause keeps the bystander's own work from counting much.
const bystanderPause = 20 * time.Millisecond

// bystander is an unrelated client that sends and receives on a queue of its own.
type bystander struct {
	isSetUp, stopping atomic.Bool
	ended             chan error

	// These may be read after stop. A wait is that of one send or one receive.
	worst, worstInSetUp time.Duration
	// refused counts the sends that got ErrFull.
	refused int
}

func (y *bystander) start(ctx context.Context, factory *jms.ConnectionFactory) error {
	s, err := factory.CreateSession(ctx, jms.AutoAcknowledge)
	if err != nil {
		return err
	}
	q := jms.Queue("bystander." + rand.Text())
	consumer, err := s.CreateConsumer(ctx, q)
	if err != nil {
		return errors.Join(err, s.Close())
	}
	y.stopping.Store(false)
	y.ended = make(chan error, 1)
	go func() {
		var err error
		for err == nil && !y.stopping.Load() {
			err = cmp.Or(y.exchange(ctx, s.CreateProducer(), consumer, q), pause(ctx, bystanderPause))
		}
		y.ended <- errors.Join(err, s.Close())
	}()
	return nil
}

// stop lets the last exchange finish, so that a stall at the end counts in full.
func (y *bystander) stop() error {
	if y.ended == nil {
		return nil
	}
	y.stopping.Store(true)
	err := <-y.ended
	y.ended = nil
	if err != nil {
		return fmt.Errorf("the bystander: %w", err)
	}
	return nil
}

func (y *bystander) exchange(ctx context.Context, producer *jms.Producer, consumer *jms.Consumer, q jms.Queue) error {
	ctx, cancel := context.WithTimeout(ctx, trialTimeout)
	defer cancel()
	began := time.Now()
	receipt, err := producer.Send(ctx, q, jms.NewTextMessage("unrelated"))
	y.waited(began)
	if errors.Is(err, jms.ErrFull) {
		y.refused++
		return nil
	}
	if err != nil {
		return err
	}
	began = time.Now()
	m, err := consumer.Receive(ctx)
	y.waited(began)
	if err == nil && m.ID() != receipt.MessageID {
		return fmt.Errorf("it sent %s, and received %s", receipt.MessageID, m.ID())
	}
	return err
}

func (y *bystander) waited(since time.Time) {
	worst := &y.worstInSetUp
	if y.isSetUp.Load() {
		worst = &y.worst
	}
	*worst = max(*worst, time.Since(since))
}
