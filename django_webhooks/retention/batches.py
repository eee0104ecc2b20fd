"""Deleting a little at a time, so that deliveries and the host's queries hardly notice."""

import time
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from datetime import timedelta
from math import inf
from time import monotonic
from typing import Any

from django.db.models import OuterRef, QuerySet, Subquery
from django.db.models.lookups import IsNull

from django_webhooks.events import word_index
from django_webhooks.models import Attempt, Delivery, Event, database
from django_webhooks.models.base import TimelineQuerySet
from django_webhooks.models.delivery import DeliveryQuerySet

BATCH = 1000
# Seconds of rest for each second of work, unless the purge has fallen behind.
REST = 4
# How long after a subscription was deleted an `emit` that had read it may still commit.
GRACE = timedelta(hours=1)


@dataclass
class Purged:
    """How many rows went."""

    events: int = 0
    deliveries: int = 0
    attempts: int = 0
    subscriptions: int = 0
    # False if the time ran out first.
    finished: bool = False
    # The rows that it is at should have gone long ago.
    is_behind: bool = False

    def __str__(self) -> str:
        counts = (f"{name}: {count:,}" for name, count in vars(self).items() if type(count) is int)
        return ", ".join(counts)


Progress = Callable[[Purged], object]
# Work that yields after each batch, outside any transaction.
Steps = Iterator[None]


def pace(
    steps: Iterable[None], purged: Purged, progress: Progress | None, seconds: float = inf
) -> Purged:
    started = monotonic()
    deadline = started + seconds
    for _ in steps:
        if progress:
            progress(purged)
        now = monotonic()
        if now >= deadline:
            return purged
        # SQLite has one writer, so there the purge always makes way.
        if not purged.is_behind or database.connection().vendor == "sqlite":
            time.sleep(min((now - started) * REST, deadline - now))
        started = monotonic()
    purged.finished = True
    return purged


def delete_deliveries(deliveries: DeliveryQuerySet, ids: list[int], purged: Purged) -> None:
    """With their attempts. Leaves those that have since left `deliveries`, or are being changed.

    It locks no endpoint, which would keep that endpoint's worker from recording.
    """
    if not ids:
        return
    skip_locked = database.connection().features.has_select_for_update_skip_locked
    with database.atomic():
        locked = deliveries.filter(pk__in=database.listed(ids)).select_for_update(
            skip_locked=skip_locked
        )
        listed = database.listed(locked.values_list("pk", flat=True))
        purged.attempts += _delete(Attempt.objects.filter(delivery__in=listed))
        purged.deliveries += _delete(Delivery.objects.filter(pk__in=listed))


def delete_bare_events(events: TimelineQuerySet[Event], purged: Purged) -> None:
    """Those that have no delivery left, and are not being given one."""
    # Unlike NOT EXISTS, this stays one index probe per event whatever the planner estimates.
    any_delivery = Delivery.objects.filter(event=OuterRef("pk")).values("subscription")[:1]
    is_bare = IsNull(Subquery(any_delivery), True)
    ids = list(events.filter(is_bare).values_list("pk", flat=True)[:BATCH])
    if not ids:
        return
    skip_locked = database.connection().features.has_select_for_update_skip_locked
    with database.atomic():
        found = Event.objects.filter(pk__in=database.listed(ids)).select_for_update(
            skip_locked=skip_locked
        )
        locked = database.listed(found.values_list("pk", flat=True))
        purged.events += delete_batch(Event.objects.filter(is_bare, pk__in=locked))


def delete_batch(rows: QuerySet[Any]) -> int:
    """Reads first, because MySQL locks every row that a DELETE looks at."""
    ids = list(rows.values_list("pk", flat=True)[:BATCH])
    if not ids:
        return 0
    with word_index.forgetting(ids) if rows.model is Event else database.atomic():
        listed = ids if isinstance(ids[0], str) else database.listed(ids)
        return _delete(rows.model.objects.filter(pk__in=listed))


def _delete(rows: QuerySet[Any]) -> int:
    # If the host listens to `post_delete`, Django loads the rows: leave the payloads out.
    return rows.only("pk").delete()[1].get(rows.model._meta.label, 0)
