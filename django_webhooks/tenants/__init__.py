"""Tenants: their keys and their names."""

from django_webhooks.tenants.keys import TenantLike, create, key_of, key_of_row, lock, root_model
from django_webhooks.tenants.names import with_current_names

__all__ = [
    "TenantLike",
    "create",
    "key_of",
    "key_of_row",
    "lock",
    "root_model",
    "with_current_names",
]
