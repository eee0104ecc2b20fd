"""From the push queue to the receivers. `dispatcher.py` is the place to start reading."""

from django_webhooks.worker.foreground import deliver_due, reserved

__all__ = ["deliver_due", "reserved"]
