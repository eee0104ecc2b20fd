"""What is past its retention, and the walk through old rows that finds it."""

from collections.abc import Callable
from datetime import datetime, timedelta
from typing import Any
from uuid import UUID

from django.db.models import Exists, OuterRef, Q

from django_webhooks.conf import conf
from django_webhooks.models import (
    AT_ONCE,
    Attempt,
    BulkResend,
    Delivery,
    Endpoint,
    Event,
    PeriodicJob,
    Subscription,
    clock,
)
from django_webhooks.models.base import TimelineQuerySet
from django_webhooks.models.delivery import DeliveryQuerySet
from django_webhooks.retention import batches
from django_webhooks.retention.batches import Purged, Steps

LONGEST_PAUSE = timedelta(days=1)


def expired(now: datetime) -> DeliveryQuerySet:
    every = Delivery.objects.all()
    done = every.reached() | every.filter(is_test=True)
    found = done.filter(_idle_since(now - conf.retention))
    if conf.undelivered_retention is not None:
        found |= every.unreached().filter(_idle_since(now - conf.undelivered_retention))
    # Left by a transaction that stayed open for longer than the grace.
    return found | every.exclude(subscription__in=Subscription.objects.all())


def past_the_log(now: datetime) -> TimelineQuerySet[Event]:
    """The events that only a delivery keeps."""
    every = Event.objects.all()
    return every if conf.keep_events == "wanted" else every.before(now - conf.retention)


def _idle_since(cutoff: datetime) -> Q:
    """Nothing has happened to it since, and no push is coming unless someone acts."""
    idle = Q(uuid__lt=clock.first_id_at(cutoff))
    for field in ("last_attempt_at", "delivered_at", "acknowledged_at"):
        idle &= Q(**{field: None}) | Q(**{f"{field}__lt": cutoff})
    stopped = ~Q(subscription__in=Endpoint.objects.sendable().values("pk"))
    stranded = stopped & Q(due_at__gt=AT_ONCE, due_at__lt=cutoff)
    resending = BulkResend.objects.filter(finished_at=None, is_backfill=False).values(
        "subscription"
    )
    return idle & (Q(due_at=None) | stranded) & ~Q(subscription__in=resending)


def expire(purged: Purged, *, resume: bool, when_due: bool) -> Steps:
    now = clock.now()
    limits = conf.retention, conf.undelivered_retention
    shortest = min(limit for limit in limits if limit is not None)
    deliveries = expired(now)

    def clear_events(first: UUID, last: UUID) -> UUID | None:
        window = Delivery.objects.filter(event__gte=first, event__lte=last)
        in_order = (window & deliveries).order_by("event_id").values_list("pk", "event_id")
        found = dict(in_order[: batches.BATCH])
        batches.delete_deliveries(deliveries, list(found), purged)
        batches.delete_bare_events(past_the_log(now).filter(pk__range=(first, last)), purged)
        return max(found.values()) if len(found) == batches.BATCH else None

    def clear_attempts(first: UUID, last: UUID) -> None:
        """Those that were recorded just after their delivery had gone."""
        window = Attempt.objects.filter(pk__range=(first, last))
        owned = Exists(Delivery.objects.filter(pk=OuterRef("delivery")))
        purged.attempts += batches.delete_batch(window.filter(~owned))

    # The rows that are kept are read once a walk, so walks are far apart.
    pause = min(shortest / 10, LONGEST_PAUSE)
    for name, table, clear in (
        ("expire events", Event.objects.all(), clear_events),
        ("expire attempts", Attempt.objects.all(), clear_attempts),
    ):
        job = PeriodicJob.objects.named(name)
        if not resume:
            job.cursor = None
        if job.cursor or job.is_due or not when_due:
            # A walk that is on time meets no row that was due before the previous one began.
            overdue = clock.first_id_at(now - shortest - pause * 2)
            for _ in _walk(job, table.before(now - shortest), clear):
                purged.is_behind = job.cursor is not None and job.cursor < overdue
                yield
            job.cursor, job.due_at = None, clock.database_now() + pause
            job.save()


def _walk(
    job: PeriodicJob, rows: TimelineQuerySet[Any], clear: Callable[[UUID, UUID], UUID | None]
) -> Steps:
    """Oldest first. `clear` takes a range of ids, and returns where it stopped if short of it."""
    while True:
        ahead = rows.filter(pk__gte=job.cursor or UUID(int=0)).order_by("pk")
        ids = list(ahead.values_list("pk", flat=True)[: batches.BATCH + 1])
        window, beyond = ids[: batches.BATCH], ids[batches.BATCH :]
        stopped_at = clear(window[0], window[-1]) if window else None
        if not (stopped_at or beyond):
            return
        job.cursor = stopped_at or beyond[0]
        job.save()
        yield
