"""The queries by which a worker reads the push queue."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime
from itertools import chain
from math import inf
from typing import NamedTuple

from django.db.backends.base.base import BaseDatabaseWrapper

from django_webhooks.models import clock, database
from django_webhooks.models.delivery import AT_ONCE
from django_webhooks.models.endpoint import sendable_sql
from django_webhooks.models.event import payload_for
from django_webhooks.queue import prepared, rows

# A place in a queue: a due time and a delivery's id.
Position = tuple[datetime, int]
START: Position = (AT_ONCE, 0)
# SQLite allows 500 terms in a compound SELECT.
UNION_TERMS = 200
# Unforced, MariaDB reads through a subscription's whole history to reach its queue.
QUEUE_INDEX = "FORCE INDEX (webhooks_delivery_queue)"

_IS_OPEN = f"({sendable_sql('p', 's')} AND (p.resume_at IS NULL OR p.resume_at <= {{now}}))"
_STATES = f"""SELECT s.id, s.tenant_id, p.revision, {_IS_OPEN}, s.max_in_flight,
        p.failure_count, p.excused_failures, p.last_duration_ms {{more}}
    FROM django_webhooks_endpoint p
    JOIN django_webhooks_subscription s ON s.id = p.subscription_id
    WHERE {{which}}"""


class State(NamedTuple):
    """What may change about a subscription between two of its turns."""

    id: int
    tenant_id: int
    revision: int
    is_open: bool
    max_in_flight: int
    failure_count: int
    excused_failures: int
    last_duration_ms: int | None


@dataclass(slots=True, repr=False)
class Due:
    """A delivery whose time has come."""

    subscription_id: int
    id: int
    due_at: str
    at_once: bool
    uuid: str
    event_id: str
    failures: int
    attempt_count: int
    is_test: bool
    version: str | None
    type: str
    size: int
    # None until `read_payloads`, unless it is small.
    payload: str | None

    @property
    def has_event(self) -> bool:
        """Whether its event existed when the queue was read."""
        return self.type is not None

    @property
    def position(self) -> Position:
        moment = datetime.fromisoformat(self.due_at)
        return moment.replace(tzinfo=moment.tzinfo or UTC), self.id


@dataclass(slots=True, repr=False)
class Settings:
    """What sending needs of a subscription."""

    id: int
    revision: int
    tenant_id: int
    tenant_key: str
    profile: str
    mode: str
    masked_url: str
    encrypted_url: str
    encrypted_headers: str
    encrypted_oauth2: str
    encrypted_client_certificate: str
    auth: str
    rate_limit: int | None
    ordered: bool
    contact_email: str
    metadata: str
    # Newest first: each encrypted, with the Unix time at which it expires.
    secrets: list[tuple[str, float]] = field(default_factory=list)


def due_subscriptions(among: Collection[int] | None = None) -> list[State]:
    """Those that have something to send. Without `among` it reads every running endpoint."""
    if among is not None and not among:
        return []
    db = database.connection()
    now = clock.now_sql(db.vendor)
    at_once = clock.literal(AT_ONCE, db.vendor)
    if among is not None:
        conditions = [f"p.subscription_id IN ({rows.id_list(among)})"]
    elif (front := _earliest_due(db, now)) is None:
        return []
    else:
        prepared.allow_scans(db)
        conditions = [sendable_sql("p", "s")]
        if front:
            by_hand = f"SELECT subscription_id {_by_time(db)} due_at = {at_once}"
            conditions.append(f"p.subscription_id IN ({by_hand}) AND NOT ({conditions[0]})")
    # Unlike EXISTS, this stays one index probe for each whatever the planner estimates.
    has_due = f"""(SELECT 1 FROM django_webhooks_delivery d {_queue_index(db)}
        WHERE d.subscription_id = s.id
            AND d.due_at <= CASE WHEN {_IS_OPEN.format(now=now)} THEN {now} ELSE {at_once} END
        ORDER BY d.due_at LIMIT 1) = 1"""
    found = []
    for condition in conditions:
        which = f"{condition} AND s.deleted_at IS NULL AND {has_due}"
        found += rows.select(db, _STATES.format(now=now, more="", which=which))
    return list(map(State._make, found))


def _earliest_due(db: BaseDatabaseWrapper, now: str) -> bool | None:
    """Whether the oldest due delivery was sent by hand, or None if none is due."""
    found = rows.select(
        db,
        f"""SELECT due_at <= {clock.literal(AT_ONCE, db.vendor)}
        {_by_time(db)} due_at <= {now} ORDER BY due_at LIMIT 1""",
    )
    return bool(found[0][0]) if found else None


def came_due(since: datetime) -> tuple[set[int], set[int]]:
    """The subscriptions whose delivery or pause came due since, and those sent to by hand."""
    db = database.connection()
    lately = f"BETWEEN {clock.literal(since, db.vendor)} AND {clock.now_sql(db.vendor)}"
    found = rows.select(
        db,
        f"""SELECT subscription_id, 0 {_by_time(db)} due_at {lately}
        UNION SELECT subscription_id, 0 FROM django_webhooks_endpoint WHERE resume_at {lately}
        UNION SELECT subscription_id, 1 {_by_time(db)}
            due_at = {clock.literal(AT_ONCE, db.vendor)}""",
    )
    return {id_ for id_, by_hand in found if not by_hand}, {i for i, by_hand in found if by_hand}


def state_of(subscription_id: int) -> State:
    db = database.connection()
    which = f"s.id = {subscription_id:d}"
    sql = _STATES.format(now=clock.now_sql(db.vendor), more="", which=which)
    return State._make(rows.select(db, sql)[0])


def leased_states(subscription_ids: Collection[int], worker: str) -> dict[int, State]:
    """Leaves out the subscriptions that were deleted, or whose lease this worker has lost."""
    if not subscription_ids:
        return {}
    db = database.connection()
    now = clock.now_sql(db.vendor)
    # As a filter, the lease makes PostgreSQL expect one row, and scan a table for each that comes.
    is_held = f", p.worker = %s AND p.leased_until > {now} AND s.deleted_at IS NULL"
    which, ids = rows.among(db, "p.subscription_id", subscription_ids)
    sql = _STATES.format(now=now, more=is_held, which=which)
    found = prepared.run(db, sql, [worker, *ids])
    return {row[0]: State._make(row[:-1]) for row in found if row[-1]}


def due_deliveries(
    reads: Sequence[tuple[int, Position, int, Collection[int]]], small: int
) -> dict[int, list[Due]]:
    """The front of each queue, with the payloads of fewer than `small` bytes.

    A read is a subscription, where to start, how many to take, and the deliveries to pass over.
    """
    db = database.connection()
    text = "CHAR" if db.vendor == "mysql" else "TEXT"
    columns = f"""d.subscription_id, d.id, CAST(d.due_at AS {text}) AS due_at,
        d.due_at <= {clock.literal(AT_ONCE, db.vendor)} AS at_once,
        {_text(db, "d.uuid")} AS uuid, {_text(db, "d.event_id")} AS event_id,
        d.failures, d.attempt_count, d.is_test, d.version, e.type, COALESCE(e.size, 0) AS size,
        CASE WHEN e.size < {small:d} AND d.version IS NULL THEN e.payload END AS payload"""
    is_due = f"d.due_at <= {clock.now_sql(db.vendor)}"
    if db.vendor == "postgresql":
        ids, positions, limits, in_flight = zip(*reads, strict=True)
        times, after_ids = zip(*positions, strict=True)
        skipped = list(chain.from_iterable(in_flight))
        # Each LIMIT keeps the planner on the indexes, and from stopping to compile the query.
        found = prepared.run(
            db,
            f"""SELECT {columns}
            FROM unnest(%s::bigint[], %s::int[], %s::timestamptz[], %s::bigint[])
                w (id, n, due_at, after)
            CROSS JOIN LATERAL (SELECT * FROM (
                SELECT * FROM django_webhooks_delivery d
                WHERE d.subscription_id = w.id AND (d.due_at, d.id) > (w.due_at, w.after)
                    AND {is_due} AND d.id NOT IN (SELECT unnest(%s::bigint[]))
                ORDER BY d.due_at, d.id LIMIT w.n
            ) front LIMIT %s) d
            LEFT JOIN LATERAL (
                SELECT type, size, payload FROM django_webhooks_event WHERE id = d.event_id LIMIT 1
            ) e ON TRUE""",
            [
                *map(rows.array, (ids, limits, times, after_ids, skipped)),
                max(limits),
            ],
        )
    else:
        found, terms = [], []
        for id_, (due_at, after), limit, skip in reads:
            at = clock.literal(due_at, db.vendor)
            terms.append(
                f"""SELECT * FROM (SELECT {columns}
                FROM django_webhooks_delivery d {_queue_index(db)}
                LEFT JOIN django_webhooks_event e ON e.id = d.event_id
                WHERE d.subscription_id = {id_:d} AND {is_due} AND d.due_at >= {at}
                    AND (d.due_at > {at} OR d.id > {after:d})
                    AND d.id NOT IN ({rows.id_list([0, *skip])})
                ORDER BY d.due_at, d.id LIMIT {limit:d}) front"""
            )
        for start in range(0, len(terms), UNION_TERMS):
            found += rows.select(db, " UNION ALL ".join(terms[start : start + UNION_TERMS]))
    due = defaultdict(list)
    for row in found:
        due[row[0]].append(Due(*row))
    return due


def read_payloads(deliveries: Sequence[Due]) -> None:
    """Fills in each one's `payload`, unless its event is gone."""
    if not deliveries:
        return
    db = database.connection()
    ids = "','".join({due.event_id for due in deliveries}).replace("-", "")
    found = rows.select(
        db,
        f"""SELECT {_text(db, "id")}, payload, other_payloads
        FROM django_webhooks_event WHERE id IN ('{ids}')""",
    )
    events = {id_: payloads for id_, *payloads in found}
    for due in deliveries:
        if due.event_id in events:
            payload, others = events[due.event_id]
            due.payload = payload_for(payload, others, due.version)


def settings(subscription_ids: Collection[int], now: float) -> list[Settings]:
    """One statement, so that a URL comes with its own secret and revision."""
    if not subscription_ids:
        return []
    db = database.connection()
    metadata = "s.metadata::text" if db.vendor == "postgresql" else "s.metadata"
    select = f"""SELECT s.id, p.revision, s.tenant_id, t.{db.ops.quote_name("key")},
            s.profile, s.mode, s.masked_url, s.encrypted_url, s.encrypted_headers,
            s.encrypted_oauth2, s.encrypted_client_certificate, s.auth, s.rate_limit, s.ordered,
            s.contact_email, {metadata}, k.id AS secret_id, k.encrypted_value, k.expires_at
        FROM django_webhooks_subscription s JOIN django_webhooks_tenant t ON t.id = s.tenant_id
        JOIN django_webhooks_endpoint p ON p.subscription_id = s.id
        {{}} WHERE s.id IN ({rows.id_list(subscription_ids)})"""
    own = select.format("LEFT JOIN django_webhooks_secret k ON k.subscription_id = s.id")
    shared = select.format(
        """JOIN django_webhooks_secret k
        ON k.subscription_id IS NULL AND k.tenant_id = s.tenant_id AND k.profile = s.profile"""
    )
    found: dict[int, Settings] = {}
    for *columns, _, value, expiry in rows.select(
        db, f"{own} UNION ALL {shared} ORDER BY secret_id DESC"
    ):
        secrets = found.setdefault(columns[0], Settings(*columns)).secrets
        until = clock.from_column(expiry, db.vendor).timestamp() if expiry else inf
        if value and until > now:
            secrets.append((value, until))
    return list(found.values())


def _by_time(db: BaseDatabaseWrapper) -> str:
    """Starts a search of all queues, with the condition that opens `webhooks_delivery_due`."""
    opener = "failures >= 0 AND" if db.features.supports_partial_indexes else ""
    return f"FROM django_webhooks_delivery WHERE {opener}"


def _queue_index(db: BaseDatabaseWrapper) -> str:
    return QUEUE_INDEX if db.vendor == "mysql" else ""


def _text(db: BaseDatabaseWrapper, column: str) -> str:
    """A UUID as it goes on the wire. Making an object of each, only to print it, is costly."""
    if db.vendor == "postgresql":
        return f"{column}::text"
    if db.features.has_native_uuid_field:
        return f"CONCAT({column}, '')"
    groups = [f"SUBSTR({column}, {at})" for at in ("1, 8", "9, 4", "13, 4", "17, 4", "21")]
    if db.vendor == "sqlite":
        return " || '-' || ".join(groups)
    return f"CONCAT_WS('-', {', '.join(groups)})"
