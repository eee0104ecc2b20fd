"""The queries by which a worker writes down what happened."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field, fields
from datetime import datetime
from operator import attrgetter
from typing import Any

from django.db.backends.base.base import BaseDatabaseWrapper

from django_webhooks.models import clock, database
from django_webhooks.models.attempt import Attempt
from django_webhooks.models.delivery import Delivery, Status
from django_webhooks.models.endpoint import Endpoint
from django_webhooks.models.subscription import Mode
from django_webhooks.queue import leases, rows


@dataclass(slots=True)
class EndpointColumns:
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
    stored: Sequence[Any]


@dataclass(slots=True)
class DeliveryColumns:
    """The columns of `Delivery` that a failed attempt changes."""

    id: int
    status: str
    due_at: datetime | None
    offer: int | None
    failures: int
    attempt_count: int
    last_attempt_at: datetime | None
    stored: Sequence[Any]


ATTEMPT_COLUMNS = (
    *("id", "delivery_id", "subscription_id", "tenant_id", "number", "masked_url", "started_at"),
    *("duration_ms", "status_code", "reason", "phase", "detail", "response_excerpt"),
)
# Before PostgreSQL splits a page of an index whose columns a statement does not set, it searches
# the page for dead rows. That saves disk in a trickle, and finds next to none in a backlog.
BACKLOG = 200
_KEYS = ", event_id = event_id, subscription_id = subscription_id, tenant_id = tenant_id"


@dataclass(repr=False)
class Changes:
    healths: dict[int, EndpointColumns]
    progress: dict[int, DeliveryColumns]
    # The values of `ATTEMPT_COLUMNS`, with the start as Unix time.
    attempts: list[tuple[Any, ...]] = field(default_factory=list)
    # The ids of deliveries, by the mode of their subscription.
    delivered: dict[str, list[int]] = field(default_factory=lambda: defaultdict(list))


_COLUMNS: dict[type, list[str]] = {
    kind: [each.name for each in fields(kind)[:-1]] for kind in (EndpointColumns, DeliveryColumns)
}


def lock_health(subscription_ids: Collection[int]) -> dict[int, EndpointColumns]:
    """Leaves out the endpoints that are gone, or that someone else has locked."""
    db = database.connection()
    found = leases.lock(db, ", ".join(_COLUMNS[EndpointColumns]), subscription_ids)
    return {row[0]: EndpointColumns(*_loaded(db, row)) for row in found}


def read_progress(delivery_ids: Collection[int]) -> dict[int, DeliveryColumns]:
    if not delivery_ids:
        return {}
    db = database.connection()
    found = rows.select(
        db,
        f"""SELECT {", ".join(_COLUMNS[DeliveryColumns])} FROM django_webhooks_delivery
        WHERE id IN ({rows.id_list(delivery_ids)})""",
    )
    return {row[0]: DeliveryColumns(*_loaded(db, row)) for row in found}


def save(changes: Changes, now: datetime) -> None:
    db = database.connection()
    writes = rows.Writes(db)
    writes.insert(Attempt, ATTEMPT_COLUMNS, changes.attempts)
    moment = clock.to_column(now, db.vendor)
    for mode, delivery_ids in changes.delivered.items():
        among, ids = rows.among(db, "id", delivery_ids)
        is_backlog = db.vendor == "postgresql" and len(delivery_ids) >= BACKLOG
        writes.add(
            f"""UPDATE django_webhooks_delivery
            SET status = '{Status.DELIVERED}', due_at = NULL, attempt_count = attempt_count + 1,
                last_attempt_at = %s, delivered_at = %s {_KEYS if is_backlog else ""}
                {", offer = NULL" if mode == Mode.WEBHOOK else ""}
            WHERE {among}""",
            [moment, moment, *ids],
        )
    for model, items in (
        (Delivery, changes.progress.values()),
        (Endpoint, changes.healths.values()),
    ):
        if names := _changed(items):
            writes.update(model, names, list(map(attrgetter(*names), items)))
    writes.finish()


def _changed(items: Collection[EndpointColumns] | Collection[DeliveryColumns]) -> list[str]:
    """The key, and the columns that any of them has changed. Each costs PostgreSQL time to plan."""
    if not items:
        return []
    names = _COLUMNS[type(next(iter(items)))]
    now = zip(*map(attrgetter(*names), items), strict=True)
    before = zip(*[item.stored for item in items], strict=True)
    changed = [name for name, new, old in zip(names, now, before, strict=True) if new != old]
    return changed and [names[0], *changed]


def _loaded(db: BaseDatabaseWrapper, row: Sequence[Any]) -> list[Any]:
    """The columns, and then the same again as `stored`."""
    values = [clock.from_column(v, db.vendor) if isinstance(v, datetime) else v for v in row]
    return [*values, values]
