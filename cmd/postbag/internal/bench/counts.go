package bench

import (
	"context"
	"errors"
	"fmt"
	"math"
	"time"

	"github.com/postbag/postbag/jms"
)

var errStalled = errors.New("stalled")

func check(what string, got, want int64) error {
	if got != want {
		return fmt.Errorf("%s: got %d, want %d", what, got, want)
	}
	return nil
}

// numbers is a set of messages' numbers, as cheap as the Java harness's.
type numbers []bool

func (n *numbers) add(number uint64) {
	for uint64(len(*n)) <= number {
		*n = append(*n, false)
	}
	(*n)[number] = true
}

func (n numbers) count(multiplesOf int) (count int64) {
	for number := 0; number < len(n); number += multiplesOf {
		if n[number] {
			count++
		}
	}
	return count
}

// await polls until a figure is as wanted, or stops changing.
func await(ctx context.Context, what string, want int64, figure func() (int64, error)) error {
	return poll(ctx, 200*time.Microsecond, stallAfter, what, want, figure)
}

func poll(ctx context.Context, interval, timeout time.Duration, what string, want int64, figure func() (int64, error)) error {
	previous := int64(-1)
	changed := time.Now()
	for ; ctx.Err() == nil; time.Sleep(interval) {
		got, err := figure()
		switch {
		case err != nil || got == want:
			return err
		case got != previous:
			previous = got
			changed = time.Now()
		case time.Since(changed) > timeout:
			return fmt.Errorf("%w: %w", errStalled, check(what, got, want))
		}
	}
	return ctx.Err()
}

// depth counts a queue's unsettled messages, up to a limit. A browser sees
// those in flight too, and answers only once what it saw is stored.
func depth(ctx context.Context, s *jms.Session, q jms.Queue, limit int64) (count int64, err error) {
	browser, err := s.CreateBrowser(ctx, q)
	if err != nil {
		return 0, err
	}
	for _, err := range browser.Messages(ctx) {
		count++
		if err != nil || count == limit {
			return count, err
		}
	}
	return count, nil
}

func awaitDepth(ctx context.Context, s *jms.Session, q jms.Queue, want int64) error {
	return await(ctx, "the depth of "+string(q), want, func() (int64, error) { return depth(ctx, s, q, math.MaxInt64) })
}

func awaitEmpty(ctx context.Context, s *jms.Session, q jms.Queue) error {
	return await(ctx, "the depth of "+string(q), 0, func() (int64, error) { return depth(ctx, s, q, 1) })
}
