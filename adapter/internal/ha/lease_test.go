package ha

import (
	"context"
	"errors"
	"testing"
	"testing/synctest"
	"time"
)

func TestC2_ATermEndsBeforeItsLeaseHoweverTheRenewalFails(t *testing.T) {
	const lease = 10 * time.Second
	for name, failure := range map[string]func(context.Context) error{
		"refused":    func(context.Context) error { return errors.New("refused") },
		"unanswered": func(ctx context.Context) error { <-ctx.Done(); return ctx.Err() },
		"taken":      func(context.Context) error { return leaseLost{errors.New("taken")} },
	} {
		synctest.Test(t, func(t *testing.T) {
			began, renewed, renewals := time.Now(), time.Now(), 0
			term := leased(began, lease, func(ctx context.Context) error {
				renewals++
				if renewals == 3 {
					return errors.New("one failure is made up for")
				}
				if renewals > 20 {
					return failure(ctx)
				}
				// The lease may count from the asking, however late the answer is.
				renewed = time.Now()
				time.Sleep(lease / 5)
				return nil
			}, func(context.Context) {})
			<-term.Done()
			if left := lease - time.Since(renewed); left < lease/5 || renewals <= 20 {
				t.Errorf("%s: it ended with %v of the lease left, after %d renewals", name, left, renewals)
			}
			term.Release()
		})
	}
}
