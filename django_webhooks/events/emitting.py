"""From data to stored events and deliveries."""

import json
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple
from uuid import UUID

from django.db import IntegrityError

from django_webhooks.conf import conf
from django_webhooks.encoding import InvalidEventData, encode
from django_webhooks.models import Event, Status, clock, database
from django_webhooks.models.event import MAX_REFERENCE_LENGTH
from django_webhooks.models.sql import notify, outbox
from django_webhooks.models.tenant import digest
from django_webhooks.registry import Declaration

# What one statement may carry, well under MySQL's packet limit.
BATCH_ROWS = 2000
BATCH_BYTES = 2 * 1024 * 1024


class MissingTenant(InvalidEventData):
    """The event type declares a tenant, and this data has none."""


class Draft(NamedTuple):
    """An event that has passed every check, before anything is written."""

    tenant_key: str
    payload: str
    size: int
    reference: str


def draft(type_: Declaration, tenant_key: str, data: Mapping[str, Any]) -> Draft:
    try:
        payload = encode(data)
        for name in type_.profiles or ():
            profile = conf.profiles.get(name)
            if profile and not profile.accepts_any_data:
                profile.check(type_.name, json.loads(payload))
    except InvalidEventData as error:
        raise InvalidEventData(f"{type_.name}: {error}") from error
    return Draft(tenant_key, payload, len(payload.encode()), _reference(data))


def _reference(data: Mapping[str, Any]) -> str:
    """The id of what the event is about: `id`, `orderId`, or else the first `…_id`."""
    value = data.get("id", data.get("orderId"))
    if value is None:
        value = next((data[key] for key in data if str(key).endswith(("_id", "Id"))), None)
    text = str(value).lower() if isinstance(value, str | int | UUID) else ""
    return text[:MAX_REFERENCE_LENGTH] if text.isprintable() else ""


def store(
    type_: Declaration, drafts: Sequence[Draft], idempotency_digest: str | None = None
) -> list[Event]:
    """One event per draft. Those that nobody subscribes to are returned unsaved."""
    if not drafts:
        return []
    audience = outbox.audience(type_, {draft.tenant_key for draft in drafts})
    now = clock.now()
    events, wanted = [], []
    for id_, draft in zip(clock.new_ids(now.timestamp(), len(drafts)), drafts, strict=True):
        subscribers = audience.by_tenant_key.get(draft.tenant_key)
        tenant_id = subscribers[0].tenant_id if subscribers else None
        event = Event(
            id=UUID(id_),
            tenant_id=tenant_id,
            type=type_.name,
            payload=draft.payload,
            size=draft.size,
            reference=draft.reference,
            idempotency_digest=idempotency_digest,
            created_at=now,
        )
        events.append(event)
        if subscribers:
            wanted.append(outbox.NewEvent(event, subscribers))
    if wanted:
        # Only a repeated key is an error that the caller's transaction must survive.
        with database.atomic(savepoint=idempotency_digest is not None):
            for batch in _batches(wanted):
                outbox.store(batch, audience.now)
            notify.deliveries_queued(
                subscriber.id
                for subscribers in audience.by_tenant_key.values()
                for subscriber in subscribers
                if subscriber.status is Status.PENDING
            )
    return events


def store_once(type_: Declaration, draft: Draft, idempotency_key: str) -> Event:
    if not idempotency_key.strip():
        raise ValueError("An idempotency key cannot be blank: every event would repeat the first.")
    unique = digest(draft.tenant_key, type_.name, idempotency_key)
    try:
        return store(type_, [draft], unique)[0]
    except IntegrityError:
        return Event.objects.get(idempotency_digest=unique)


def rewrite(event: Event, draft: Draft) -> None:
    """Replaces the data of an event whose transaction is still open."""
    Event.objects.filter(pk=event.pk).update(
        payload=draft.payload, size=draft.size, reference=draft.reference
    )


def _batches(new: Sequence[outbox.NewEvent]) -> Iterator[Sequence[outbox.NewEvent]]:
    start = rows = size = 0
    for end, item in enumerate(new, 1):
        rows += len(item.subscribers)
        size += item.event.size
        if rows >= BATCH_ROWS or size >= BATCH_BYTES or end == len(new):
            yield new[start:end]
            start, rows, size = end, 0, 0
