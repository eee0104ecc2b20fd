"""Locks the endpoint and raises its revision while a subscription changes."""

from collections.abc import Iterator
from contextlib import contextmanager

from django.core.exceptions import ValidationError
from django.utils.translation import gettext as _

from django_webhooks import signals
from django_webhooks.models import BulkResend, Endpoint, Subscription, database
from django_webhooks.queue import notify


@contextmanager
def locked(subscription: Subscription) -> Iterator[Endpoint]:
    """Locks the subscription and brings it up to date. Wakes the workers after the commit."""
    with database.atomic():
        endpoints = Endpoint.objects.lock([subscription.pk])
        if endpoints:
            subscription.refresh_from_db()
        if not endpoints or subscription.deleted_at:
            raise ValidationError(_("This subscription has been deleted."), code="deleted")
        subscription.endpoint = endpoints[0]
        yield subscription.endpoint
        notify.deliveries_queued([subscription.pk])


@contextmanager
def changing(subscription: Subscription) -> Iterator[Endpoint]:
    """As `locked`, then saves both rows, and makes the worker read them before it sends again."""
    with locked(subscription) as endpoint:
        try:
            yield endpoint
        except ValidationError:
            subscription.refresh_from_db()  # Undo the refused change on the caller's object too.
            raise
        subscription.save()
        endpoint.revision += 1
        endpoint.save()
        # A backfill that was held up may be able to go on.
        if subscription.bulk_resends.all().unfinished_backfills().exists():
            request_backfilling()


def request_backfilling() -> None:
    def request() -> None:
        signals.task_requested.send(BulkResend, task="continue_backfills", ids=[])

    database.on_commit(request)
