"""Lets retries come due without waiting for them."""

from datetime import timedelta

from django_webhooks.dispatch import deliver_due
from django_webhooks.models import Delivery, Endpoint, clock


def skip_waits():
    past = clock.database_now() - timedelta(milliseconds=1)
    Delivery.objects.filter(due_at__gt=past).update(due_at=past)
    Endpoint.objects.update(resume_at=None)


def deliver_all():
    """Makes every attempt that is still to come, and returns how many."""
    total = 0
    while True:
        skip_waits()
        if not (attempts := deliver_due()):
            return total
        total += attempts
