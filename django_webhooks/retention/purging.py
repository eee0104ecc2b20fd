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
    """Its history goes at once, and its row once nothing can add to that history."""
    settled = subscription.deleted_at and subscription.deleted_at < clock.now() - batches.GRACE
    own = Delivery.objects.filter(subscription=subscription).order_by("uuid")
    while found := dict(own.values_list("pk", "event_id")[: batches.BATCH]):
        with database.atomic():
            batches.delete_deliveries(own, list(found), purged)
            batches.delete_bare_events(Event.objects.filter(pk__in=found.values()), purged)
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
