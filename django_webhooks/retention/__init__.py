"""Deleting history: what is past its retention, what was deleted, and whole tenants."""

from django_webhooks.retention.batches import Progress, Purged
from django_webhooks.retention.erasing import erase_tenant
from django_webhooks.retention.purging import purge

__all__ = ["Progress", "Purged", "erase_tenant", "purge"]
