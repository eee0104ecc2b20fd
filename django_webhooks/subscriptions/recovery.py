"""What a subscription is missing after an outage, and resending exactly that."""

from dataclasses import dataclass
from datetime import datetime

from django.core.exceptions import ValidationError
from django.db.models import Count, Max, Min, Q
from django.utils.translation import gettext as _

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
from django_webhooks.subscriptions.controls import lift_disabling
from django_webhooks.subscriptions.locking import changing, locked


@dataclass(frozen=True)
class Missing:
    """What `resend_failed` would send, by state, and when the first and last were emitted."""

    failed: int
    # On a paused or disabled URL.
    waiting: int
    cleared: int
    # Not in `total`: they were already missing when the queue was last cleared.
    dismissed: int
    oldest: datetime | None
    newest: datetime | None

    @property
    def total(self) -> int:
        return self.failed + self.waiting + self.cleared


def missing(
    subscription: Subscription,
    since: datetime | None = None,
    until: datetime | None = None,
    *,
    dismissed: bool = False,
    reactivate: bool = False,
) -> Missing:
    """Counts what `resend_failed` would send with the same arguments. It changes nothing."""
    current = Subscription.objects.select_related("endpoint").get(pk=subscription.pk)
    rows = missing_deliveries(current, since, until, all_waiting=reactivate)
    wanted = Q(pk__isnull=False) if dismissed else ~_dismissed(current)
    return Missing(
        **rows.aggregate(
            failed=Count("pk", filter=wanted & Q(status=Status.FAILED)),
            waiting=Count("pk", filter=wanted & Q(status=Status.PENDING)),
            cleared=Count("pk", filter=wanted & Q(status=Status.CLEARED)),
            dismissed=Count("pk", filter=~wanted),
            oldest=Min("created_at", filter=wanted),
            newest=Max("created_at", filter=wanted),
        )
    )


def resend_failed(
    subscription: Subscription,
    since: datetime | None = None,
    until: datetime | None = None,
    *,
    dismissed: bool = False,
    reactivate: bool = False,
) -> BulkResend:
    """Resends what is missing and was emitted or tried in the range. A task does the queueing.

    `dismissed` adds what was missing when the queue was last cleared. `reactivate` lifts a
    disabling and queues at once; all that waits on the URL then goes, whatever the range.
    """
    with (changing if reactivate else locked)(subscription) as endpoint:
        subscription.require_push()
        rows = missing_deliveries(subscription, since, until, all_waiting=reactivate)
        if not dismissed:
            rows = rows.exclude(_dismissed(subscription))
        end = min(until.astimezone(), clock.now()) if until else clock.now()
        job = BulkResend.objects.create(subscription=subscription, since=since, until=end)
        job.total = job.add(rows)
        if reactivate:
            _restart(subscription, endpoint, rows)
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


def missing_deliveries(
    subscription: Subscription,
    since: datetime | None = None,
    until: datetime | None = None,
    *,
    all_waiting: bool = False,
) -> DeliveryQuerySet:
    """Reached the consumer by neither path, and is exhausted, cleared or on a stopped URL."""
    in_range = _in_range(since, until)
    states = Q(status__in=[Status.FAILED, Status.CLEARED]) & in_range
    if subscription.endpoint.is_stopped:
        # What was resent by hand is on its way even to a stopped URL.
        waiting = Q(status=Status.PENDING, due_at__gt=AT_ONCE)
        states |= waiting if all_waiting else waiting & in_range
    # With the tenant, the index on status serves, and what was delivered is not read.
    own = Delivery.objects.filter(tenant=subscription.tenant_id, subscription=subscription)
    return own.unreached().filter(states)


def _in_range(since: datetime | None, until: datetime | None) -> Q:
    if since and since.astimezone() >= (until or clock.now()).astimezone():
        raise ValidationError({"since": _("The start must be before the end, and in the past.")})
    after = Q(created_at__gte=since) | Q(last_attempt_at__gte=since) if since else Q()
    return after & Q(created_at__lt=until) if until else after


def _dismissed(subscription: Subscription) -> Q:
    """What the last clearing left behind, unless it has been resent since."""
    cleared = Q(status=Status.CLEARED)
    if not subscription.cleared_at:
        return cleared
    return cleared | Q(status=Status.FAILED, last_attempt_at__lte=subscription.cleared_at)


def _restart(subscription: Subscription, endpoint: Endpoint, rows: DeliveryQuerySet) -> None:
    """Queues all in one statement, so that they go out in the order they were emitted."""
    if endpoint.is_stopped:
        # These were polled while the URL was stopped, and nobody was told that they would be sent.
        polled = subscription.deliveries.all().reached().exclude(due_at=AT_ONCE)
        requeuing.dequeue(polled, Status.CLEARED)
    lift_disabling(subscription, endpoint)
    requeuing.requeue(rows, subscription.mode, clock.database_now())
