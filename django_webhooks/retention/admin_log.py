"""The admin's history, which names subscriptions and tenants and would outlive them."""

from collections.abc import Iterable
from typing import Any

from django.apps import apps
from django.db.models import Model, QuerySet

from django_webhooks.models import Subscription, Tenant


def forget(model: type[Model], ids: Iterable[int]) -> None:
    if apps.is_installed("django.contrib.admin"):
        _entries(model, ids).delete()


def hand_to_tenant(subscription: Subscription) -> None:
    """Who did what stays on record, in a place where erasing the tenant will find it."""
    if apps.is_installed("django.contrib.admin"):
        _entries(Subscription, [subscription.pk]).update(
            content_type=_type_of(Tenant), object_id=str(subscription.tenant_id)
        )


def _entries(model: type[Model], ids: Iterable[int]) -> QuerySet[Any]:
    entries: QuerySet[Any] = apps.get_model("admin", "LogEntry").objects.all()
    return entries.filter(content_type=_type_of(model), object_id__in=[str(id_) for id_ in ids])


def _type_of(model: type[Model]) -> int:
    return int(apps.get_model("contenttypes", "ContentType").objects.get_for_model(model).pk)
