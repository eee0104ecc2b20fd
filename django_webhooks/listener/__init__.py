"""A local HTTPS receiver for development. It needs neither settings nor a database."""

from django_webhooks.listener.arrival import Arrival, format_arrival
from django_webhooks.listener.certificate import Certificate, ensure_certificate
from django_webhooks.listener.server import Listener

__all__ = ["Arrival", "Certificate", "Listener", "ensure_certificate", "format_arrival"]
