"""Lets retries come due without waiting for them."""

from django_webhooks.testing import Sandbox
from django_webhooks.worker import deliver_due

skip_waits = Sandbox.skip_waits


def deliver_all():
    """Makes every attempt that is still to come, and returns how many."""
    total = 0
    while True:
        skip_waits()
        if not (attempts := deliver_due()):
            return total
        total += attempts
