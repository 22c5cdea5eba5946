package postgres

import (
	"context"
	"slices"

	"github.com/postbag/postbag/internal/storeschema"
)

// Init creates the tables if there are none, and an empty store for the broker if it has none.
func Init(ctx context.Context, o Options) (created bool, err error) {
	err = setUp(ctx, o, func(s session) error {
		created, err = createStore(ctx, s, o.Broker)
		return err
	})
	return created, err
}

// setUp creates the tables if there are none, and runs work in the same transaction.
func setUp(ctx context.Context, o Options, work func(session) error) error {
	pool, err := Connect(ctx, o.DSN, o.Lease, 1)
	if err != nil {
		return err
	}
	defer pool.Close()
	s, err := acquire(ctx, pool)
	if err != nil {
		return setUpError(err)
	}
	defer s.release()
	if err := ensureTables(ctx, s); err != nil {
		return err
	}
	if err := work(s); err != nil {
		return err
	}
	return setUpError(s.send(ctx, commit))
}

// ensureTables begins the transaction.
func ensureTables(ctx context.Context, s session) error {
	// Several nodes or brokers may be set up at once. The key is "postbag" in ASCII.
	const lock = "SELECT pg_advisory_xact_lock(x'706f7374626167'::bigint)"
	// to_regclass would answer from a cache that is older than the lock.
	const findTables = "SELECT EXISTS (SELECT FROM pg_tables WHERE tablename = 'postbag_store_version' AND schemaname = ANY (current_schemas(false)))"
	var exist bool
	err := s.send(ctx, append(slices.Clone(begin), sql("SET LOCAL lock_timeout = 0"), sql(lock), sql(findTables).into(&exist))...)
	if err == nil && !exist {
		_, err = s.conn.Conn().PgConn().Exec(ctx, storeschema.SQL()).ReadAll()
		err = classify(err)
	}
	var version int32
	if err == nil {
		err = s.send(ctx, sql("SELECT version FROM postbag_store_version").into(&version))
	}
	if err != nil {
		return setUpError(err)
	}
	if version != storeschema.Version {
		return versionError(version)
	}
	return setUpError(s.send(ctx, sql("SELECT postbag_store_configure()")))
}

// createStore leaves alone one that exists.
func createStore(ctx context.Context, s session, broker string) (created bool, err error) {
	const create = `WITH store AS (INSERT INTO postbag_store (broker) VALUES ($1) ON CONFLICT DO NOTHING RETURNING id),
		lease AS (INSERT INTO postbag_store_lease (store) SELECT id FROM store),
		log AS (INSERT INTO postbag_store_log SELECT id, 0, '' FROM store)
		SELECT true FROM store`
	err = s.send(ctx, sql(create, broker).into(&created))
	return created, setUpError(err)
}
