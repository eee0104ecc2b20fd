"""Reading what a worker sends: the front of each queue, its payloads, and the settings.

Error trackers send local variables. The records that hold secrets or data are therefore not
tuples, and have no `repr` that shows them.
"""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime
from math import inf
from typing import NamedTuple

from django.db.backends.base.base import BaseDatabaseWrapper

from django_webhooks.models import clock, database
from django_webhooks.models.delivery import AT_ONCE
from django_webhooks.models.endpoint import WITH_SUBSCRIPTION_SQL
from django_webhooks.models.event import payload_for
from django_webhooks.queue import finding, leases, rows

# A payload up to this size is read with its delivery. A larger one waits until it has room.
SMALL_PAYLOAD = 6 * 1024
# A subscription's largest `max_in_flight`, and one more. PostgreSQL cannot foresee each queue's own
# limit: without this one it expects a tenth of a backlog, and stops to compile the query.
LONGEST_READ = 101
# SQLite allows 500 terms in a compound SELECT.
UNION_TERMS = 200


class Position(NamedTuple):
    """A place in a queue."""

    due_at: datetime
    delivery_id: int


START = Position(AT_ONCE, 0)


class Wanted(NamedTuple):
    """What to read of one queue."""

    subscription_id: int
    after: Position
    limit: int
    in_flight: Collection[int]


@dataclass(slots=True, repr=False)
class Due:
    """A delivery whose time has come."""

    id: int
    due_at: str
    is_by_hand: bool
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
        return Position(moment.replace(tzinfo=moment.tzinfo or UTC), self.id)


@dataclass(slots=True, repr=False)
class Front:
    """What may be sent of a queue, and a revision of its subscription that is no older."""

    revision: int
    deliveries: list[Due]


@dataclass(slots=True, repr=False)
class EncryptedSecret:
    value: str
    expires: float  # Unix time


@dataclass(slots=True, repr=False)
class Settings:
    """What sending needs of a subscription, as of one revision."""

    id: int
    revision: int
    failure_count: int
    excused_failures: int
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
    max_in_flight: int
    rate_limit: int | None
    ordered: bool
    contact_email: str
    metadata: str
    # Newest first.
    secrets: list[EncryptedSecret] = field(default_factory=list)


def read_fronts(wanted: Sequence[Wanted], worker: str) -> dict[int, Front]:
    """By subscription. It leaves out those that were deleted, or whose lease the worker lacks."""
    db = database.connection()
    if db.vendor == "postgresql":
        return _read_laterally(db, wanted, worker)
    return _read_by_union(db, wanted, worker)


def _read_laterally(
    db: BaseDatabaseWrapper, wanted: Sequence[Wanted], worker: str
) -> dict[int, Front]:
    is_waiting, in_flight = rows.not_among(
        db, "d.id", (id_ for each in wanted for id_ in each.in_flight)
    )
    found = rows.select(
        db,
        f"""SELECT w.id, p.revision, {_due_columns(db)}
        FROM unnest(%s::bigint[], %s::int[], %s::timestamptz[], %s::bigint[])
            w (id, most, due_at, delivery_id)
        JOIN ({WITH_SUBSCRIPTION_SQL}) ON p.subscription_id = w.id
        LEFT JOIN LATERAL (SELECT * FROM (
            SELECT * FROM django_webhooks_delivery d
            WHERE d.subscription_id = w.id AND (d.due_at, d.id) > (w.due_at, w.delivery_id)
                AND d.due_at <= {finding.cutoff_sql(db)} AND {is_waiting}
            ORDER BY d.due_at, d.id LIMIT w.most
        ) front LIMIT {LONGEST_READ}) d ON TRUE
        LEFT JOIN LATERAL (
            SELECT type, size, payload FROM django_webhooks_event WHERE id = d.event_id LIMIT 1
        ) e ON TRUE
        WHERE s.deleted_at IS NULL AND {leases.is_held_sql(db)}""",
        [
            rows.id_array(each.subscription_id for each in wanted),
            rows.id_array(each.limit for each in wanted),
            "{" + ",".join(each.after.due_at.isoformat() for each in wanted) + "}",
            rows.id_array(each.after.delivery_id for each in wanted),
            *in_flight,
            worker,
        ],
    )
    fronts: dict[int, Front] = {}
    for subscription_id, revision, *columns in found:
        if subscription_id not in fronts:
            fronts[subscription_id] = Front(revision, [])
        due = Due(*columns)
        if due.id is not None:
            fronts[subscription_id].deliveries.append(due)
    return fronts


def _read_by_union(
    db: BaseDatabaseWrapper, wanted: Sequence[Wanted], worker: str
) -> dict[int, Front]:
    """For the databases that have no lateral join."""
    columns = _due_columns(db)
    now = clock.now_sql(db.vendor)
    terms = []
    for each in wanted:
        due_at = clock.literal(each.after.due_at, db.vendor)
        is_waiting, _ = rows.not_among(db, "d.id", each.in_flight)
        terms.append(
            f"""SELECT * FROM (SELECT d.subscription_id, {columns}
            FROM django_webhooks_delivery d {finding.queue_index_sql(db)}
            LEFT JOIN django_webhooks_event e ON e.id = d.event_id
            WHERE d.subscription_id = {each.subscription_id:d} AND {is_waiting}
                AND d.due_at BETWEEN {due_at} AND {now}
                AND (d.due_at > {due_at} OR d.id > {each.after.delivery_id:d})
            ORDER BY d.due_at, d.id LIMIT {each.limit:d}) front"""
        )
    found = []
    for start in range(0, len(terms), UNION_TERMS):
        found += rows.select(db, " UNION ALL ".join(terms[start : start + UNION_TERMS]))

    # After the deliveries, so that no event is sent under settings that are older than it.
    held = rows.select(
        db,
        f"""SELECT s.id, p.revision, {finding.cutoff_sql(db)} > {clock.literal(AT_ONCE, db.vendor)}
        FROM {WITH_SUBSCRIPTION_SQL}
        WHERE s.id IN ({rows.id_list(each.subscription_id for each in wanted)})
            AND s.deleted_at IS NULL AND {leases.is_held_sql(db)}""",
        [worker],
    )
    fronts = {id_: Front(revision, []) for id_, revision, _ in held}
    open_ids = {id_ for id_, _, is_open in held if is_open}
    for subscription_id, *values in found:
        due = Due(*values)
        if subscription_id in open_ids or (due.is_by_hand and subscription_id in fronts):
            fronts[subscription_id].deliveries.append(due)
    return fronts


def _due_columns(db: BaseDatabaseWrapper) -> str:
    """The fields of `Due`, from the delivery `d` and its event `e`."""
    text = "CHAR" if db.vendor == "mysql" else "TEXT"
    return f"""d.id, CAST(d.due_at AS {text}) AS due_at,
        d.due_at <= {clock.literal(AT_ONCE, db.vendor)} AS is_by_hand,
        {_uuid_text(db, "d.uuid")} AS uuid, {_uuid_text(db, "d.event_id")} AS event_id,
        d.failures, d.attempt_count, d.is_test, d.version, e.type, COALESCE(e.size, 0) AS size,
        CASE WHEN e.size < {SMALL_PAYLOAD} AND d.version IS NULL THEN e.payload END AS payload"""


def read_payloads(deliveries: Sequence[Due]) -> None:
    """Fills in each one's `payload`, unless its event is gone."""
    if not deliveries:
        return
    db = database.connection()
    ids = "','".join({due.event_id for due in deliveries}).replace("-", "")
    found = rows.select(
        db,
        f"""SELECT {_uuid_text(db, "id")}, payload, other_payloads
        FROM django_webhooks_event WHERE id IN ('{ids}')""",
    )
    events = {id_: payloads for id_, *payloads in found}
    for due in deliveries:
        if due.event_id in events:
            payload, others = events[due.event_id]
            due.payload = payload_for(payload, others, due.version)


def read_settings(subscription_ids: Collection[int], now: float) -> list[Settings]:
    """One statement, so that a URL comes with its own secret and revision."""
    if not subscription_ids:
        return []
    db = database.connection()
    metadata = "s.metadata::text" if db.vendor == "postgresql" else "s.metadata"
    is_asked, ids = rows.among(db, "s.id", subscription_ids)
    select = f"""SELECT s.id, p.revision, p.failure_count, p.excused_failures, s.tenant_id,
            t.{db.ops.quote_name("key")}, s.profile, s.mode, s.masked_url, s.encrypted_url,
            s.encrypted_headers, s.encrypted_oauth2, s.encrypted_client_certificate, s.auth,
            s.max_in_flight, s.rate_limit, s.ordered, s.contact_email, {metadata},
            k.id AS secret_id, k.encrypted_value, k.expires_at
        FROM {WITH_SUBSCRIPTION_SQL} JOIN django_webhooks_tenant t ON t.id = s.tenant_id"""
    found = rows.select(
        db,
        f"""{select} LEFT JOIN django_webhooks_secret k ON k.subscription_id = s.id
        WHERE {is_asked}
        UNION ALL
        {select} JOIN django_webhooks_secret k
            ON k.subscription_id IS NULL AND k.tenant_id = s.tenant_id AND k.profile = s.profile
        WHERE {is_asked}
        ORDER BY secret_id DESC""",
        [*ids, *ids],
    )
    by_id: dict[int, Settings] = {}
    for *columns, _, secret, expires_at in found:
        settings = Settings(*columns)
        settings = by_id.setdefault(settings.id, settings)
        expires = clock.from_column(expires_at, db.vendor).timestamp() if expires_at else inf
        if secret and expires > now:
            settings.secrets.append(EncryptedSecret(secret, expires))
    return list(by_id.values())


def _uuid_text(db: BaseDatabaseWrapper, column: str) -> str:
    """A UUID as it goes on the wire. Making an object of each, only to print it, is costly."""
    if db.vendor == "postgresql":
        return f"{column}::text"
    if db.features.has_native_uuid_field:
        return f"CONCAT({column}, '')"
    groups = [f"SUBSTR({column}, {at})" for at in ("1, 8", "9, 4", "13, 4", "17, 4", "21")]
    if db.vendor == "sqlite":
        return " || '-' || ".join(groups)
    return f"CONCAT_WS('-', {', '.join(groups)})"
