package sqltx

import (
	"context"
	"errors"
	"strings"

	"github.com/postbag/postbag/internal/fault"
)

const inDoubtFailure = "in doubt: the relay's marker was lost, so the message may or may not have been sent"

// The kinds of error that say nothing of what was sent, that may pass, and that will not.
const (
	interrupted = fault.Unavailable | fault.OutcomeUnknown | fault.Closed
	passing     = fault.Full | fault.Stopped | fault.InUse
	lasting     = fault.InvalidDestination | fault.InvalidArgument | fault.Security | fault.LimitExceeded | fault.MessageFormat
)

func isRefusal(err error) bool {
	return errors.Is(err, passing|lasting) && !errors.Is(err, interrupted)
}

// parkWhere is the SQL that takes rows out of the relay's way, with $1 as the reason.
func (s *Store) parkWhere(condition string) string {
	return `UPDATE ` + s.tables.outbox + ` SET failure = $1, attempted = false, refusals = 0, retry_at = NULL WHERE ` + condition
}

// park returns false if another relay has sent the row since.
func (s *Store) park(ctx context.Context, r row, refusal error) (bool, error) {
	reason := strings.ToValidUTF8(strings.ReplaceAll(refusal.Error(), "\x00", ""), "")
	changed, err := rowsAffected(s.db.ExecContext(ctx, s.parkWhere(`id = $2`), reason, r.id))
	return changed > 0, err
}

// postpone has a row's destination wait, from 0.1 s doubling to 6.4 s, so that
// the attempts on many full ones leave time for the others.
func (s *Store) postpone(ctx context.Context, r row) error {
	_, err := s.db.ExecContext(ctx, `UPDATE `+s.tables.outbox+`
		SET retry_at = now() + interval '0.1 s' * 2 ^ least(refusals, 6), refusals = refusals + 1
		WHERE id = $1 AND failure IS NULL`, r.id)
	return err
}
