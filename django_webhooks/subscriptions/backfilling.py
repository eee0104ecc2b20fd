"""Sending past events. They are fed to the queue as it empties, so live events never wait long."""

from collections.abc import Callable
from datetime import datetime, timedelta
from functools import partial
from time import monotonic

from django.db.models import F

from django_webhooks.events.taking import Refusal, Taker
from django_webhooks.models import BulkResend, Delivery, Event, Subscription, clock
from django_webhooks.queue import backlog, offers
from django_webhooks.subscriptions import counting
from django_webhooks.subscriptions.locking import locked, request_backfilling
from django_webhooks.subscriptions.past_events import (
    STRETCH_BYTES,
    STRETCH_EVENTS,
    PastEvents,
    Span,
    Walk,
    note_lacking,
    past_events,
    under_way,
)

# A job's window is how many deliveries it lets be due at once. It doubles when half of them went
# within `QUICK`, and halves when that took longer than `SLOW`.
QUICK = timedelta(seconds=0.5)
SLOW = timedelta(seconds=1)
LARGEST_WINDOW = 2000
# Counting those that wait for a retry: a receiver that fails is not sent the whole log.
LONGEST_QUEUE = 2 * LARGEST_WINDOW
# How far it looks for events while it holds the lock.
SHORTEST_STRETCH = 100
MOST_STEPS = 4
# How long a poll may look for past events.
POLL_SECONDS = 0.5


def backfill(
    subscription: Subscription,
    since: datetime | None = None,
    until: datetime | None = None,
    *,
    as_of: datetime | None = None,
    at_most: int | None = None,
) -> BulkResend:
    """Sends the stored events that it would take now and has no delivery for, oldest first.

    A task does most of the queueing. `as_of` and `at_most` hold it to an earlier count.
    """
    return prepare_backfill(subscription, since, until, as_of=as_of, at_most=at_most)()


def prepare_backfill(
    subscription: Subscription,
    since: datetime | None = None,
    until: datetime | None = None,
    *,
    as_of: datetime | None = None,
    at_most: int | None = None,
) -> Callable[[], BulkResend]:
    """Counts, which needs no lock, and returns the function that does the rest of `backfill`."""
    subscription.get_profile()
    counted = past_events(subscription, since, until, as_of=as_of)
    counting.check_total(counted.total, at_most)
    end = counting.end_of_range(until, counted.as_of)
    return partial(_start, subscription, since, end, counted)


def must_wait(job: BulkResend) -> bool:
    """Whether `feed` would do nothing now. It takes no lock, so a worker can go on recording."""
    going = BulkResend.objects.all().unfinished_backfills().filter(subscription__deleted_at=None)
    current = going.select_related("subscription").filter(pk=job.pk).first()
    if current is None:
        return False
    has_room = _room(current, _next_window(current)) > 0
    return not has_room and not _walk_ahead(current).is_over


def feed(job: BulkResend, room: int | None = None) -> bool:
    """Goes through the next events, if there is room. Says whether more can be done right now.

    The caller holds the subscription's lock, and has read the job under it.
    """
    walk = _walk_ahead(job)
    if not walk.is_over:
        window = _next_window(job)
        if room is None:
            room = _room(job, window)
        if room <= 0:
            return False
        events = _choose(job, walk, room)
        _send(job, events)
        if len(events) == room:  # A window that was not filled says nothing of the receiver.
            job.window = window
    job.event_position = walk.position
    job.total = max(job.total, job.queued)
    if walk.is_over:
        job.total = job.queued
        job.finished_at = clock.now()
    job.save()
    return not walk.is_over


def fill_page(subscription: Subscription, room: int) -> None:
    """Offers a poller up to so many more past events."""
    deadline = monotonic() + POLL_SECONDS
    while room > 0 and monotonic() < deadline:
        with locked(subscription):
            job = subscription.bulk_resends.all().unfinished_backfills().order_by("pk").first()
            if job is None:
                return
            before = job.queued
            feed(job, room)
            room -= job.queued - before


def _start(
    subscription: Subscription, since: datetime | None, until: datetime, counted: PastEvents
) -> BulkResend:
    with locked(subscription):
        span = Span.between(since, until)
        is_empty = counted.is_complete and not counted.total
        job = BulkResend.objects.create(
            subscription=subscription,
            since=since,
            until=until,
            is_backfill=True,
            total=counted.total,
            lacking=counted.lacking,
            counted_to=counted.counted_to,
            event_position=span.last if is_empty else span.after,
            window=subscription.max_in_flight,
        )
        feed(job)
        if not job.finished_at:
            request_backfilling()
    return job


def _walk_ahead(job: BulkResend) -> Walk:
    subscription = job.subscription
    span = Span.between(job.since, job.until)
    span = span._replace(after=max(span.after, job.event_position or span.after))
    return Walk(subscription, span, left_out=under_way(subscription, before=job.pk))


def _room(job: BulkResend, window: int) -> int:
    subscription = job.subscription
    if not subscription.pushes:
        return offers.PAGE_EVENTS - offers.count(subscription, offers.PAGE_EVENTS)
    if subscription.ordered:  # Its live events are meant to come after the older ones.
        return STRETCH_EVENTS
    due = backlog.count([subscription.pk], job.window, due_by=clock.database_now())
    if due > job.window // 2 or backlog.count([subscription.pk], LONGEST_QUEUE) == LONGEST_QUEUE:
        return 0
    return window - due


def _next_window(job: BulkResend) -> int:
    subscription = job.subscription
    window = job.window
    if job.fed_at and clock.now() - job.fed_at < QUICK:
        window *= 2
    elif job.fed_at and clock.now() - job.fed_at > SLOW:
        window //= 2
    # A slow receiver keeps half of its connections free for live events.
    smallest = max(subscription.max_in_flight // 2, 1)
    largest = min(subscription.rate_limit or LARGEST_WINDOW, LARGEST_WINDOW)
    return min(max(window, smallest), largest)


def _choose(job: BulkResend, walk: Walk, room: int) -> list[Event]:
    """Takes the walk a few steps on, or as far as the last event that there is room for."""
    taker = Taker(job.subscription)
    chosen: list[Event] = []
    for _ in range(MOST_STEPS):
        for event in walk.step(max(2 * room, SHORTEST_STRETCH)):
            verdict = taker.judge(event)
            if verdict.refusal is None and len(chosen) == room:
                walk.stop_before(event)
                return chosen
            if verdict.refusal is None:
                chosen.append(event)
            elif verdict.refusal is Refusal.VERSION and _is_uncounted(job, event):
                job.lacking = job.lacking or []
                note_lacking(job.lacking, event, verdict.version)
        if walk.is_over or sum(event.size for event in chosen) >= STRETCH_BYTES:
            break
    return chosen


def _is_uncounted(job: BulkResend, event: Event) -> bool:
    return job.counted_to is not None and event.pk > job.counted_to


def _send(job: BulkResend, events: list[Event]) -> None:
    if not events:
        return
    subscription = job.subscription
    ids = [event.pk for event in events]
    Taker(subscription).send(events, clock.database_now())
    added = Delivery.objects.filter(event__in=ids).values_list("pk", "subscription")
    # Narrowed here, or a planner may read all that subscription's deliveries by another index.
    own = [pk for pk, whose in added if whose == subscription.pk]
    rows = Delivery.objects.filter(pk__in=own)
    if subscription.ordered:
        # They go before what was emitted after them, which may be queued already.
        rows.queued().update(due_at=F("created_at"))
    job.queued += job.add(rows)
    job.fed_at = clock.now()
