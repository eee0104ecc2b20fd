"""The queries by which a worker writes down what happened."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass, fields
from datetime import datetime
from typing import Any

from django.db.backends.base.base import BaseDatabaseWrapper

from django_webhooks.models import clock
from django_webhooks.models.delivery import Delivery, Status
from django_webhooks.models.endpoint import Endpoint
from django_webhooks.models.sql import leases, rows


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
    incident: str
    last_success_at: datetime | None
    last_failure_at: datetime | None
    last_failure_reason: str
    last_failure_status: int | None
    last_duration_ms: int | None
    tally: str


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


_COLUMNS = {
    kind: [field.name for field in fields(kind)] for kind in (EndpointColumns, DeliveryColumns)
}


def lock_health(
    db: BaseDatabaseWrapper, subscription_ids: Collection[int]
) -> dict[int, EndpointColumns]:
    """Leaves out the endpoints that are gone, or that someone else has locked."""
    found = rows.select(
        db,
        f"""SELECT {", ".join(_COLUMNS[EndpointColumns])} FROM django_webhooks_endpoint
        WHERE subscription_id IN ({rows.id_list(subscription_ids)}) {leases.skip_locked(db)}""",
    )
    return {row[0]: EndpointColumns(*_loaded(db, row)) for row in found}


def save_health(db: BaseDatabaseWrapper, healths: Iterable[EndpointColumns]) -> None:
    rows.update(db, Endpoint, [_dumped(db, health) for health in healths])


def read_progress(
    db: BaseDatabaseWrapper, delivery_ids: Collection[int]
) -> dict[int, DeliveryColumns]:
    if not delivery_ids:
        return {}
    found = rows.select(
        db,
        f"""SELECT {", ".join(_COLUMNS[DeliveryColumns])} FROM django_webhooks_delivery
        WHERE id IN ({rows.id_list(delivery_ids)})""",
    )
    return {row[0]: DeliveryColumns(*_loaded(db, row)) for row in found}


def save_progress(db: BaseDatabaseWrapper, progress: Iterable[DeliveryColumns]) -> None:
    rows.update(db, Delivery, [_dumped(db, item) for item in progress])


def mark_delivered(
    db: BaseDatabaseWrapper, delivery_ids: Collection[int], at: datetime, *, keep_offer: bool
) -> None:
    if delivery_ids:
        moment = clock.literal(at, db.vendor)
        rows.execute(
            db,
            f"""UPDATE django_webhooks_delivery
            SET status = '{Status.DELIVERED}', due_at = NULL, attempt_count = attempt_count + 1,
                last_attempt_at = {moment}, delivered_at = {moment}
                {"" if keep_offer else ", offer = NULL"}
            WHERE id IN ({rows.id_list(delivery_ids)})""",
        )


def _loaded(db: BaseDatabaseWrapper, row: Iterable[Any]) -> list[Any]:
    return [clock.from_column(v, db.vendor) if isinstance(v, datetime) else v for v in row]


def _dumped(db: BaseDatabaseWrapper, item: EndpointColumns | DeliveryColumns) -> rows.Row:
    return {
        name: clock.to_column(v, db.vendor) if isinstance(v := getattr(item, name), datetime) else v
        for name in _COLUMNS[type(item)]
    }
