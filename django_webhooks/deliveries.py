"""Sending by hand: resends and test events. Bad input raises `ValidationError`."""

from collections import defaultdict
from collections.abc import Iterable
from datetime import datetime, timedelta

from django.core.exceptions import ValidationError
from django.utils.translation import gettext as _

from django_webhooks import signals
from django_webhooks.encoding import encode
from django_webhooks.models import (
    AT_ONCE,
    BulkResend,
    Delivery,
    Event,
    Subscription,
    clock,
    database,
)
from django_webhooks.subscriptions.locking import locked

MAX_SELECTION = 1000
RESEND_SLICE = 2000
TEST_EVENTS_PER_MINUTE = 10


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
                subscription.require_push()
                own = Delivery.objects.filter(pk__in=chosen[subscription.pk])
                resent += own.requeue(subscription.mode, AT_ONCE)
    return resent


def resend_failed(
    subscription: Subscription, since: datetime, until: datetime | None = None
) -> BulkResend:
    """Starts a background task that puts all that failed in the range back on the queue."""
    subscription.require_push()
    until = (until or clock.now()).astimezone()
    if since.astimezone() >= until:
        raise ValidationError({"since": _("The start must be before the end, and in the past.")})
    job = BulkResend(subscription=subscription, since=since, until=min(until, clock.now()))
    job.total = job.remaining().count()
    job.finished_at = None if job.total else clock.now()
    job.save()

    def start() -> None:
        signals.task_requested.send(BulkResend, task="continue_resend", ids=[job.pk])

    if job.total:
        database.on_commit(start)
    return job


def resend_slice(job: BulkResend) -> bool:
    """Queues the next part of a bulk resend, and says if more remains. Harmless to repeat."""
    subscription = job.subscription
    try:
        with locked(subscription):
            subscription.require_push()
            job.refresh_from_db()
            if job.finished_at:
                return False
            part = dict(job.remaining().order_by("uuid").values_list("pk", "uuid")[:RESEND_SLICE])
            due_at = clock.database_now()
            job.queued += Delivery.objects.filter(pk__in=part).requeue(subscription.mode, due_at)
            job.cursor = max(part.values(), default=job.cursor)
            job.finished_at = clock.now() if len(part) < RESEND_SLICE else None
            job.save()
    except ValidationError:  # It was deleted, or stopped pushing, meanwhile.
        job.finished_at = clock.now()
        BulkResend.objects.filter(pk=job.pk).update(finished_at=job.finished_at)
    return job.finished_at is None


def send_test(subscription: Subscription) -> Delivery:
    """Queues one attempt of a made-up event. It is never polled, and leaves health alone."""
    with locked(subscription):
        subscription.require_push()
        recent = subscription.deliveries.all().since(clock.now() - timedelta(minutes=1))
        if recent.filter(is_test=True).count() >= TEST_EVENTS_PER_MINUTE:
            message = _("The limit is %d test events a minute. Wait a moment.")
            raise ValidationError(message % TEST_EVENTS_PER_MINUTE, code="throttled")
        type_, data = subscription.get_profile().test_event()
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
