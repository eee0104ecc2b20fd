"""From data to stored events and deliveries."""

import json
from collections.abc import Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext
from datetime import datetime
from functools import lru_cache
from typing import Any, NamedTuple
from uuid import UUID

from django_webhooks import registry
from django_webhooks.conf import conf
from django_webhooks.encoding import InvalidEventData, encode
from django_webhooks.events import matching, search, versions
from django_webhooks.models import Event, Status, clock, database
from django_webhooks.models.delivery import Offer
from django_webhooks.models.subscription import Mode
from django_webhooks.queue import notify, outbox
from django_webhooks.queue.outbox import Listener, NewEvent, Subscriber
from django_webhooks.registry import Declaration

# What one statement may carry, well under MySQL's packet limit.
BATCH_ROWS = 2000
BATCH_BYTES = 2 * 1024 * 1024

# How a delivery starts out, in each mode.
_START: dict[str, tuple[Status, Offer]] = {
    Mode.WEBHOOK: (Status.PENDING, Offer.STANDBY),
    Mode.BOTH: (Status.PENDING, Offer.OPEN),
    Mode.POLLING: (Status.POLLING, Offer.OPEN),
}


class Draft(NamedTuple):
    """An event that has passed every check, before anything is written."""

    tenant_key: str
    payload: str
    size: int
    about: search.About
    # For an object of a type with versions: the payload of each. `payload` is then the newest's.
    versions: Mapping[str, str] = {}


class Drafted(NamedTuple):
    """The events of one change or one call: several if it has several tenants or items."""

    type: Declaration
    drafts: Sequence[Draft]
    at: datetime


def draft(
    type_: Declaration,
    tenant_key: str,
    data: Mapping[str, Any],
    about: search.About | None = None,
) -> Draft:
    try:
        payload = encode(data)
        for name in type_.profiles or ():
            profile = conf.profiles.get(name)
            if profile and not profile.accepts_any_data:
                profile.check(type_.name, json.loads(payload))
    except InvalidEventData as error:
        raise InvalidEventData(f"{type_.name}: {error}") from error
    return Draft(tenant_key, payload, len(payload.encode()), about or search.describe(data))


def store(type_: Declaration, drafts: Sequence[Draft]) -> list[Event]:
    """One event per draft. Those that nobody subscribes to are returned unsaved."""
    new = address([Drafted(type_, drafts, clock.now())])
    write(new)
    return [item.event for item in new]


def store_in_order(events: Sequence[Drafted | NewEvent]) -> None:
    """A `NewEvent` among them is stored already, and now gets its deliveries."""
    addressed = iter(address([event for event in events if isinstance(event, Drafted)]))
    new, now = [], None
    for event in events:
        if isinstance(event, Drafted):
            new += [next(addressed) for _ in event.drafts]
        else:
            now = now or clock.database_now()
            new.append(event._replace(addressed_at=now))
    write(new)


def address(changes: Sequence[Drafted], idempotency_digest: str | None = None) -> list[NewEvent]:
    """Makes each draft's event, and finds who is owed it."""
    keys = {draft.tenant_key for change in changes for draft in change.drafts}
    if not keys:
        return []
    audience = outbox.audience(keys)
    new = []
    for change in changes:
        for event, draft in zip(unsaved(change), change.drafts, strict=True):
            listeners = audience.by_tenant_key.get(draft.tenant_key, [])
            subscribers = _subscribers(change.type, draft, listeners)
            event.idempotency_digest = idempotency_digest
            if subscribers:
                event.tenant_id = listeners[0].tenant_id
            if subscribers and draft.versions:
                subscribers = _keep_taken_versions(event, draft, subscribers)
            new.append(NewEvent(event, draft.tenant_key, subscribers, audience.now))
    return new


def _subscribers(
    type_: Declaration, draft: Draft, listeners: Sequence[Listener]
) -> list[Subscriber]:
    found, parsed, profiles = [], {}, conf.profiles
    for id_, _, profile, any_data, mode, patterns, filter_, pins in listeners:
        if not (type_.fits(profile, any_data) and _chose(patterns, type_.name)):
            continue
        version = versions.taken(type_, json.loads(pins or "{}")) if draft.versions else None
        if filter_:
            if version not in parsed:
                parsed[version] = matching.parse(draft.versions.get(version or "", draft.payload))
            if not matching.compiled(filter_)(parsed[version]):
                continue
        status, offer = _START[mode]
        polled = profile not in profiles or profiles[profile].polling
        found.append(Subscriber(id_, status, offer if polled else None, version))
    return found


@lru_cache(maxsize=4096)
def _chose(patterns: str, name: str) -> bool:
    return registry.matches(name, json.loads(patterns))


def _keep_taken_versions(
    event: Event, draft: Draft, subscribers: Sequence[Subscriber]
) -> list[Subscriber]:
    """The newest that is taken becomes the event's payload, and needs no mark on its deliveries."""
    wanted = {subscriber.version for subscriber in subscribers}
    taken = {name: payload for name, payload in draft.versions.items() if name in wanted}
    event.size = max(len(payload.encode()) for payload in taken.values())
    newest, event.payload = taken.popitem()
    event.other_payloads = json.dumps(taken, ensure_ascii=False) if taken else None
    return [each._replace(version=None) if each.version == newest else each for each in subscribers]


def unsaved(change: Drafted) -> list[Event]:
    ids = clock.new_ids(change.at.timestamp(), len(change.drafts))
    return [
        Event(
            id=UUID(id_),
            type=change.type.name,
            payload=draft.payload,
            size=draft.size,
            created_at=change.at,
            **draft.about._asdict(),
        )
        for id_, draft in zip(ids, change.drafts, strict=True)
    ]


def write(new: Sequence[NewEvent]) -> None:
    wanted = [item for item in new if item.event.tenant_id is not None]
    if not wanted:
        return
    batches, due_at = list(_batches(wanted)), max(item.addressed_at for item in wanted)
    with _all_or_nothing(wanted[0].event, len(batches)):
        for batch in batches:
            outbox.store(batch, due_at)
        notify.deliveries_queued(
            subscriber.id
            for item in wanted
            for subscriber in item.subscribers
            if subscriber.status is Status.PENDING
        )


def _all_or_nothing(first: Event, batches: int) -> AbstractContextManager[None]:
    # Only a repeated key is an error that the caller's transaction must survive.
    if first._state.adding and first.idempotency_digest is not None:
        return database.atomic()
    # On PostgreSQL a batch is one statement. `on_commit` needs a block if autocommit is off.
    db = database.connection()
    if db.vendor == "postgresql" and batches == 1 and (db.in_atomic_block or db.autocommit):
        return nullcontext()
    return database.atomic(savepoint=False)


def _batches(new: Sequence[NewEvent]) -> Iterator[Sequence[NewEvent]]:
    start = rows = size = 0
    for end, item in enumerate(new, 1):
        rows += len(item.subscribers)
        size += item.event.size + len(item.event.other_payloads or "")
        if rows >= BATCH_ROWS or size >= BATCH_BYTES or end == len(new):
            yield new[start:end]
            start, rows, size = end, 0, 0
