"""The purge: everything that is deleted without anyone asking."""

from math import inf

from django_webhooks.conf import conf
from django_webhooks.models import (
    Attempt,
    BulkResend,
    Delivery,
    Endpoint,
    Event,
    IdempotentRequest,
    Subscription,
    clock,
    database,
)
from django_webhooks.retention import batches, erasing, expiry
from django_webhooks.retention.batches import Progress, Purged, Steps


def purge(
    *, seconds: float = inf, progress: Progress | None = None, when_due: bool = False
) -> Purged:
    """Deletes what is past its retention, and what is left of deleted subscriptions.

    With `seconds` it stops after that long, and the next such call goes on from there. `when_due`
    leaves old rows alone if they were looked through lately.
    """
    purged = Purged()

    def steps() -> Steps:
        yield from erasing.finish_erasures(purged)
        for subscription in Subscription.objects.exclude(deleted_at=None).order_by("pk"):
            yield from _remove(subscription, purged)
        old_jobs = BulkResend.objects.filter(finished_at__lt=clock.now() - conf.retention)
        while batches.delete_batch(old_jobs):
            yield
        while batches.delete_batch(IdempotentRequest.objects.expired()):
            yield
        yield from expiry.expire(purged, resume=seconds != inf, when_due=when_due)

    return batches.pace(steps(), purged, progress, seconds)


def _remove(subscription: Subscription, purged: Purged) -> Steps:
    """Its deliveries go at once, and its row once nothing can add to them. The log stays."""
    settled = subscription.deleted_at and subscription.deleted_at < clock.now() - batches.GRACE
    own = Delivery.objects.filter(subscription=subscription).order_by("uuid")
    while found := list(own.values_list("pk", "event_id", "is_test")[: batches.BATCH]):
        events = Event.objects.filter(pk__in=[event_id for _, event_id, _ in found])
        # Without its delivery, a test event would pass for a real one.
        tests = Event.objects.filter(pk__in=[event_id for _, event_id, is_test in found if is_test])
        with database.atomic():
            batches.delete_deliveries(own, [pk for pk, _, _ in found], purged)
            batches.delete_bare_events(tests, purged)
            batches.delete_bare_events(events & expiry.past_the_log(clock.now()), purged)
        yield
    while count := batches.delete_batch(Attempt.objects.filter(subscription=subscription)):
        purged.attempts += count
        yield
    if settled:
        with database.atomic():
            Endpoint.objects.lock([subscription.pk])
            purged.subscriptions += batches.delete_batch(
                Subscription.objects.filter(pk=subscription.pk)
            )
        yield
