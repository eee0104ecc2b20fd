"""The queries of `emit`: who listens, and storing what they are owed."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from datetime import datetime
from typing import Any, NamedTuple

from django_webhooks.models import clock, database
from django_webhooks.models.delivery import Delivery, Offer, Status
from django_webhooks.models.event import Event
from django_webhooks.models.sql import rows
from django_webhooks.models.tenant import digest

_EVENT_COLUMNS = (
    *("tenant_id", "type", "payload", "other_payloads", "size", "reference"),
    *("subject", "subject_key", "object_type", "object_id", "idempotency_digest"),
)


class Listener(NamedTuple):
    """A subscription, as far as `emit` needs it. JSON is left as text, to be a cache's key."""

    id: int
    tenant_id: int
    profile: str
    accepts_any_data: bool
    mode: str
    events: str
    filter: str | None
    pinned_versions: str | None


class Audience(NamedTuple):
    by_tenant_key: dict[str, list[Listener]]
    # By the database's clock, so that a web server whose clock is off delays and reorders nothing.
    now: datetime


class Subscriber(NamedTuple):
    id: int
    status: Status
    offer: Offer | None
    version: str | None


class NewEvent(NamedTuple):
    event: Event
    tenant_key: str
    subscribers: Sequence[Subscriber]
    addressed_at: datetime


def audience(tenant_keys: Collection[str]) -> Audience:
    """The subscriptions of these tenants."""
    db = database.connection()
    keys = {digest(key): key for key in tenant_keys}
    found = rows.select(
        db,
        f"""SELECT {clock.EPOCH_SQL[db.vendor]}, t.digest, s.id, s.tenant_id, s.profile,
            s.accepts_any_data, s.mode, s.events, s.filter, s.pinned_versions
        FROM django_webhooks_subscription s JOIN django_webhooks_tenant t ON t.id = s.tenant_id
        WHERE t.digest IN ({", ".join(["%s"] * len(keys))}) AND s.deleted_at IS NULL""",
        list(keys),
    )
    listeners = defaultdict(list)
    for row in found:
        listeners[keys[row[1]]].append(Listener._make(row[2:]))
    return Audience(listeners, clock.from_epoch(found[0][0] if found else None))


def store(new: Sequence[NewEvent], due_at: datetime) -> None:
    """Inserts the events that are not stored yet, and one delivery for each subscriber."""
    db = database.connection()
    due = clock.to_column(due_at, db.vendor)
    ids = iter(clock.new_ids(clock.seconds(), sum(len(item.subscribers) for item in new)))
    events: list[dict[str, Any]] = []
    deliveries = []
    for event, _, subscribers, _ in new:
        event_id, created_at = event.id.hex, clock.to_column(event.created_at, db.vendor)
        if event._state.adding:
            columns = {column: getattr(event, column) for column in _EVENT_COLUMNS}
            events.append({"id": event_id, **columns, "created_at": created_at})
        deliveries += [
            {
                "uuid": next(ids),
                "event_id": event_id,
                "subscription_id": subscriber.id,
                "tenant_id": event.tenant_id,
                "is_test": False,
                "version": subscriber.version,
                "status": subscriber.status.value,
                "due_at": due if subscriber.status is Status.PENDING else None,
                "offer": subscriber.offer and subscriber.offer.value,
                "failures": 0,
                "attempt_count": 0,
                "created_at": created_at,
            }
            for subscriber in subscribers
        ]
    rows.insert(db, Event, events)
    rows.insert(db, Delivery, deliveries)
    for item in new:
        item.event._state.adding, item.event._state.db = False, db.alias
