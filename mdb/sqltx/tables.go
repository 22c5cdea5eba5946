package sqltx

import (
	"context"
	"crypto/rand"
	"database/sql"
	"regexp"
	"strconv"
	"strings"

	"github.com/postbag/postbag/internal/fault"
)

// creationLock is the advisory lock under which tables are created: "postbag" in ASCII.
const creationLock int64 = 0x706f7374626167

// limitIdleTime has the database end a transaction of this package's own whose process freezes.
const limitIdleTime = `set_config('idle_in_transaction_session_timeout', '10s', true)`

var validPrefix = regexp.MustCompile(`^[a-z_][a-z0-9_]{0,39}$`)

// tables holds quoted names, which are all that is ever spliced into SQL.
type tables struct{ inbox, outbox, relay string }

func tablesWith(prefix string) (tables, error) {
	if !validPrefix.MatchString(prefix) {
		return tables{}, fault.New(fault.InvalidArgument,
			"%.64q cannot be a TablePrefix: use up to 40 lower-case letters, digits and underscores, and no digit first", prefix)
	}
	return tables{inbox: `"` + prefix + `inbox"`, outbox: `"` + prefix + `outbox"`, relay: `"` + prefix + `relay"`}, nil
}

// create makes all the tables or, if the last is there, none.
func (t tables) create(ctx context.Context, tx *sql.Tx) error {
	if _, err := tx.ExecContext(ctx, `SELECT `+limitIdleTime+`, pg_advisory_xact_lock($1)`, creationLock); err != nil {
		return err
	}
	// Unlike to_regclass, this sees what was created during the wait for the lock.
	var exists bool
	err := tx.QueryRowContext(ctx, `SELECT EXISTS (SELECT FROM pg_catalog.pg_tables
		WHERE tablename = $1 AND schemaname = ANY (current_schemas(false)))`, strings.Trim(t.relay, `"`)).Scan(&exists)
	if err != nil || exists {
		return err
	}
	for _, statement := range []string{
		`CREATE TABLE ` + t.inbox + ` (
			source     text NOT NULL,
			message_id text NOT NULL,
			handled_at timestamptz NOT NULL DEFAULT now(),
			PRIMARY KEY (source, message_id))`,
		`CREATE INDEX ON ` + t.inbox + ` (handled_at)`,
		`CREATE TABLE ` + t.outbox + ` (
			id          bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
			message_id  text NOT NULL UNIQUE,
			destination text NOT NULL,
			envelope    bytea NOT NULL CHECK (octet_length(envelope) <= 32 * 1024 * 1024),
			created_at  timestamptz NOT NULL DEFAULT now(),
			attempted   boolean NOT NULL DEFAULT false,
			refusals    bigint NOT NULL DEFAULT 0,
			retry_at    timestamptz,
			failure     text)`,
		`CREATE INDEX ON ` + t.outbox + ` (retry_at) WHERE retry_at IS NOT NULL`,
		`CREATE TABLE ` + t.relay + ` (outbox text PRIMARY KEY, lineage text NOT NULL)`,
	} {
		if _, err := tx.ExecContext(ctx, statement); err != nil {
			return err
		}
	}
	_, err = tx.ExecContext(ctx, `INSERT INTO `+t.relay+` (outbox, lineage) VALUES ($1, '')`, rand.Text())
	return err
}

// asText escapes what a text column cannot hold, and keeps different strings different.
func asText(s string) string {
	quoted := strconv.QuoteToASCII(s)
	return quoted[1 : len(quoted)-1]
}

// list returns "($1, $2, ...)" and its arguments, since not every driver takes an array.
func list[T int64 | string](values []T) (placeholders string, arguments []any) {
	numbers := make([]string, len(values))
	for i, value := range values {
		numbers[i] = "$" + strconv.Itoa(i+1)
		arguments = append(arguments, value)
	}
	return "(" + strings.Join(numbers, ", ") + ")", arguments
}
