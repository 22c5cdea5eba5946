-- Postbag's store. The tables and functions are its own, and may change with the version.
-- Whatever a user has written is bytea, so that no text can make a write fail.

DO $$ BEGIN
    IF current_setting('server_encoding') NOT IN ('UTF8', 'SQL_ASCII') THEN
        RAISE 'the database has the encoding %, in which the views could not show every name: use one created with ENCODING UTF8', current_setting('server_encoding');
    END IF;
END $$;

CREATE TABLE postbag_store_version (version integer PRIMARY KEY);
INSERT INTO postbag_store_version VALUES (1);

-- One row for each broker. Each master has a random epoch, and only the newest may write.
CREATE TABLE postbag_store (
    id       integer GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    broker   text NOT NULL UNIQUE,
    identity uuid NOT NULL DEFAULT gen_random_uuid(),
    epoch    bigint NOT NULL DEFAULT 0,
    -- The number of this master's first write, and the database's timeline then.
    first_write bigint NOT NULL DEFAULT 0,
    timeline    text NOT NULL DEFAULT ''
);

-- Apart from the epoch, because each renewal leaves a dead row that every write would step over.
CREATE TABLE postbag_store_lease (
    store    integer PRIMARY KEY,
    master   bytea NOT NULL DEFAULT '',
    renewed  timestamptz NOT NULL DEFAULT '-infinity',
    expires  timestamptz NOT NULL DEFAULT '-infinity',
    released boolean NOT NULL DEFAULT true
);

-- Each write adds a row with all its changes but the messages. The master merges old rows into one.
CREATE TABLE postbag_store_log (
    store   integer,
    number  bigint,
    changes bytea NOT NULL,
    PRIMARY KEY (store, number)
) WITH (autovacuum_vacuum_cost_delay = 0, autovacuum_vacuum_scale_factor = 0.05);
ALTER TABLE postbag_store_log ALTER changes SET STORAGE EXTERNAL;

-- A copy of the log's definitions, for the views.
CREATE TABLE postbag_store_queue (
    store      integer,
    id         bigint,
    definition bytea NOT NULL,
    PRIMARY KEY (store, id)
);

-- A message's index row. Its body has the same key, unless queues share it.
CREATE TABLE postbag_store_message (
    queue        bigint,
    seq          bigint,
    arrived      bigint NOT NULL,
    store        integer,
    size         integer NOT NULL,
    headers      bytea NOT NULL,
    death        bytea,
    shared_queue bigint,
    shared_seq   bigint,
    PRIMARY KEY (store, queue, seq)
) WITH (autovacuum_vacuum_cost_delay = 0, autovacuum_vacuum_scale_factor = 0.05);
CREATE INDEX postbag_store_message_shared ON postbag_store_message (shared_queue, shared_seq) WHERE shared_queue IS NOT NULL;

-- A shared body has a negative queue, so that it outlasts the message that came with it.
CREATE TABLE postbag_store_body (
    queue    bigint,
    seq      bigint,
    store    integer,
    envelope bytea NOT NULL,
    PRIMARY KEY (store, queue, seq)
) WITH (autovacuum_vacuum_cost_delay = 0, autovacuum_vacuum_scale_factor = 0.05);
ALTER TABLE postbag_store_body ALTER envelope SET STORAGE EXTERNAL;

-- Messages that are gone, though their rows are too many to delete in one write.
CREATE TABLE postbag_store_removal (
    store     integer,
    queue     bigint,
    first_seq bigint NOT NULL,
    last_seq  bigint,
    PRIMARY KEY (store, queue, last_seq)
);

-- Space that is given up when the disk is full, so that consumers can still acknowledge.
-- It has neither an index nor TOAST, which TRUNCATE would need room for.
CREATE UNLOGGED TABLE postbag_store_ballast (filler integer) WITH (fillfactor = 10, autovacuum_enabled = false);
