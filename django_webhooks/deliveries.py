"""Resending what failed, past events, and test events. Bad input raises `ValidationError`."""

from collections import defaultdict
from collections.abc import Iterable
from datetime import timedelta
from typing import Any

from django.core.exceptions import ValidationError
from django.utils.translation import gettext as _

from django_webhooks import registry
from django_webhooks.catalog.schemas import example_data
from django_webhooks.encoding import encode
from django_webhooks.events import versions
from django_webhooks.models import (
    AT_ONCE,
    BulkResend,
    Delivery,
    Endpoint,
    Event,
    Status,
    Subscription,
    clock,
    database,
)
from django_webhooks.models.delivery import DeliveryQuerySet
from django_webhooks.queue import requeuing
from django_webhooks.subscriptions import backfilling
from django_webhooks.subscriptions.backfilling import backfill
from django_webhooks.subscriptions.locking import locked
from django_webhooks.subscriptions.past_events import PastEvents, past_events
from django_webhooks.subscriptions.recovery import (
    Missing,
    missing,
    missing_deliveries,
    queue_again,
    resend_failed,
)

__all__ = [
    "Missing",
    "PastEvents",
    "backfill",
    "missing",
    "past_events",
    "resend",
    "resend_failed",
    "resend_slice",
    "send_test",
    "test_types",
    "with_status",
]

MAX_SELECTION = 1000
RESEND_SLICE = 2000
TEST_EVENTS_PER_MINUTE = 10


def with_status(deliveries: DeliveryQuerySet, status: str) -> DeliveryQuerySet:
    """A failed test is no lost event, so it is left out of those that failed."""
    rows = deliveries.filter(status=status)
    return rows.filter(is_test=False) if status == Status.FAILED else rows


def resend(deliveries: Iterable[Delivery]) -> int:
    """Sends these again, with the same ids and a new round of attempts. Returns how many.

    They go ahead of any backlog, even to a paused or disabled URL.
    """
    chosen = defaultdict(list)
    for count, delivery in enumerate(deliveries, 1):
        if count > MAX_SELECTION:
            message = _("Select at most %d deliveries, or resend by date.") % MAX_SELECTION
            raise ValidationError(message, code="limit")
        chosen[delivery.subscription_id].append(delivery.pk)
    resent = 0
    with database.atomic():
        for subscription in Subscription.objects.filter(pk__in=chosen).order_by("pk"):
            with locked(subscription):
                if not subscription.pushes:
                    message = _("“%s” only polls. Change its mode to send webhooks.")
                    raise ValidationError(message % subscription, code="polling_only")
                own = Delivery.objects.filter(pk__in=chosen[subscription.pk])
                if subscription.ordered and own.queued().filter(failures__gt=0).exists():
                    # The queue has been waiting for the retry that this replaces.
                    Endpoint.objects.filter(pk=subscription.pk).update(resume_at=None)
                resent += requeuing.requeue(own, subscription.mode, AT_ONCE)
    return resent


def resend_slice(job: BulkResend) -> bool:
    """Queues the next part of a bulk resend or a backfill. Harmless to repeat.

    Returns True if more can be queued right now. A backfill may first need its queue to empty.
    """
    if job.is_backfill and backfilling.must_wait(job):
        return False
    subscription = job.subscription
    try:
        with locked(subscription):
            job.refresh_from_db()
            job.subscription = subscription
            if job.finished_at:
                return False
            return backfilling.feed(job) if job.is_backfill else _resend_part(job)
    except ValidationError:  # It was deleted, or stopped pushing, meanwhile.
        job.finished_at = clock.now()
        BulkResend.objects.filter(pk=job.pk).update(finished_at=job.finished_at)
        return False


def _resend_part(job: BulkResend) -> bool:
    subscription = job.subscription
    subscription.require_push()
    ahead = job.items.filter(delivery__gt=job.position).order_by("delivery_id")
    part = list(ahead.values_list("delivery", flat=True)[:RESEND_SLICE])
    # Some may have been polled, or resent by someone else, since the job began.
    queue_again(subscription, missing_deliveries(subscription).filter(pk__in=part))
    job.queued += len(part)
    job.position = max(part, default=job.position)
    job.finished_at = clock.now() if len(part) < RESEND_SLICE else None
    job.save()
    return job.finished_at is None


def test_types(subscription: Subscription) -> list[registry.Declaration]:
    """The types that a test event may have. Empty where it could be taken for a real order."""
    return subscription.chosen_types if subscription.get_profile().accepts_any_data else []


def send_test(subscription: Subscription, type: str | None = None) -> Delivery:
    """Queues one attempt of a made-up event: the profile's own, or an example of this type.

    It is never polled, and its failure does not count against the subscription.
    """
    with locked(subscription):
        subscription.require_push()
        recent = subscription.deliveries.all().since(clock.now() - timedelta(minutes=1))
        if recent.filter(is_test=True).count() >= TEST_EVENTS_PER_MINUTE:
            message = _("The limit is %d test events a minute. Wait a moment.")
            raise ValidationError(message % TEST_EVENTS_PER_MINUTE, code="throttled")
        type_, data = _sample(subscription, type)
        payload = encode(data)
        event = Event.objects.create(
            tenant_id=subscription.tenant_id,
            type=type_,
            payload=payload,
            size=len(payload.encode()),
        )
        return Delivery.objects.create(
            event=event,
            subscription=subscription,
            tenant_id=subscription.tenant_id,
            is_test=True,
            due_at=AT_ONCE,
        )


def _sample(subscription: Subscription, name: str | None) -> tuple[str, dict[str, Any]]:
    if not name:
        return subscription.get_profile().test_event()
    type_, allowed = registry.find(name), test_types(subscription)
    if not allowed:
        message = _("This subscription takes only its profile's own test event.")
        raise ValidationError({"type": message})
    if type_ is None or type_ not in allowed:
        names = ", ".join(each.name for each in allowed)
        raise ValidationError({"type": _("Choose one of these event types: %s.") % names})
    version = versions.taken(type_, subscription.pinned_versions)
    return type_.name, {**example_data(type_, version=version), "test": True}
