package postgres

import (
	"errors"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5/pgconn"
)

// The SQLSTATE codes that the store acts on. Those with PB are raised by its own functions.
const (
	codeDeposed     = "PB001"
	codeWriteIsGone = "PB002"
	codeDiskFull    = "53100"
	CodeReadOnly    = "25006"
	CodeNoTable     = "42P01"
	classConstraint = "23"
	codeNoRight     = "42501"
	codeCancelled   = "57014"
)

// outage is a failure that may pass: the database is down, restarting, failing over, busy or out of reach.
type outage struct{ cause error }

func (o outage) Error() string {
	if HasCode(o.cause, codeDiskFull) {
		return oneLine(o.cause)
	}
	return "the database is unavailable: " + oneLine(o.cause)
}

func (o outage) Unwrap() error { return o.cause }

// IsOutage reports whether the same request may succeed later.
func IsOutage(err error) bool {
	_, is := errors.AsType[outage](err)
	return is
}

// classify takes any error of pgx for an outage, unless the server has found fault with the statement.
func classify(err error) error {
	if err == nil {
		return nil
	}
	// Connection, read-only or idle transaction, rollback, resources, lock, operator, and I/O.
	passing := []string{"08", "25", "40", "53", "55P03", "57", "58"}
	_, notConnected := errors.AsType[*pgconn.ConnectError](err)
	_, answered := errors.AsType[*pgconn.PgError](err)
	if notConnected || !answered || slices.ContainsFunc(passing, func(code string) bool { return HasCode(err, code) }) {
		return outage{err}
	}
	return err
}

// HasCode reports whether the server answered with that SQLSTATE, or with one of that two-digit class.
func HasCode(err error, code string) bool {
	answer, ok := errors.AsType[*pgconn.PgError](err)
	return ok && strings.HasPrefix(answer.Code, code)
}

// IsDeposed reports whether another master has taken over, or the database has gone back to before this one's writes.
func IsDeposed(err error) bool {
	return HasCode(err, codeDeposed) || HasCode(err, codeWriteIsGone) || errors.Is(err, errWentBack)
}

// isRepeat reports whether the log has a write's number already.
func isRepeat(err error) bool {
	answer, ok := errors.AsType[*pgconn.PgError](err)
	return ok && answer.ConstraintName == "postbag_store_log_pkey"
}
