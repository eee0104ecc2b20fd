"""Set-ups of django-tenants that this app refuses."""

from collections.abc import Collection
from typing import Any

from django.apps import apps
from django.contrib.auth import get_user_model
from django.core import checks
from django.db import DatabaseError, transaction

from django_webhooks.models import database
from django_webhooks.tenants import names
from django_webhooks.worker import schemas


def check_apps(**kwargs: Any) -> list[checks.CheckMessage]:
    found: list[checks.CheckMessage] = [
        checks.Error(*problem, id="django_webhooks.E070") for problem in schemas.tables_in_schemas()
    ]
    if schemas.is_in_each_schema(get_user_model()._meta.app_label):
        found.append(
            checks.Warning(
                "Each schema has its own users. On a tenant's domain, this app would take them "
                "for the public schema's users with the same keys, and let a superuser see all.",
                "Serve its admin pages, API and portal from PUBLIC_SCHEMA_URLCONF alone, and "
                "then silence this check.",
                id="django_webhooks.W072",
            )
        )
    return found


def check_tenants(
    databases: Collection[str] | None = None, **kwargs: Any
) -> list[checks.CheckMessage]:
    if not apps.is_installed("django_tenants") or database.alias() not in (databases or ()):
        return []
    try:
        with transaction.atomic(database.alias()):
            models = names.tenant_models()
    except DatabaseError:  # The tables are yet to be migrated.
        return []
    return [
        checks.Error(*problem, id="django_webhooks.E071")
        for problem in schemas.tenants_in_schemas(models)
    ]
