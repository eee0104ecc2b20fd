"""From the push queue to the receivers. `loop.py` is the place to start reading."""

from django_webhooks.dispatch.loop import deliver_due

__all__ = ["deliver_due"]
