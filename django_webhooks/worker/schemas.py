"""Set-ups of django-tenants in which events reach nobody, or the wrong tenant."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

from django.apps import apps
from django.conf import settings
from django.db.models import Model

from django_webhooks.tenants import names


class Problem(NamedTuple):
    message: str
    hint: str


def problems() -> list[Problem]:
    if not apps.is_installed("django_tenants"):
        return []
    return [*tables_in_schemas(), *tenants_in_schemas(names.tenant_models())]


def tables_in_schemas() -> Iterator[Problem]:
    if is_in_each_schema("django_webhooks"):
        yield Problem(
            "django_webhooks has tables in each tenant's schema, where no worker looks for events.",
            "List it in SHARED_APPS alone. Then drop its tables from the tenants' schemas, where "
            "they would hide the shared ones.",
        )


def tenants_in_schemas(tenant_models: Iterable[type[Model]]) -> Iterator[Problem]:
    for model in sorted(tenant_models, key=lambda model: model._meta.label):
        if is_in_each_schema(model._meta.app_label):
            yield Problem(
                f"{model._meta.label} is a webhook tenant, but each schema has its own rows of it. "
                "Those with equal keys would get each other's events.",
                "Make the tenant your TENANT_MODEL, or a string that includes the schema's name. "
                f"Remove each stored tenant with `webhooks erase {model._meta.label_lower}:KEY`.",
            )


def is_in_each_schema(app_label: str) -> bool:
    if not apps.is_installed("django_tenants"):
        return False
    from django_tenants import routers, utils

    if utils.has_multi_type_tenants():
        types = utils.get_tenant_types()
        private = types.keys() - {utils.get_public_schema_name()}
        listed = [app for name in private for app in types[name]["APPS"]]
    else:
        listed = getattr(settings, "TENANT_APPS", [])
    return bool(routers.TenantSyncRouter().app_in_list(app_label, listed))
