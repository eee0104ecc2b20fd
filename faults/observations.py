"""What happened in the database. Triggers keep what a purge or a reactivation would erase."""

from collections import defaultdict
from collections.abc import Collection
from math import inf

from faults.checker.records import Order, Pair, Records, Span
from faults.servers.postgres import query

_TRIGGERS = """
CREATE TABLE seen_attempt (subscription bigint, reference text, reason text, at float8);
CREATE FUNCTION see_attempts() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
    INSERT INTO seen_attempt
    SELECT subscription_id,
        (SELECT reference FROM django_webhooks_event WHERE id =
            (SELECT event_id FROM django_webhooks_delivery WHERE id = made.delivery_id)),
        reason, extract(epoch FROM clock_timestamp())
    FROM made;
    RETURN NULL;
END $$;
-- A plan made while the tables were empty would scan them for the rest of the run.
ALTER FUNCTION see_attempts() SET enable_seqscan = off;
CREATE TRIGGER see_attempts AFTER INSERT ON django_webhooks_attempt
    REFERENCING NEW TABLE AS made FOR EACH STATEMENT EXECUTE FUNCTION see_attempts();

CREATE TABLE seen_disabling (subscription bigint, disabled boolean, at float8);
CREATE FUNCTION see_disabling() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
    INSERT INTO seen_disabling VALUES
        (NEW.subscription_id, NEW.disabled_at IS NOT NULL, extract(epoch FROM clock_timestamp()));
    RETURN NULL;
END $$;
CREATE TRIGGER see_disabling AFTER UPDATE ON django_webhooks_endpoint FOR EACH ROW
    WHEN ((OLD.disabled_at IS NULL) <> (NEW.disabled_at IS NULL)) EXECUTE FUNCTION see_disabling();
"""
_LIVE = "subscription_id IN (SELECT id FROM django_webhooks_subscription WHERE deleted_at IS NULL)"


def install() -> None:
    query(_TRIGGERS)


def count_orders() -> int:
    return int(query("SELECT count(*) FROM host_order")[0][0])


def count_waiting(polled: Collection[int]) -> int:
    """Deliveries on the push queue, or on offer to one of these subscriptions."""
    sql = f"""SELECT count(*) FROM django_webhooks_delivery WHERE {_LIVE}
        AND (due_at IS NOT NULL OR (offer = 2 AND subscription_id = ANY(%s)))"""
    return int(query(sql, list(polled))[0][0])


def given_up() -> set[Pair]:
    return set(
        query(
            f"""SELECT subscription_id, reference
            FROM django_webhooks_delivery JOIN django_webhooks_event e ON e.id = event_id
            WHERE status IN ('failed', 'cleared') AND {_LIVE}"""
        )
    )


def collect(records: Records) -> None:
    orders = query("SELECT id::text, store, created_at FROM host_order")
    records.orders = {row[0]: Order(*row) for row in orders}
    for id_, order, reason, at in query("SELECT * FROM seen_attempt"):
        if reason == "ok":
            records.successes.setdefault((id_, order), []).append(at)
        else:
            records.failures.setdefault((id_, order), []).append(f"{reason} at {at:.2f}")
    spans: dict[int, list[Span]] = defaultdict(list)
    for id_, disabled, at in query("SELECT * FROM seen_disabling ORDER BY at"):
        spans[id_].append(Span(at, inf) if disabled else Span(spans[id_].pop().start, at))
    records.disablings = dict(spans)
