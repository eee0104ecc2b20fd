"""From the push queue to the receivers. `dispatcher.py` is the place to start reading."""

from django_webhooks.dispatch.foreground import deliver_due, network_replaced, reserved

__all__ = ["deliver_due", "network_replaced", "reserved"]
