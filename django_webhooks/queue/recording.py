"""Writing down what came of a batch of requests. The caller opens the transaction."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, field, fields
from datetime import datetime
from operator import attrgetter
from typing import Any, NamedTuple

from django.db.backends.base.base import BaseDatabaseWrapper

from django_webhooks.models import Attempt, Delivery, Endpoint, Status, clock, database
from django_webhooks.queue import leases, rows


@dataclass(slots=True)
class Health:
    """The columns of `Endpoint` that attempts depend on or change."""

    subscription_id: int
    revision: int
    worker: str
    disabled_at: datetime | None
    disabled_reason: str
    resume_at: datetime | None
    failure_count: int
    failing_since: datetime | None
    excused_failures: int
    excused_seconds: float
    confirmed: bool
    incident: str
    last_success_at: datetime | None
    last_failure_at: datetime | None
    last_failure_reason: str
    last_failure_status: int | None
    last_duration_ms: int | None
    tally: str
    hour: int
    hour_successes: int
    hour_failures: int


@dataclass(slots=True)
class DeliveryState:
    """The columns of `Delivery` that a failed attempt changes."""

    id: int
    status: str
    due_at: datetime | None
    offer: int | None
    failures: int
    attempt_count: int
    last_attempt_at: datetime | None
    delivered_at: datetime | None


class NewAttempt(NamedTuple):
    id: str
    delivery_id: int
    subscription_id: int
    tenant_id: int
    number: int
    masked_url: str
    started_at: float
    duration_ms: int
    status_code: int | None
    reason: str
    phase: str | None
    detail: str
    response_excerpt: str


HEALTH_COLUMNS = [each.name for each in fields(Health)]
DELIVERY_COLUMNS = [each.name for each in fields(DeliveryState)]


@dataclass(repr=False)
class Changes:
    """The rows of a batch: read by `begin`, changed in place, and written by `save`."""

    healths: dict[int, Health]
    states: dict[int, DeliveryState] = field(default_factory=dict)
    attempts: list[NewAttempt] = field(default_factory=list)
    # Ids of deliveries. Polling stops offering the first kind, and goes on offering the second.
    delivered: list[int] = field(default_factory=list)
    delivered_and_offered: list[int] = field(default_factory=list)

    def __post_init__(self) -> None:
        self.healths_as_read = list(map(attrgetter(*HEALTH_COLUMNS), self.healths.values()))


def begin(subscription_ids: Collection[int]) -> Changes:
    """Locks the endpoints. It leaves out those that are gone, or that someone else has locked."""
    db = database.connection()
    is_asked, ids = rows.among(db, "subscription_id", subscription_ids)
    found = leases.lock_endpoints(db, ", ".join(HEALTH_COLUMNS), is_asked, ids)
    healths = [Health(*_aware(db, row)) for row in found]
    return Changes({health.subscription_id: health for health in healths})


def read_states(delivery_ids: Collection[int]) -> dict[int, DeliveryState]:
    if not delivery_ids:
        return {}
    db = database.connection()
    is_asked, ids = rows.among(db, "id", delivery_ids)
    sql = f"SELECT {', '.join(DELIVERY_COLUMNS)} FROM django_webhooks_delivery WHERE {is_asked}"
    states = [DeliveryState(*_aware(db, row)) for row in rows.select(db, sql, ids)]
    return {state.id: state for state in states}


def save(changes: Changes, now: datetime) -> None:
    db = database.connection()
    writes = rows.Writes(db)
    writes.insert(Attempt, NewAttempt._fields, changes.attempts)
    _mark_delivered(db, writes, changes.delivered, now, offer="NULL")
    _mark_delivered(db, writes, changes.delivered_and_offered, now, offer="offer")
    writes.update(Delivery, DELIVERY_COLUMNS, _values(changes.states.values(), DELIVERY_COLUMNS))
    if changed := _changed_columns(changes):
        names = ["subscription_id", *changed]
        writes.update(Endpoint, names, _values(changes.healths.values(), names))
    writes.finish()


def _mark_delivered(
    db: BaseDatabaseWrapper, writes: rows.Writes, delivery_ids: list[int], now: datetime, offer: str
) -> None:
    if not delivery_ids:
        return
    is_delivered, ids = rows.among(db, "id", delivery_ids)
    moment = clock.to_column(now, db.vendor)
    writes.add(
        f"""UPDATE django_webhooks_delivery
        SET status = '{Status.DELIVERED}', due_at = NULL, offer = {offer},
            attempt_count = attempt_count + 1, last_attempt_at = %s, delivered_at = %s
        WHERE {is_delivered}""",
        [moment, moment, *ids],
    )


def _changed_columns(changes: Changes) -> list[str]:
    """Of the endpoints. Successes change only a few."""
    before = zip(*changes.healths_as_read, strict=True)
    after = zip(*_values(changes.healths.values(), HEALTH_COLUMNS), strict=True)
    return [
        name for name, old, new in zip(HEALTH_COLUMNS, before, after, strict=False) if old != new
    ]


def _values(records: Iterable[object], names: Sequence[str]) -> list[rows.Values]:
    return list(map(attrgetter(*names), records))


def _aware(db: BaseDatabaseWrapper, row: Sequence[Any]) -> list[Any]:
    return [clock.from_column(v, db.vendor) if isinstance(v, datetime) else v for v in row]
