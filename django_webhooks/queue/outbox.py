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

# Beside its id and its time.
EVENT_COLUMNS = (
    "tenant_id",
    "type",
    "payload",
    "other_payloads",
    "size",
    "reference",
    "subject",
    "subject_key",
    "object_type",
    "object_id",
    "idempotency_digest",
)
_event_values = attrgetter(*EVENT_COLUMNS)
_ONE_TENANT = "WHERE s.tenant_id = (SELECT id FROM django_webhooks_tenant WHERE digest = %s)"
_MANY_TENANTS = "JOIN django_webhooks_tenant t ON t.id = s.tenant_id WHERE t.digest IN ({})"


class Interest(NamedTuple):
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
    by_tenant_key: dict[str, list[Interest]]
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


class _NewDelivery(NamedTuple):
    uuid: str
    event_id: str
    subscription_id: int
    tenant_id: int
    version: str | None
    status: str
    offer: int | None
    due_at: str | None
    created_at: str
    is_test: bool = False
    failures: int = 0
    attempt_count: int = 0


def audience(tenant_keys: Collection[str]) -> Audience:
    """The subscriptions of these tenants."""
    db = database.connection()
    keys = {digest(key): key for key in tenant_keys}
    # PostgreSQL plans a join for longer than it takes to run one.
    if len(keys) == 1:
        tenant_column = "NULL"
        source = _ONE_TENANT
    else:
        tenant_column = "t.digest"
        source = _MANY_TENANTS.format(",".join(["%s"] * len(keys)))
    found = rows.select(
        db,
        f"""SELECT {clock.EPOCH_SQL[db.vendor]}, {tenant_column}, s.id, s.tenant_id, s.profile,
            s.accepts_any_data, s.mode, s.events, s.filter, s.pinned_versions
        FROM django_webhooks_subscription s {source} AND s.deleted_at IS NULL""",
        list(keys),
    )
    only_digest = next(iter(keys))
    interests = defaultdict(list)
    for _, tenant_digest, *columns in found:
        interests[keys[tenant_digest or only_digest]].append(Interest(*columns))
    return Audience(interests, clock.from_epoch(found[0][0] if found else None))


def store(new: Sequence[NewEvent], due_at: datetime) -> None:
    """Inserts the events that are not stored yet, and one delivery for each subscriber."""
    db = database.connection()
    due = clock.to_column(due_at, db.vendor)
    ids = iter(clock.new_ids(clock.seconds(), sum(len(item.subscribers) for item in new)))
    events = []
    deliveries = []
    for item in new:
        event = item.event
        event_id = event.id.hex
        created_at = clock.to_column(event.created_at, db.vendor)
        if event._state.adding:
            events.append((event_id, created_at, *_event_values(event)))
        deliveries += [
            _NewDelivery(
                uuid=next(ids),
                event_id=event_id,
                subscription_id=subscriber.id,
                tenant_id=event.tenant_id,
                version=subscriber.version,
                status=subscriber.status.value,
                offer=subscriber.offer and subscriber.offer.value,
                due_at=due if subscriber.status is Status.PENDING else None,
                created_at=created_at,
            )
            for subscriber in item.subscribers
        ]
    writes = rows.Writes(db)
    _insert(writes, Event, ("id", "created_at", *EVENT_COLUMNS), events)
    _insert(writes, Delivery, _NewDelivery._fields, deliveries)
    writes.finish()
    for item in new:
        item.event._state.adding = False
        item.event._state.db = db.alias


def _insert(
    writes: rows.Writes, model: type[Model], names: Sequence[str], new: Sequence[rows.Values]
) -> None:
    # For the single row of an ordinary save, plain values cost half of what JSON does.
    if len(new) == 1:
        into = f"INSERT INTO {model._meta.db_table} ({', '.join(names)})"
        writes.add(f"{into} VALUES ({', '.join(['%s'] * len(names))})", new[0])
    else:
        writes.insert(model, names, new)
