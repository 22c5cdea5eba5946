-- Functions keep their plans in the server's session, so they are quick behind a pooler too.
-- A queue's table is often empty when it is planned for, and deep a minute later. So each
-- lookup is a lateral subquery with OFFSET 0, which the planner can only run through the index.

-- Overrides the server's defaults, until the transaction ends.
CREATE FUNCTION postbag_store_configure() RETURNS void LANGUAGE plpgsql AS $$
DECLARE
    ignored text;
BEGIN
    ignored := set_config('plan_cache_mode', 'force_generic_plan', true)
        || set_config('enable_seqscan', 'off', true)
        || set_config('enable_bitmapscan', 'off', true)
        || set_config('jit', 'off', true);
    IF current_setting('lock_timeout') <> '0' OR current_setting('idle_in_transaction_session_timeout') <> '0' THEN
        ignored := set_config('lock_timeout', '0', true) || set_config('idle_in_transaction_session_timeout', '0', true);
    END IF;
    IF current_setting('client_min_messages') = 'error' THEN -- a commit may warn that it is not replicated
        ignored := set_config('client_min_messages', 'warning', true);
    END IF;
    IF current_setting('synchronous_commit') NOT IN ('on', 'remote_apply') THEN
        ignored := set_config('synchronous_commit', 'on', true);
    END IF;
    IF current_setting('transaction_timeout', true) <> '0' THEN
        ignored := set_config('transaction_timeout', '0', true);
    END IF;
END $$;

-- Starts each of a master's transactions. They share a lock, which a successor takes alone.
CREATE FUNCTION postbag_store_begin(_store integer, _epoch bigint) RETURNS void LANGUAGE plpgsql AS $$
DECLARE
    ignored text;
BEGIN
    ignored := postbag_store_configure();
    ignored := pg_advisory_xact_lock_shared('postbag_store'::regclass::integer, _store);
    PERFORM FROM postbag_store WHERE id = _store AND epoch = _epoch;
    IF NOT FOUND THEN
        RAISE 'another node has become the master' USING ERRCODE = 'PB001';
    END IF;
END $$;

-- The other transactions that hold one of Postbag's locks.
CREATE FUNCTION postbag_store_sessions(_key integer) RETURNS TABLE (pid integer, began timestamptz, has_written boolean) LANGUAGE sql AS $$
    SELECT l.pid, a.xact_start, a.backend_xid IS NOT NULL FROM pg_locks l JOIN pg_stat_activity a USING (pid)
    WHERE l.locktype = 'advisory' AND l.granted AND l.pid <> pg_backend_pid() AND a.datname = current_database()
        AND l.database = a.datid AND l.classid = 'postbag_store'::regclass AND l.objid = _key::oid AND l.objsubid = 2
$$;

-- Returns no row unless the lease is free, or the master is still that of _last_epoch.
CREATE FUNCTION postbag_store_take_over(_store integer, _last_epoch bigint, _epoch bigint, _master bytea, _seconds float8)
RETURNS TABLE (number bigint, new_timeline boolean) LANGUAGE plpgsql AS $$
DECLARE
    _timeline text;
    _tables   regclass[] := '{postbag_store_log, postbag_store_queue, postbag_store_message, postbag_store_body, postbag_store_removal}';
BEGIN
    PERFORM postbag_store_configure();
    -- pg_restore adds a table's key once it has loaded the rows.
    IF (SELECT count(*) FROM pg_index WHERE indrelid = ANY (_tables) AND indisprimary) < cardinality(_tables) THEN
        RAISE 'a table of the store lacks its primary key, as while it is being restored' USING ERRCODE = 'object_not_in_prerequisite_state';
    END IF;
    -- One node at a time. Another that is slow about it may be frozen.
    IF NOT pg_try_advisory_xact_lock('postbag_store'::regclass::integer, -_store) THEN
        PERFORM pg_terminate_backend(pid) FROM postbag_store_sessions(-_store) WHERE began < clock_timestamp() - make_interval(secs => _seconds / 2);
        RETURN;
    END IF;
    FOR pass IN 1..2 LOOP
        PERFORM FROM postbag_store s JOIN postbag_store_lease l ON l.store = s.id
        WHERE s.id = _store AND (s.epoch = _last_epoch OR l.expires <= clock_timestamp());
        IF NOT FOUND THEN
            RETURN;
        END IF;
        IF pass = 1 THEN
            PERFORM pg_terminate_backend(pid) FROM postbag_store_sessions(_store);
            PERFORM pg_advisory_xact_lock('postbag_store'::regclass::integer, _store);
        END IF;
    END LOOP;
    BEGIN
        _timeline := left(pg_walfile_name(pg_current_wal_lsn()), 8);
    EXCEPTION WHEN OTHERS THEN -- a managed service may hide its WAL
        _timeline := '';
    END;
    SELECT s.timeline NOT IN ('', _timeline) INTO new_timeline FROM postbag_store s WHERE s.id = _store;
    SELECT max(l.number) + 1 INTO number FROM postbag_store_log l WHERE l.store = _store;
    INSERT INTO postbag_store_log VALUES (_store, number, '');
    UPDATE postbag_store SET epoch = _epoch, first_write = number, timeline = _timeline WHERE id = _store;
    UPDATE postbag_store_lease SET master = _master, renewed = clock_timestamp(), expires = clock_timestamp() + make_interval(secs => _seconds), released = false
    WHERE store = _store;
    RETURN NEXT;
END $$;

-- Starts a write. The key refuses a repeat, and the write before it must be there.
CREATE FUNCTION postbag_store_append(_store integer, _epoch bigint, _number bigint, _changes bytea) RETURNS void LANGUAGE plpgsql AS $$
DECLARE
    ignored text;
BEGIN
    ignored := postbag_store_begin(_store, _epoch);
    INSERT INTO postbag_store_log VALUES (_store, _number, _changes);
    -- Only now, because a repeat that came late may have waited for the merge that frees its number.
    PERFORM FROM postbag_store_log WHERE store = _store AND number = _number - 1;
    IF NOT FOUND THEN
        RAISE 'the database lacks write %, which it had confirmed', _number - 1 USING ERRCODE = 'PB002';
    END IF;
END $$;

CREATE FUNCTION postbag_store_add(_store integer,
    _queues bigint[], _seqs bigint[], _arrivals bigint[], _sizes integer[], _headers bytea[], _deaths bytea[], _shared_queues bigint[], _shared_seqs bigint[],
    _body_queues bigint[], _body_seqs bigint[], _envelopes bytea[]) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    INSERT INTO postbag_store_message
    SELECT unnest(_queues), unnest(_seqs), unnest(_arrivals), _store, unnest(_sizes), unnest(_headers), unnest(_deaths), unnest(_shared_queues), unnest(_shared_seqs);
    INSERT INTO postbag_store_body SELECT unnest(_body_queues), unnest(_body_seqs), _store, unnest(_envelopes);
END $$;

-- Deletes ranges of messages, and the bodies that no other message has.
CREATE FUNCTION postbag_store_remove(_store integer, _queues bigint[], _firsts bigint[], _lasts bigint[]) RETURNS void LANGUAGE plpgsql AS $$
DECLARE
    _shared_queues bigint[];
    _shared_seqs   bigint[];
BEGIN
    DELETE FROM postbag_store_body WHERE ctid = ANY (ARRAY(
        SELECT b.ctid FROM (SELECT unnest(_queues), unnest(_firsts), unnest(_lasts)) r (queue, first_seq, last_seq),
        LATERAL (SELECT ctid FROM postbag_store_body WHERE store = _store AND queue = r.queue AND seq BETWEEN r.first_seq AND r.last_seq OFFSET 0) b));
    WITH removed AS (
        DELETE FROM postbag_store_message WHERE ctid = ANY (ARRAY(
            SELECT m.ctid FROM (SELECT unnest(_queues), unnest(_firsts), unnest(_lasts)) r (queue, first_seq, last_seq),
            LATERAL (SELECT ctid FROM postbag_store_message WHERE store = _store AND queue = r.queue AND seq BETWEEN r.first_seq AND r.last_seq OFFSET 0) m))
        RETURNING shared_queue, shared_seq)
    SELECT array_agg(shared_queue), array_agg(shared_seq) INTO _shared_queues, _shared_seqs FROM removed WHERE shared_queue IS NOT NULL;
    IF _shared_queues IS NULL THEN
        RETURN;
    END IF;
    -- The "+ 0" keeps the search for other messages off the primary key.
    DELETE FROM postbag_store_body WHERE ctid = ANY (ARRAY(
        SELECT b.ctid FROM (SELECT DISTINCT unnest(_shared_queues), unnest(_shared_seqs)) s (queue, seq),
        LATERAL (SELECT ctid FROM postbag_store_body WHERE store = _store AND queue = s.queue AND seq = s.seq OFFSET 0) b
        WHERE NOT EXISTS (SELECT FROM postbag_store_message WHERE shared_queue = s.queue AND shared_seq = s.seq AND store + 0 = _store OFFSET 0)));
END $$;

-- Deletes some rows of the removals that were put off, and reports whether any are left.
CREATE FUNCTION postbag_store_continue_removals(_store integer, _messages integer, _bytes bigint) RETURNS boolean LANGUAGE plpgsql AS $$
DECLARE
    removal record;
    part    record;
BEGIN
    FOR removal IN SELECT ctid, * FROM postbag_store_removal WHERE store = _store LOOP
        IF _messages <= 0 OR _bytes <= 0 THEN
            RETURN true;
        END IF;
        SELECT count(*) AS messages, coalesce(sum(size), 0) AS bytes, max(seq) AS last_seq INTO part FROM (
            SELECT seq, size, sum(size) OVER (ORDER BY seq) - size AS bytes_before FROM postbag_store_message
            WHERE store = _store AND queue = removal.queue AND seq BETWEEN removal.first_seq AND removal.last_seq
            ORDER BY seq LIMIT _messages) m
        WHERE bytes_before < _bytes;
        PERFORM postbag_store_remove(_store, ARRAY[removal.queue], ARRAY[removal.first_seq], ARRAY[part.last_seq]);
        IF part.messages = _messages OR part.bytes >= _bytes THEN
            UPDATE postbag_store_removal SET first_seq = part.last_seq + 1 WHERE ctid = removal.ctid;
            RETURN true;
        END IF;
        DELETE FROM postbag_store_removal WHERE ctid = removal.ctid;
        _messages := _messages - part.messages - 50; -- an empty range has its cost too
        _bytes := _bytes - part.bytes;
    END LOOP;
    RETURN false;
END $$;

-- For an operator: deletes a broker's store, with all its messages. The second
-- argument ties it to the tables beside it, whatever the caller's search_path.
CREATE FUNCTION postbag_delete_store(broker text, beside regclass DEFAULT 'postbag_store') RETURNS void LANGUAGE plpgsql SET search_path = pg_catalog AS $$
DECLARE
    _store integer;
BEGIN
    PERFORM set_config('search_path', relnamespace::regnamespace::text, true) FROM pg_class WHERE oid = beside;
    SELECT s.id INTO _store FROM postbag_store s WHERE s.broker = postbag_delete_store.broker;
    IF NOT FOUND THEN
        RAISE 'there is no store of a broker named "%"', broker;
    END IF;
    IF pg_try_advisory_xact_lock('postbag_store'::regclass::integer, _store) THEN
        DELETE FROM postbag_store_lease WHERE store = _store AND expires <= clock_timestamp();
        IF FOUND THEN
            DELETE FROM postbag_store WHERE id = _store;
            DELETE FROM postbag_store_log WHERE store = _store;
            DELETE FROM postbag_store_queue WHERE store = _store;
            DELETE FROM postbag_store_message WHERE store = _store;
            DELETE FROM postbag_store_body WHERE store = _store;
            DELETE FROM postbag_store_removal WHERE store = _store;
            RETURN;
        END IF;
    END IF;
    RAISE 'broker "%" has a master: stop all its nodes first', broker USING ERRCODE = 'object_in_use';
END $$;
