"""The queries by which a worker reads the push queue."""

from collections import defaultdict
from collections.abc import Collection, Mapping
from datetime import datetime
from itertools import islice
from typing import NamedTuple

from django.db.backends.base.base import BaseDatabaseWrapper

from django_webhooks.models import clock, database
from django_webhooks.models.delivery import AT_ONCE
from django_webhooks.models.endpoint import sendable_sql
from django_webhooks.models.sql import rows

# SQLite allows 500 terms in a compound SELECT.
UNION_TERMS = 200

# Each subscription's earliest due time. Both forms hop through the queue's index, one step per
# subscription, so a backlog of a million costs what a backlog of one does.
_FRONTS_BY_RECURSION = """
    WITH RECURSIVE queued (id) AS (
        SELECT CAST(0 AS bigint)
        UNION ALL
        SELECT (SELECT subscription_id FROM django_webhooks_delivery
                WHERE due_at IS NOT NULL AND subscription_id > queued.id
                ORDER BY subscription_id, due_at LIMIT 1)
        FROM queued WHERE id IS NOT NULL
    )
    SELECT id, (SELECT due_at FROM django_webhooks_delivery
                WHERE due_at IS NOT NULL AND subscription_id = queued.id
                ORDER BY due_at LIMIT 1) AS due_at
    FROM queued"""
# Unforced, MariaDB reads through a subscription's whole history to reach its queue.
_QUEUE_INDEX = "FORCE INDEX (webhooks_delivery_queue)"
_FRONTS_BY_GROUPING = f"""
    SELECT subscription_id AS id, MIN(due_at) AS due_at
    FROM django_webhooks_delivery {_QUEUE_INDEX}
    WHERE due_at IS NOT NULL GROUP BY subscription_id"""

_IS_OPEN = f"({sendable_sql('p', 's')} AND (p.resume_at IS NULL OR p.resume_at <= {{now}}))"


class Due(NamedTuple):
    """A delivery whose time has come."""

    subscription_id: int
    id: int
    uuid: str
    event_id: str
    size: int
    failures: int
    attempt_count: int
    is_test: bool
    at_once: bool


class LeaseCheck(NamedTuple):
    """What may have changed about a leased subscription since its last batch."""

    revision: int
    is_open: bool
    failure_count: int
    last_duration_ms: int | None


class StoredSecret(NamedTuple):
    encrypted_value: str
    expires_at: datetime | None


class Settings(NamedTuple):
    """What sending needs of a subscription."""

    id: int
    tenant_id: int
    profile: str
    mode: str
    masked_url: str
    encrypted_url: str
    encrypted_headers: str
    max_in_flight: int
    rate_limit: int | None
    ordered: bool
    contact_email: str


def fronts_sql(vendor: str) -> str:
    """Selects `id` and earliest `due_at` of each subscription that has a queue."""
    return _FRONTS_BY_GROUPING if vendor == "mysql" else _FRONTS_BY_RECURSION


def due_subscriptions(worker: str) -> list[int]:
    """Those with something to send that no other worker holds, longest waiting first."""
    db = database.connection()
    now = clock.now_sql(db.vendor)
    # A subquery, not a join: planners would scan every endpoint to match a handful.
    found = rows.select(
        db,
        f"""SELECT front.id FROM ({fronts_sql(db.vendor)}) front WHERE (
            SELECT front.due_at <= {now} AND s.deleted_at IS NULL
                AND (p.worker = %s OR p.leased_until <= {now})
                AND (front.due_at <= {clock.literal(AT_ONCE, db.vendor)}
                     OR {_IS_OPEN.format(now=now)})
            FROM django_webhooks_endpoint p
            JOIN django_webhooks_subscription s ON s.id = p.subscription_id
            WHERE p.subscription_id = front.id
        ) ORDER BY front.due_at""",
        [worker],
    )
    return [id_ for (id_,) in found]


def due_deliveries(
    limits: Mapping[int, int], in_flight: Mapping[int, Collection[int]]
) -> dict[int, list[Due]]:
    """The front of each subscription's queue, past the deliveries that are on their way."""
    db = database.connection()
    front = f"""
        SELECT subscription_id, id,
            {_text(db, "uuid")} AS uuid, {_text(db, "event_id")} AS event_id,
            COALESCE((SELECT size FROM django_webhooks_event e WHERE e.id = d.event_id), 0) AS size,
            failures, attempt_count, is_test,
            due_at <= {clock.literal(AT_ONCE, db.vendor)} AS at_once
        FROM django_webhooks_delivery d {_QUEUE_INDEX if db.vendor == "mysql" else ""}
        WHERE subscription_id = {{id}} AND due_at <= {clock.now_sql(db.vendor)} AND {{skip}}
        ORDER BY due_at, id LIMIT {{limit}}"""
    if db.vendor == "postgresql":
        skipped = ",".join([rows.id_list(ids) for ids in in_flight.values() if ids])
        each = front.format(id="w.id", limit="w.n", skip=f"id <> ALL('{{{skipped}}}'::bigint[])")
        # The outer limit keeps the estimate low, or the planner would stop to compile the query.
        statements = [
            f"""SELECT due.* FROM unnest('{{{rows.id_list(limits)}}}'::bigint[],
                                         '{{{rows.id_list(limits.values())}}}'::int[]) w (id, n),
            LATERAL (SELECT * FROM ({each}) front LIMIT {max(limits.values())}) due"""
        ]
    else:
        terms = (
            front.format(
                id=id_, limit=limit, skip=f"id NOT IN ({rows.id_list([0, *in_flight[id_]])})"
            )
            for id_, limit in limits.items()
        )
        statements = [
            " UNION ALL ".join(f"SELECT * FROM ({term}) front" for term in chunk)
            for chunk in iter(lambda: list(islice(terms, UNION_TERMS)), [])
        ]
    due = defaultdict(list)
    for statement in statements:
        for delivery in map(Due._make, rows.select(db, statement)):
            due[delivery.subscription_id].append(delivery)
    return due


def lease_checks(subscription_ids: Collection[int], worker: str) -> dict[int, LeaseCheck]:
    """Leaves out the subscriptions that were deleted, or whose lease this worker has lost."""
    db = database.connection()
    now = clock.now_sql(db.vendor)
    # As a filter, the lease makes PostgreSQL expect one row, and scan a table for each that comes.
    found = rows.select(
        db,
        f"""SELECT s.id, p.worker = %s AND p.leased_until > {now} AND s.deleted_at IS NULL,
            p.revision, {_IS_OPEN.format(now=now)}, p.failure_count, p.last_duration_ms
        FROM django_webhooks_endpoint p
        JOIN django_webhooks_subscription s ON s.id = p.subscription_id
        WHERE p.subscription_id IN ({rows.id_list(subscription_ids)})""",
        [worker],
    )
    return {id_: LeaseCheck(*rest) for id_, is_held, *rest in found if is_held}


def settings(subscription_ids: Collection[int]) -> list[tuple[Settings, list[StoredSecret]]]:
    """With their secrets, newest first. One statement, so a URL comes with its own secret."""
    db = database.connection()
    select = f"""SELECT {", ".join(f"s.{name}" for name in Settings._fields)},
            k.id AS secret_id, k.encrypted_value, k.expires_at
        FROM django_webhooks_subscription s JOIN django_webhooks_secret k ON {{owns}}
        WHERE s.id IN ({rows.id_list(subscription_ids)})"""
    own = select.format(owns="k.subscription_id = s.id")
    shared = select.format(
        owns="k.subscription_id IS NULL AND k.tenant_id = s.tenant_id AND k.profile = s.profile"
    )
    secrets = defaultdict(list)
    for *columns, _, value, expiry in rows.select(
        db, f"{own} UNION ALL {shared} ORDER BY secret_id DESC"
    ):
        secret = StoredSecret(value, expiry and clock.from_column(expiry, db.vendor))
        secrets[Settings(*columns)].append(secret)
    return list(secrets.items())


def payloads(event_ids: Collection[str]) -> dict[str, tuple[str, bytes]]:
    """Each event's type and data."""
    if not event_ids:
        return {}
    db = database.connection()
    ids = "','".join(event_ids).replace("-", "")
    found = rows.select(
        db,
        f"""SELECT {_text(db, "id")}, type, payload
        FROM django_webhooks_event WHERE id IN ('{ids}')""",
    )
    return {id_: (type_, payload.encode()) for id_, type_, payload in found}


def _text(db: BaseDatabaseWrapper, column: str) -> str:
    """A UUID as it goes on the wire. Making an object of each, only to print it, is costly."""
    if db.features.has_native_uuid_field:
        return f"CONCAT({column}, '')"
    groups = [f"SUBSTR({column}, {at})" for at in ("1, 8", "9, 4", "13, 4", "17, 4", "21")]
    if db.vendor == "sqlite":
        return " || '-' || ".join(groups)
    return f"CONCAT_WS('-', {', '.join(groups)})"
