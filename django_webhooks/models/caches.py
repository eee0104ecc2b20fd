"""Keeps the host's ORM cache off these tables. It cannot see what a worker's raw SQL writes."""

from typing import Any

from django.apps import apps
from django.conf import settings
from django.db import DatabaseError


def bypass_cacheops(queryset: Any) -> None:
    """django-cacheops gives every queryset this method, which changes it in place."""
    # `deepcopy` starts from a queryset with no model.
    if queryset.model and hasattr(queryset, "nocache"):
        queryset.nocache()


def bypass_cachalot(app_label: str) -> None:
    """django-cachalot has no switch for a queryset, so the app joins its list of exceptions."""
    if not apps.is_installed("cachalot"):
        return
    from cachalot.settings import cachalot_settings

    uncachable = getattr(settings, "CACHALOT_UNCACHABLE_APPS", ())
    settings.CACHALOT_UNCACHABLE_APPS = (*uncachable, app_label)
    # It has read its settings already if it comes first in INSTALLED_APPS.
    cachalot_settings.load()


def abandon_transaction(alias: str, error: BaseException) -> None:
    """For a commit that fails. django-cacheops notices that only if the database raised."""
    if apps.is_installed("cacheops") and not isinstance(error, DatabaseError):
        from cacheops.transaction import transaction_states

        if transaction_states[alias]:
            transaction_states[alias].rollback()
