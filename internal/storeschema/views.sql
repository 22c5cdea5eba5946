-- The two views are for operators, and keep their columns in later versions.

-- PostgreSQL's text cannot hold U+0000, and under SQL_ASCII its JSON takes no escape beyond ASCII.
CREATE FUNCTION postbag_store_json(encoded bytea) RETURNS json LANGUAGE sql STABLE STRICT AS $$
    SELECT regexp_replace(replace(convert_from(encoded, 'UTF8'), '\\', '\u005c'), '\\u(0000|fffd|202[89])', '?', 'g')::json
$$;

CREATE VIEW postbag_queues AS
SELECT s.broker,
    CASE
        WHEN d -> 'subscription' IS NOT NULL THEN 'subscription'
        WHEN d -> 'sending' IS NOT NULL THEN 'transfer'
        ELSE 'queue'
    END AS kind,
    coalesce(d #>> '{subscription,name}', d ->> 'name') AS name,
    d #>> '{subscription,topic}' AS topic,
    d #>> '{subscription,client_id}' AS client_id,
    depth.messages,
    depth.bytes,
    depth.oldest,
    d -> 'send_stopped' IS NOT NULL AS send_stopped,
    d -> 'receive_stopped' IS NOT NULL AS receive_stopped
FROM postbag_store s
JOIN postbag_store_queue q ON q.store = s.id,
LATERAL postbag_store_json(q.definition) d,
LATERAL (
    SELECT count(*) AS messages, coalesce(sum(m.size), 0) AS bytes, to_timestamp(min(m.arrived) / 1e9) AS oldest
    FROM postbag_store_message m
    WHERE m.store = s.id AND m.queue = q.id
        AND NOT EXISTS (SELECT FROM postbag_store_removal r WHERE r.store = m.store AND r.queue = m.queue AND m.seq BETWEEN r.first_seq AND r.last_seq)
) depth
WHERE d -> 'spill' IS NULL AND (d ->> 'name' <> '' OR d -> 'subscription' IS NOT NULL);

CREATE VIEW postbag_dead_messages AS
SELECT s.broker,
    postbag_store_json(q.definition) ->> 'name' AS dmq,
    m.queue || '-' || m.seq AS entry,
    d ->> 'message_id' AS message_id,
    d ->> 'origin_kind' AS origin_kind,
    d ->> 'origin' AS origin,
    d ->> 'subscription' AS subscription,
    d ->> 'cause' AS cause,
    d ->> 'detail' AS detail,
    (d ->> 'deliveries')::bigint AS deliveries,
    to_timestamp((d ->> 'time')::bigint / 1e9) AS died,
    m.size AS bytes
FROM postbag_store s
JOIN postbag_store_queue q ON q.store = s.id
JOIN postbag_store_message m ON m.store = s.id AND m.queue = q.id,
LATERAL postbag_store_json(m.death) d
WHERE m.death IS NOT NULL
    AND NOT EXISTS (SELECT FROM postbag_store_removal r WHERE r.store = m.store AND r.queue = m.queue AND m.seq BETWEEN r.first_seq AND r.last_seq);
