"""What a subscription is missing after an outage, and resending exactly that."""

from dataclasses import dataclass
from datetime import datetime

from django.db.models import Count, F, Max, Min, Q

from django_webhooks import signals
from django_webhooks.models import (
    AT_ONCE,
    BulkResend,
    Delivery,
    Endpoint,
    Status,
    Subscription,
    clock,
    database,
)
from django_webhooks.models.delivery import DeliveryQuerySet
from django_webhooks.queue import requeuing
from django_webhooks.subscriptions import counting
from django_webhooks.subscriptions.clearing import was_dismissed
from django_webhooks.subscriptions.controls import lift_disabling
from django_webhooks.subscriptions.locking import changing, locked

QUEUED = Q(status=Status.PENDING)


@dataclass(frozen=True)
class Missing:
    """What `resend_failed` would send, by state, and when the first and last were emitted."""

    failed: int
    # On a paused or disabled URL.
    waiting: int
    retrying: int
    cleared: int
    # Not in `total`: they were already missing when the queue was last cleared.
    dismissed: int
    # Not in `total`: they are missing too, but were emitted outside the dates.
    outside: int
    # Of those outside: they wait on the disabled URL, and reactivating leaves them as cleared.
    left_behind: int
    oldest: datetime | None
    newest: datetime | None
    as_of: datetime

    @property
    def total(self) -> int:
        return self.failed + self.waiting + self.retrying + self.cleared


def missing(
    subscription: Subscription,
    since: datetime | None = None,
    until: datetime | None = None,
    *,
    dismissed: bool = False,
    reactivate: bool = False,
    as_of: datetime | None = None,
) -> Missing:
    """Counts what `resend_failed` would send with the same arguments. It changes nothing."""
    as_of = counting.no_later_than_now(as_of)
    current = Subscription.objects.select_related("endpoint").get(pk=subscription.pk)
    in_range = _in_range(since, until)
    asked_for = _asked_for(current, dismissed)
    wanted = in_range & asked_for
    rows = missing_deliveries(current).before(as_of)
    counts = rows.aggregate(
        failed=Count("pk", filter=wanted & Q(status=Status.FAILED)),
        queued=Count("pk", filter=wanted & QUEUED),
        cleared=Count("pk", filter=wanted & Q(status=Status.CLEARED)),
        dismissed=Count("pk", filter=in_range & ~asked_for),
        outside=Count("pk", filter=~in_range & asked_for),
        queued_outside=Count("pk", filter=~in_range & QUEUED),
        oldest=Min("created_at", filter=wanted),
        newest=Max("created_at", filter=wanted),
    )
    queued = counts.pop("queued")
    queued_outside = counts.pop("queued_outside")
    endpoint = current.endpoint
    return Missing(
        **counts,
        waiting=queued if endpoint.is_stopped else 0,
        retrying=0 if endpoint.is_stopped else queued,
        left_behind=queued_outside if reactivate and endpoint.disabled_at else 0,
        as_of=as_of,
    )


def resend_failed(
    subscription: Subscription,
    since: datetime | None = None,
    until: datetime | None = None,
    *,
    dismissed: bool = False,
    reactivate: bool = False,
    as_of: datetime | None = None,
    at_most: int | None = None,
) -> BulkResend:
    """Resends what is missing and was emitted in the range. A task does the queueing.

    `dismissed` adds what was missing when the queue was last cleared. `reactivate` lifts a
    disabling and queues at once; what waited on the URL outside the range is left as cleared.
    `as_of` and `at_most` hold it to an earlier count.
    """
    with (changing if reactivate else locked)(subscription) as endpoint:
        subscription.require_push()
        as_of = counting.no_later_than_now(as_of)
        in_range = _in_range(since, until)
        counted = missing_deliveries(subscription).before(as_of)
        rows = counted.filter(in_range & _asked_for(subscription, dismissed))
        end = counting.end_of_range(until, as_of)
        job = BulkResend.objects.create(subscription=subscription, since=since, until=end)
        job.total = job.add(rows)
        counting.check_total(job.total, at_most)
        if reactivate:
            _restart(subscription, endpoint, rows, outside=counted.exclude(in_range))
            job.queued = job.total
        if job.queued == job.total:
            job.finished_at = clock.now()
        job.save()

    def start() -> None:
        signals.task_requested.send(BulkResend, task="continue_resend", ids=[job.pk])

    if not job.finished_at:
        database.on_commit(start)
    return job


def reactivate_and_resend(subscription: Subscription) -> int:
    """Reactivates, and pushes all that is missing and was not dismissed. Returns how many."""
    return resend_failed(subscription, reactivate=True).total


def missing_deliveries(subscription: Subscription) -> DeliveryQuerySet:
    """Reached the consumer by neither path, and is exhausted, cleared or kept waiting."""
    # What was resent by hand is on its way even to a stopped URL.
    waiting = QUEUED & Q(due_at__gt=AT_ONCE)
    if not subscription.endpoint.holds_queue:
        waiting &= Q(failures__gt=0)
    # With the tenant, the index on status serves, and what was delivered is not read.
    own = Delivery.objects.filter(tenant=subscription.tenant_id, subscription=subscription)
    return own.unreached().filter(Q(status__in=[Status.FAILED, Status.CLEARED]) | waiting)


def queue_again(subscription: Subscription, rows: DeliveryQuerySet) -> None:
    """They go now, and not when a retry is due. The caller holds the endpoint's lock."""
    due_at = F("created_at") if subscription.ordered else clock.database_now()
    if requeuing.requeue(rows, subscription.mode, due_at):
        Endpoint.objects.filter(pk=subscription.pk).update(resume_at=None)


def _in_range(since: datetime | None, until: datetime | None) -> Q:
    counting.check_range(since, until)
    in_range = Q(pk__isnull=False)
    if since:
        in_range &= Q(created_at__gte=since)
    if until:
        in_range &= Q(created_at__lt=until)
    return in_range


def _asked_for(subscription: Subscription, dismissed: bool) -> Q:
    return Q(pk__isnull=False) if dismissed else ~was_dismissed(subscription)


def _restart(
    subscription: Subscription,
    endpoint: Endpoint,
    rows: DeliveryQuerySet,
    outside: DeliveryQuerySet,
) -> None:
    """Queues all in one statement, so that they go out in the order they were emitted."""
    if endpoint.is_stopped:
        # These were polled while the URL was stopped, and nobody was told that they would be sent.
        polled = subscription.deliveries.all().reached().exclude(due_at=AT_ONCE)
        requeuing.dequeue(polled, Status.POLLING)
    if endpoint.disabled_at:
        requeuing.dequeue(outside, Status.CLEARED)
    lift_disabling(subscription, endpoint)
    queue_again(subscription, rows)
