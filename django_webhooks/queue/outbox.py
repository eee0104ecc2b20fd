"""The queries of `emit`: who listens, and storing what they are owed."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from datetime import datetime
from operator import attrgetter
from typing import NamedTuple

from django.db.models import Model

from django_webhooks.models import clock, database
from django_webhooks.models.delivery import Delivery, Offer, Status
from django_webhooks.models.event import Event
from django_webhooks.models.tenant import digest
from django_webhooks.queue import rows

EVENT_COLUMNS = (
    *("tenant_id", "type", "payload", "other_payloads", "size", "reference"),
    *("subject", "subject_key", "object_type", "object_id", "idempotency_digest"),
)
_DELIVERY_COLUMNS = (
    *("event_id", "tenant_id", "created_at", "is_test", "failures", "attempt_count"),
    *("uuid", "subscription_id", "version", "status", "offer", "due_at"),
)
_event_values = attrgetter(*EVENT_COLUMNS)
_ONE_TENANT = "WHERE s.tenant_id = (SELECT id FROM django_webhooks_tenant WHERE digest = %s)"
_MANY_TENANTS = "JOIN django_webhooks_tenant t ON t.id = s.tenant_id WHERE t.digest IN ({})"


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
    # PostgreSQL plans a join for longer than it takes to run one.
    if len(keys) == 1:
        digest_of_tenant, source = "NULL", _ONE_TENANT
    else:
        digest_of_tenant, source = "t.digest", _MANY_TENANTS.format(",".join(["%s"] * len(keys)))
    found = rows.select(
        db,
        f"""SELECT {clock.EPOCH_SQL[db.vendor]}, {digest_of_tenant}, s.id, s.tenant_id, s.profile,
            s.accepts_any_data, s.mode, s.events, s.filter, s.pinned_versions
        FROM django_webhooks_subscription s {source} AND s.deleted_at IS NULL""",
        list(keys),
    )
    listeners, first = defaultdict(list), next(iter(keys))
    for row in found:
        listeners[keys[row[1] or first]].append(Listener._make(row[2:]))
    return Audience(listeners, clock.from_epoch(found[0][0] if found else None))


def store(new: Sequence[NewEvent], due_at: datetime) -> None:
    """Inserts the events that are not stored yet, and one delivery for each subscriber."""
    db = database.connection()
    due_of = {Status.PENDING: clock.to_column(due_at, db.vendor), Status.POLLING: None}
    ids = iter(clock.new_ids(clock.seconds(), sum(len(item.subscribers) for item in new)))
    events, deliveries = [], []
    for event, _, subscribers, _ in new:
        event_id, created_at = event.id.hex, clock.to_column(event.created_at, db.vendor)
        if event._state.adding:
            events.append((event_id, created_at, *_event_values(event)))
        common = event_id, event.tenant_id, created_at, False, 0, 0
        deliveries += [
            (*common, next(ids), id_, version, status.value, offer and offer.value, due_of[status])
            for id_, status, offer, version in subscribers
        ]
    writes = rows.Writes(db)
    _insert(writes, Event, ("id", "created_at", *EVENT_COLUMNS), events)
    _insert(writes, Delivery, _DELIVERY_COLUMNS, deliveries)
    writes.finish()
    for item in new:
        item.event._state.adding, item.event._state.db = False, db.alias


def _insert(
    writes: rows.Writes, model: type[Model], names: Sequence[str], new: Sequence[rows.Values]
) -> None:
    # For the single row of an ordinary save, plain values cost half of what arrays do.
    if len(new) == 1:
        into = f"INSERT INTO {model._meta.db_table} ({', '.join(names)})"
        writes.add(f"{into} VALUES ({', '.join(['%s'] * len(names))})", new[0])
    else:
        writes.insert(model, names, new)
