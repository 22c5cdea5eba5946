package console

import (
	"context"
	"testing"
	"testing/synctest"
	"time"

	"github.com/postbag/postbag/adapter/internal/access"
	"github.com/postbag/postbag/jms/admin"
)

func TestTheFirstPageDoesNotWaitForASlowCountOfDeadMessages(t *testing.T) {
	neverEnds := func(ctx context.Context, _ admin.DeadQuery, _ int) ([]admin.DeadGroup, error) {
		<-ctx.Done()
		return nil, ctx.Err()
	}
	for name, test := range map[string]struct {
		rows           []queueRow
		figure, detail string
	}{
		"a user that sees the DMQ gets its depth": {
			[]queueRow{{Queue: admin.Queue{Name: "DMQ", DMQ: true, Depth: 2_000_000, OldestAge: time.Hour}}}, "2,000,000", "The oldest died 1h ago.",
		},
		"another is not told that there are none": {nil, none, "The broker has not finished counting them."},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				ctx, cancel := context.WithTimeout(t.Context(), pageTimeout)
				defer cancel()
				p := &pageRequest{ctx: ctx, rights: newRights(&access.Rights{Admin: true}, "DMQ")}
				found, err := p.deadProblem(neverEnds, test.rows)
				if err != nil || ctx.Err() != nil {
					t.Fatalf("the count gives %v, and leaves the page %v", err, ctx.Err())
				}
				figures := p.totals(test.rows, found)
				if figure := figures[len(figures)-1]; figure.Value != test.figure || figure.Link != "/dmq" || found.details() != test.detail {
					t.Errorf("the figure is %+v, and the problem %q", figure, found.details())
				}
			})
		})
	}
}
