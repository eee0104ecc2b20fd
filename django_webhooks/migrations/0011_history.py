"""Moves the history of subscriptions and tenants from the admin's log to ours."""

import re
from typing import Any

from django.apps import apps as installed
from django.conf import settings
from django.contrib.auth import get_user_model
from django.db import connections, migrations, router, transaction
from django.utils.timezone import make_aware

BATCH = 1000
# A subscription with no description was named by its URL, whose path may be a credential.
URL = re.compile(r"(https://)(?:[^/]*@)?([^/]*).*", re.DOTALL)


def move_entries(apps: Any, schema_editor: Any) -> None:
    ours = schema_editor.connection.alias
    tenants = set(_rows(apps, "Tenant", ours).values_list("pk", flat=True))
    # Not a dependency of this migration, since a host may install the admin later, or never.
    if not tenants or not installed.is_installed("django.contrib.admin"):
        return
    log: Any = installed.get_model("admin", "LogEntry")
    theirs = router.db_for_write(log)
    if log._meta.db_table not in connections[theirs].introspection.table_names():
        return
    owners = {
        "tenant": {str(pk): pk for pk in tenants},
        "subscription": {
            str(pk): tenant
            for pk, tenant in _rows(apps, "Subscription", ours).values_list("pk", "tenant")
        },
    }
    old = log.objects.using(theirs).filter(
        content_type__app_label="django_webhooks", content_type__model__in=owners
    )
    old = old.select_related("content_type").order_by("pk")
    audit = _rows(apps, "AuditEntry", ours)
    while batch := list(old[:BATCH]):
        users = get_user_model()._base_manager.filter(pk__in={entry.user_id for entry in batch})
        names = dict(users.values_list("pk", get_user_model().USERNAME_FIELD))
        new = [
            audit.model(tenant_id=tenant, **_columns(entry, names))
            for entry in batch
            if (tenant := owners[entry.content_type.model].get(entry.object_id))
        ]
        # In two databases, the copies commit first.
        with transaction.atomic(theirs), transaction.atomic(ours):
            audit.bulk_create(new)
            log.objects.using(theirs).filter(pk__in=[entry.pk for entry in batch]).delete()


def _rows(apps: Any, model: str, alias: str) -> Any:
    return apps.get_model("django_webhooks", model).objects.using(alias)


def _columns(entry: Any, names: dict[object, object]) -> dict[str, Any]:
    is_subscription = entry.content_type.model == "subscription"
    text = entry.get_change_message()
    return {
        "subscription_id": int(entry.object_id) if is_subscription else None,
        "subject": URL.sub(r"\1\2", entry.object_repr),
        "actor_kind": "user",
        "actor_id": str(entry.user_id),
        "actor_name": str(names.get(entry.user_id, ""))[:255],
        "via": "api" if text.startswith("API: ") else "admin",
        "action": "note",
        "details": {"text": text.removeprefix("API: ")},
        "created_at": entry.action_time if settings.USE_TZ else make_aware(entry.action_time),
    }


class Migration(migrations.Migration):
    atomic = False
    dependencies = [("django_webhooks", "0010_keep_only_origins")]

    operations = [migrations.RunPython(move_entries, migrations.RunPython.noop)]
