"""Who listens, and storing what they are owed: for `emit`, and for events that are stored."""

import json
from collections import defaultdict
from collections.abc import Collection, Sequence
from datetime import datetime
from operator import attrgetter
from typing import NamedTuple, Self

from django.db.models import Model

from django_webhooks.models import clock, database
from django_webhooks.models.delivery import Delivery, Offer, Status
from django_webhooks.models.event import Event
from django_webhooks.models.held_event import HeldEvent
from django_webhooks.models.subscription import Subscription
from django_webhooks.models.tenant import digest
from django_webhooks.queue import rows

# Beside its id and its time.
EVENT_COLUMNS = (
    "tenant_id",
    "type",
    "payload",
    "version",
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
_ONE_TENANT = """django_webhooks_subscription s
    WHERE s.tenant_id = (SELECT id FROM django_webhooks_tenant WHERE digest = %s)
    AND s.deleted_at IS NULL"""
_JOINED_TENANTS = """django_webhooks_tenant t {join} django_webhooks_subscription s
    ON s.tenant_id = t.id AND s.deleted_at IS NULL WHERE t.digest IN ({digests})"""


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

    @classmethod
    def of(cls, subscription: Subscription) -> Self:
        return cls(
            id=subscription.pk,
            tenant_id=subscription.tenant_id,
            profile=subscription.profile,
            accepts_any_data=subscription.accepts_any_data,
            mode=subscription.mode,
            events=json.dumps(subscription.events),
            filter=json.dumps(subscription.filter) if subscription.filter else None,
            pinned_versions=json.dumps(subscription.pinned_versions or {}),
        )


class Audience(NamedTuple):
    by_tenant_key: dict[str, list[Interest]]
    tenant_ids: dict[str, int]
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

    @property
    def is_kept(self) -> bool:
        return self.event.tenant_id is not None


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


def audience(tenant_keys: Collection[str], *, with_unsubscribed: bool = False) -> Audience:
    """The subscriptions of these tenants, and the ids of the tenants that have any."""
    db = database.connection()
    keys = {digest(key): key for key in tenant_keys}
    # PostgreSQL plans a join for longer than it takes to run one.
    if len(keys) == 1 and not with_unsubscribed:
        tenant_columns = "NULL, s.tenant_id"
        source = _ONE_TENANT
    else:
        tenant_columns = "t.digest, t.id"
        join = "LEFT JOIN" if with_unsubscribed else "JOIN"
        source = _JOINED_TENANTS.format(join=join, digests=",".join(["%s"] * len(keys)))
    found = rows.select(
        db,
        f"""SELECT {clock.EPOCH_SQL[db.vendor]}, {tenant_columns}, s.id, s.profile,
            s.accepts_any_data, s.mode, s.events, s.filter, s.pinned_versions FROM {source}""",
        list(keys),
    )
    only_digest = next(iter(keys))
    interests = defaultdict(list)
    tenant_ids = {}
    for _, tenant_digest, tenant_id, id_, *columns in found:
        key = keys[tenant_digest or only_digest]
        tenant_ids[key] = tenant_id
        if id_ is not None:
            interests[key].append(Interest(id_, tenant_id, *columns))
    return Audience(interests, tenant_ids, clock.from_epoch(found[0][0] if found else None))


def store(new: Sequence[NewEvent], due_at: datetime) -> None:
    """Inserts the events that are not stored yet, and one delivery for each subscriber."""
    db = database.connection()
    events = [
        (event.id.hex, clock.to_column(event.created_at, db.vendor), *_event_values(event))
        for event in map(attrgetter("event"), new)
        if event._state.adding
    ]
    owed = [(item.event, item.subscribers) for item in new]
    writes = rows.Writes(db)
    _insert(writes, Event, ("id", "created_at", *EVENT_COLUMNS), events)
    _insert(writes, Delivery, _NewDelivery._fields, _deliveries(owed, due_at, db.vendor))
    writes.finish()
    for item in new:
        item.event._state.adding = False
        item.event._state.db = db.alias


def add_deliveries(
    subscription_id: int, owed: Sequence[tuple[Event, Subscriber]], due_at: datetime
) -> int:
    """For stored events, in this order. Skips those that have one or are gone, and counts the rest.

    The caller holds the subscription's lock, so no other such call adds one meanwhile.
    """
    if not owed:
        return 0
    db = database.connection()
    ids = [event.pk for event, _ in owed]
    # The lock keeps the purge from deleting an event that is about to get a delivery.
    stored = Event.objects.filter(pk__in=ids).order_by("pk").select_for_update()
    lacking = set(stored.values_list("pk", flat=True))
    # In this order: a hold is deleted in the transaction that stores its deliveries.
    lacking -= HeldEvent.objects.stored_events_for(subscription_id)
    earlier = Delivery.objects.filter(event__in=ids).values_list("event", "subscription")
    # Narrowed here, or a planner may read all that subscription's deliveries by another index.
    lacking -= {event_id for event_id, whose in earlier if whose == subscription_id}
    new = {event.pk: (event, [subscriber]) for event, subscriber in owed if event.pk in lacking}
    deliveries = _deliveries(list(new.values()), due_at, db.vendor)
    writes = rows.Writes(db)
    _insert(writes, Delivery, _NewDelivery._fields, deliveries)
    writes.finish()
    return len(deliveries)


def _deliveries(
    owed: Sequence[tuple[Event, Sequence[Subscriber]]], due_at: datetime, vendor: str
) -> list[_NewDelivery]:
    due = clock.to_column(due_at, vendor)
    ids = iter(clock.new_ids(clock.seconds(), sum(len(subscribers) for _, subscribers in owed)))
    deliveries = []
    for event, subscribers in owed:
        event_id = event.id.hex
        created_at = clock.to_column(event.created_at, vendor)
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
            for subscriber in subscribers
        ]
    return deliveries


def _insert(
    writes: rows.Writes, model: type[Model], names: Sequence[str], new: Sequence[rows.Values]
) -> None:
    # For the single row of an ordinary save, plain values cost half of what JSON does.
    if len(new) == 1:
        into = f"INSERT INTO {model._meta.db_table} ({', '.join(names)})"
        writes.add(f"{into} VALUES ({', '.join(['%s'] * len(names))})", new[0])
    else:
        writes.insert(model, names, new)
