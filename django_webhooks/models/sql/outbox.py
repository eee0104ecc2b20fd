"""The queries of `emit`: who listens, and storing what they are owed."""

import json
import time
from collections import defaultdict
from collections.abc import Collection, Sequence
from datetime import datetime
from functools import lru_cache
from typing import NamedTuple

from django_webhooks import registry
from django_webhooks.conf import conf
from django_webhooks.models import clock, database
from django_webhooks.models.delivery import Delivery, Offer, Status
from django_webhooks.models.event import Event
from django_webhooks.models.sql import rows
from django_webhooks.models.subscription import Mode
from django_webhooks.models.tenant import digest


class Subscriber(NamedTuple):
    id: int
    tenant_id: int
    status: Status
    offer: Offer | None


class Audience(NamedTuple):
    by_tenant_key: dict[str, list[Subscriber]]
    # By the database's clock, so that a web server whose clock is off delays and reorders nothing.
    now: datetime


class NewEvent(NamedTuple):
    event: Event
    subscribers: Sequence[Subscriber]


def audience(type_: registry.Declaration, tenant_keys: Collection[str]) -> Audience:
    """The subscriptions of these tenants that chose this type."""
    db = database.connection()
    keys = {digest(key): key for key in tenant_keys}
    found = rows.select(
        db,
        f"""SELECT {clock.EPOCH_SQL[db.vendor]}, t.digest, t.id,
            s.id, s.profile, s.accepts_any_data, s.mode, s.events
        FROM django_webhooks_subscription s JOIN django_webhooks_tenant t ON t.id = s.tenant_id
        WHERE t.digest IN ({", ".join(["%s"] * len(keys))}) AND s.deleted_at IS NULL""",
        list(keys),
    )
    polled = {name: profile.polling for name, profile in conf.profiles.items()}
    subscribers = defaultdict(list)
    for _, tenant_digest, tenant_id, id_, profile, any_data, mode, patterns in found:
        if type_.fits(profile, any_data) and _chose(patterns, type_.name):
            offer = Offer.STANDBY if mode == Mode.WEBHOOK else Offer.OPEN
            subscribers[keys[tenant_digest]].append(
                Subscriber(
                    id_,
                    tenant_id,
                    Status.POLLING if mode == Mode.POLLING else Status.PENDING,
                    offer if polled.get(profile, True) else None,
                )
            )
    return Audience(subscribers, clock.from_epoch(found[0][0] if found else None))


@lru_cache(maxsize=4096)
def _chose(patterns: str, name: str) -> bool:
    return registry.matches(name, json.loads(patterns))


def store(new: Sequence[NewEvent], due_at: datetime) -> None:
    """Inserts events that were made together, and one delivery for each of their subscribers."""
    db = database.connection()
    created_at = clock.to_column(new[0].event.created_at, db.vendor)
    due = clock.to_column(due_at, db.vendor)
    ids = iter(clock.new_ids(time.time(), sum(len(item.subscribers) for item in new)))
    events, deliveries = [], []
    for event, subscribers in new:
        event_id = event.id.hex
        events.append(
            {
                "id": event_id,
                "tenant_id": event.tenant_id,
                "type": event.type,
                "payload": event.payload,
                "size": event.size,
                "reference": event.reference,
                "idempotency_digest": event.idempotency_digest,
                "created_at": created_at,
            }
        )
        deliveries += [
            {
                "uuid": next(ids),
                "event_id": event_id,
                "subscription_id": subscriber.id,
                "tenant_id": subscriber.tenant_id,
                "is_test": False,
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
    for event, _ in new:
        event._state.adding, event._state.db = False, db.alias
