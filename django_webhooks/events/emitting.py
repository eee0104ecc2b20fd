"""From drafts to stored events and deliveries."""

import json
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, nullcontext
from itertools import groupby
from operator import attrgetter
from uuid import UUID

from django_webhooks import tenants
from django_webhooks.conf import conf
from django_webhooks.events import taking
from django_webhooks.events.drafting import Draft
from django_webhooks.models import Event, Status, clock, database
from django_webhooks.queue import notify, outbox
from django_webhooks.queue.outbox import Audience, Interest, NewEvent, Subscriber

# What one statement may carry, well under MySQL's packet limit.
BATCH_ROWS = 2000
BATCH_BYTES = 2 * 1024 * 1024


def store(drafts: Sequence[Draft]) -> list[Event]:
    """One event for each draft. Those that `KEEP_EVENTS` leaves out are returned unsaved."""
    new = address(drafts)
    write(new)
    return [item.event for item in new]


def address(drafts: Sequence[Draft], idempotency_digest: str | None = None) -> list[NewEvent]:
    """Makes each draft's event, and finds who is owed it."""
    if not drafts:
        return []
    keep = conf.keep_events
    audience = _audience({draft.tenant_key for draft in drafts}, everyone=keep == "all")
    new = []
    for event, draft in zip(unsaved(drafts), drafts, strict=True):
        interests = audience.by_tenant_key.get(draft.tenant_key, [])
        subscribers = _subscribers(event, draft, interests, for_later=keep != "wanted")
        event.idempotency_digest = idempotency_digest
        if draft.tenant_key in audience.tenant_ids and (subscribers or keep != "wanted"):
            event.tenant_id = audience.tenant_ids[draft.tenant_key]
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


def _audience(tenant_keys: set[str], *, everyone: bool) -> Audience:
    """With `everyone`, a tenant gets its row from its first event."""
    audience = outbox.audience(tenant_keys, with_unsubscribed=everyone)
    unknown = tenant_keys - audience.tenant_ids.keys()
    if not (everyone and unknown):
        return audience
    tenants.create(key or None for key in unknown)
    return outbox.audience(tenant_keys, with_unsubscribed=True)


def _subscribers(
    event: Event, draft: Draft, interests: Sequence[Interest], *, for_later: bool
) -> list[Subscriber]:
    """Also gives the event the versions to be stored: those taken, and with `for_later` more."""
    payloads = taking.Payloads(event, draft.older)
    verdicts = {interest: taking.judge(interest, draft.type, payloads) for interest in interests}
    takers = {each: verdict.version for each, verdict in verdicts.items() if not verdict.refusal}
    if draft.older:
        # A backfill will ask for what a subscription is pinned to, or a new one starts on.
        likely = {draft.version, *(verdict.version for verdict in verdicts.values())}
        _keep_versions(event, draft, set(takers.values()), likely if for_later else set())
    return [taking.subscriber(interest, event, version) for interest, version in takers.items()]


def _keep_versions(
    event: Event, draft: Draft, taken: set[str | None], spare: set[str | None]
) -> None:
    """The newest that is taken becomes the event's payload, which workers read fastest."""
    every = {**draft.older, draft.version: draft.payload}
    kept = {name: payload for name, payload in every.items() if name in taken or name in spare}
    if not kept:
        return
    event.size = max(len(payload.encode()) for payload in kept.values())
    event.version = next((name for name in reversed(kept) if name in taken), draft.version)
    event.payload = kept.pop(event.version)
    event.other_payloads = json.dumps(kept, ensure_ascii=False) if kept else None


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
                version=draft.version,
                size=draft.size,
                created_at=at,
                **draft.about._asdict(),
            )
            for id_, draft in zip(ids, same_moment, strict=True)
        ]
    return events


def write(new: Sequence[NewEvent]) -> None:
    kept = [item for item in new if item.is_kept]
    if not kept:
        return
    batches = list(_batches(kept))
    due_at = max(item.addressed_at for item in kept)
    with _all_or_nothing(kept[0].event, len(batches)):
        for batch in batches:
            outbox.store(batch, due_at)
        notify.deliveries_queued(
            subscriber.id
            for item in kept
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
        rows += len(item.subscribers) or 1
        size += item.event.size + len(item.event.other_payloads or "")
        if rows >= BATCH_ROWS or size >= BATCH_BYTES or end == len(new):
            yield new[start:end]
            start, rows, size = end, 0, 0
