"""Tenants: their keys, their names, and who belongs to them."""

from django_webhooks.tenants.keys import TenantLike, key_of, key_of_row, lock, root_model
from django_webhooks.tenants.members import contact_of
from django_webhooks.tenants.names import with_current_names
from django_webhooks.tenants.scope import Scope, choices_for, managed_by

__all__ = [
    "Scope",
    "TenantLike",
    "choices_for",
    "contact_of",
    "key_of",
    "key_of_row",
    "lock",
    "managed_by",
    "root_model",
    "with_current_names",
]
