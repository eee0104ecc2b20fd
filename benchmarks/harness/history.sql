-- One row for each delivery, each with an event of its own, in the order of time.
CREATE TEMPORARY TABLE plan AS
WITH dice AS MATERIALIZED (
    SELECT n, random() AS size, random() AS who, random() AS luck, random() AS kind,
        now() - %(span)s::interval * (1 - n::float8 / %(count)s) - interval '1 minute' AS at
    FROM generate_series(1, %(count)s) n
), chosen AS (
    -- Four in ten go to the two subscriptions of the first tenant. The rest have a long tail.
    SELECT *, CASE
        WHEN size < 0.3 THEN %(webhook)s
        WHEN size < 0.4 THEN %(polling)s
        ELSE (%(others)s::bigint[])[1 + floor(who * who * cardinality(%(others)s::bigint[]))]
    END AS subscription_id
    FROM dice
), decided AS (
    SELECT c.*, s.tenant_id, s.masked_url, CASE
        WHEN s.mode = 'POLLING' THEN 'polling'
        WHEN luck < 0.04 THEN 'failed'
        WHEN luck < 0.05 THEN 'cleared'
        WHEN luck < 0.30 AND n > LEAST(0.98 * %(count)s, %(count)s - 1000) THEN 'pending'
        ELSE 'delivered'
    END AS status
    FROM chosen c JOIN django_webhooks_subscription s ON s.id = c.subscription_id
)
SELECT n, at, subscription_id, tenant_id, masked_url, status,
    CASE
        WHEN kind < 0.40 THEN 'order.created'
        WHEN kind < 0.70 THEN 'order.paid'
        WHEN kind < 0.96 THEN 'order.shipped'
        ELSE 'order.refunded'
    END AS type,
    CASE
        WHEN status IN ('polling', 'cleared') THEN 0
        WHEN status = 'failed' THEN 4
        WHEN status = 'delivered' AND luck > 0.95 THEN 2
        ELSE 1
    END AS attempts,
    -- The consumer that polls is a fifth behind.
    status = 'polling' AND n < 0.8 * %(count)s AS acknowledged
FROM decided ORDER BY n;

-- A UUID of version 7.
CREATE FUNCTION pg_temp.id_at(at timestamptz) RETURNS uuid LANGUAGE sql AS $$
    SELECT (lpad(to_hex((date_part('epoch', at) * 1000)::bigint), 12, '0') || '70008'
        || lpad(to_hex((random() * 1e18)::bigint), 15, '0'))::uuid
$$;

CREATE TEMPORARY TABLE named AS SELECT *, pg_temp.id_at(at) AS event_id FROM plan;

INSERT INTO django_webhooks_event (id, tenant_id, type, payload, size, reference, created_at)
SELECT event_id, tenant_id, type, payload, length(payload), n::text, at
FROM named, concat('{"id":', n, ',"notes":"', repeat('0123456789', 20), '"}') payload;

INSERT INTO django_webhooks_delivery (
    id, uuid, event_id, subscription_id, tenant_id, is_test, status, due_at, offer, failures,
    attempt_count, created_at, last_attempt_at, delivered_at, acknowledged_at
)
SELECT n, pg_temp.id_at(at), event_id, subscription_id, tenant_id, false, status,
    CASE WHEN status = 'pending' THEN now() + interval '10 hours' END,
    CASE WHEN status = 'pending' THEN 1 WHEN status <> 'delivered' AND NOT acknowledged THEN 2 END,
    attempts - (status = 'delivered')::int, attempts, at,
    CASE WHEN attempts > 0 THEN at END,
    CASE WHEN status = 'delivered' THEN at END,
    CASE WHEN acknowledged THEN at END
FROM named;

SELECT setval(pg_get_serial_sequence('django_webhooks_delivery', 'id'), %(count)s);

INSERT INTO django_webhooks_attempt (
    id, delivery_id, subscription_id, tenant_id, number, masked_url, started_at, duration_ms,
    status_code, reason, detail, response_excerpt
)
SELECT pg_temp.id_at(at + number * interval '5 seconds'), n, subscription_id, tenant_id, number,
    masked_url, at + number * interval '5 seconds', 20 + mod(n, 200),
    CASE WHEN status = 'delivered' AND number = attempts THEN 200 ELSE 500 END,
    CASE WHEN status = 'delivered' AND number = attempts THEN 'ok' ELSE 'server_error' END, '', ''
FROM named, generate_series(1, attempts) number;

DROP TABLE plan, named;
