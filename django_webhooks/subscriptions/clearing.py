"""Clearing the queue: what that would dismiss, and dismissing exactly that. It deletes nothing."""

from dataclasses import dataclass
from datetime import datetime

from django.db.models import Count, Q

from django_webhooks.models import Delivery, Status, Subscription, clock
from django_webhooks.models.delivery import REACHED, DeliveryQuerySet
from django_webhooks.queue import requeuing
from django_webhooks.subscriptions import counting
from django_webhooks.subscriptions.controls import lift_disabling
from django_webhooks.subscriptions.locking import changing


@dataclass(frozen=True)
class Backlog:
    """What `clear_queue` would dismiss."""

    waiting: int
    # They used up their attempts since the queue was last cleared.
    failed: int
    # They wait for a push, though the consumer has them already.
    received: int
    as_of: datetime

    @property
    def total(self) -> int:
        return self.waiting + self.failed + self.received


def backlog(subscription: Subscription, *, as_of: datetime | None = None) -> Backlog:
    """Counts what `clear_queue` would dismiss. It changes nothing."""
    as_of = counting.no_later_than_now(as_of)
    current = Subscription.objects.get(pk=subscription.pk)
    counts = _to_dismiss(current, as_of).aggregate(
        waiting=Count("pk", filter=Q(status=Status.PENDING) & ~REACHED),
        failed=Count("pk", filter=Q(status=Status.FAILED)),
        received=Count("pk", filter=REACHED),
    )
    return Backlog(**counts, as_of=as_of)


def clear_queue(
    subscription: Subscription, *, as_of: datetime | None = None, at_most: int | None = None
) -> int:
    """Reactivates, and dismisses what waits and what is exhausted. Returns how many.

    They can still be polled and resent, and a request that is already in flight may still arrive.
    It ends the bulk resends that are under way. `as_of` and `at_most` hold it to an earlier count.
    """
    with changing(subscription) as endpoint:
        running = list(subscription.bulk_resends.all().running())
        if as_of and any(job.created_at > as_of.astimezone() for job in running):
            raise counting.outdated()
        as_of = counting.no_later_than_now(as_of)
        rows = _to_dismiss(subscription, as_of)
        total = rows.count()
        counting.check_total(total, at_most)
        for job in running:
            job.cleared_at = clock.now()
            job.finished_at = job.finished_at or job.cleared_at
            job.save()
        requeuing.dequeue(rows, Status.CLEARED)
        # These were counted while they still waited, and `cleared_at` does not cover them.
        failed_since = rows.filter(status=Status.FAILED).exclude(last_attempt_at__lte=as_of)
        requeuing.update(failed_since, status=Status.CLEARED)
        subscription.cleared_at = max(as_of, subscription.cleared_at or as_of)
        lift_disabling(subscription, endpoint)
        return total


def was_dismissed(subscription: Subscription) -> Q:
    """What its owner chose not to be sent, unless it has been resent since."""
    cleared = Q(status=Status.CLEARED)
    if not subscription.cleared_at:
        return cleared
    return cleared | Q(status=Status.FAILED, last_attempt_at__lte=subscription.cleared_at)


def _to_dismiss(subscription: Subscription, as_of: datetime) -> DeliveryQuerySet:
    lost = Q(status=Status.FAILED, is_test=False) & ~REACHED & ~was_dismissed(subscription)
    # With the tenant, the index on status serves, and what was delivered is not read.
    own = Delivery.objects.filter(tenant=subscription.tenant_id, subscription=subscription)
    return own.before(as_of).filter(Q(status=Status.PENDING) | lost)
