"""Marks as confirmed the endpoints whose last attempt succeeded, and those that only poll."""

from typing import Any

from django.db import migrations
from django.db.models import F, Q


def confirm(apps: Any, schema_editor: Any) -> None:
    endpoints = apps.get_model("django_webhooks", "Endpoint").objects
    never_failed = Q(last_success_at__isnull=False, last_failure_at=None)
    recovered = Q(last_success_at__gt=F("last_failure_at"))
    working = never_failed | recovered | Q(subscription__mode="POLLING")
    endpoints.using(schema_editor.connection.alias).filter(working).update(confirmed=True)


class Migration(migrations.Migration):
    dependencies = [("django_webhooks", "0013_drop_certificate_warn_at")]

    operations = [migrations.RunPython(confirm, migrations.RunPython.noop)]
