"""From drafts to stored events and deliveries."""

import json
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, nullcontext
from functools import lru_cache
from itertools import groupby
from operator import attrgetter
from uuid import UUID

from django_webhooks import registry
from django_webhooks.conf import conf
from django_webhooks.events import matching, versions
from django_webhooks.events.drafting import Draft
from django_webhooks.models import Event, Status, clock, database
from django_webhooks.models.delivery import Offer
from django_webhooks.models.subscription import Mode
from django_webhooks.queue import notify, outbox
from django_webhooks.queue.outbox import Interest, NewEvent, Subscriber

# What one statement may carry, well under MySQL's packet limit.
BATCH_ROWS = 2000
BATCH_BYTES = 2 * 1024 * 1024

# How a delivery starts out, in each mode.
_START: dict[str, tuple[Status, Offer]] = {
    Mode.WEBHOOK: (Status.PENDING, Offer.STANDBY),
    Mode.BOTH: (Status.PENDING, Offer.OPEN),
    Mode.POLLING: (Status.POLLING, Offer.OPEN),
}


def store(drafts: Sequence[Draft]) -> list[Event]:
    """One event for each draft. Those that nobody subscribes to are returned unsaved."""
    new = address(drafts)
    write(new)
    return [item.event for item in new]


def address(drafts: Sequence[Draft], idempotency_digest: str | None = None) -> list[NewEvent]:
    """Makes each draft's event, and finds who is owed it."""
    if not drafts:
        return []
    audience = outbox.audience({draft.tenant_key for draft in drafts})
    new = []
    for event, draft in zip(unsaved(drafts), drafts, strict=True):
        interests = audience.by_tenant_key.get(draft.tenant_key, [])
        subscribers = _subscribers(draft, interests)
        event.idempotency_digest = idempotency_digest
        if subscribers:
            event.tenant_id = interests[0].tenant_id
        if subscribers and draft.versions:
            subscribers = _keep_taken_versions(event, draft, subscribers)
        new.append(NewEvent(event, draft.tenant_key, subscribers, audience.now))
    return new


def address_in_order(events: Sequence[Draft | NewEvent]) -> list[NewEvent]:
    """A `NewEvent` among them was addressed earlier, and is due no sooner than the others."""
    addressed = iter(address([event for event in events if isinstance(event, Draft)]))
    new = [next(addressed) if isinstance(event, Draft) else event for event in events]
    if any(isinstance(event, NewEvent) for event in events):
        now = clock.database_now()
        return [item._replace(addressed_at=now) for item in new]
    return new


def _subscribers(draft: Draft, interests: Sequence[Interest]) -> list[Subscriber]:
    type_ = draft.type
    profiles = conf.profiles
    found = []
    parsed = {}
    for id_, _, profile, any_data, mode, patterns, filter_, pins in interests:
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


def unsaved(drafts: Sequence[Draft]) -> list[Event]:
    events = []
    for at, together in groupby(drafts, key=attrgetter("at")):
        same_moment = list(together)
        ids = clock.new_ids(at.timestamp(), len(same_moment))
        events += [
            Event(
                id=UUID(id_),
                type=draft.type.name,
                payload=draft.payload,
                size=draft.size,
                created_at=at,
                **draft.about._asdict(),
            )
            for id_, draft in zip(ids, same_moment, strict=True)
        ]
    return events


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
