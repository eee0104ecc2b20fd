"""Fills in what recovery needs: resends' deliveries, clearing dates and confirmed endpoints."""

from itertools import islice
from typing import Any

from django.db import migrations, transaction
from django.db.models import F, Max, Q

from django_webhooks.models import clock

BATCH = 2000


def list_remaining(apps: Any, schema_editor: Any) -> None:
    alias = schema_editor.connection.alias
    item = apps.get_model("django_webhooks", "ResendItem")
    deliveries = apps.get_model("django_webhooks", "Delivery").objects.using(alias)
    jobs = apps.get_model("django_webhooks", "BulkResend").objects.using(alias)
    for job in jobs.filter(finished_at=None, items=None).select_related("subscription"):
        remaining = deliveries.filter(
            status="failed",
            tenant=job.subscription.tenant_id,
            subscription=job.subscription_id,
            is_test=False,
            last_attempt_at__gte=job.since,
            uuid__lt=clock.first_id_at(job.until),
        )
        if job.cursor:
            remaining = remaining.filter(uuid__gt=job.cursor)
        ids = iter(list(remaining.values_list("pk", flat=True)))
        with transaction.atomic(alias):
            while batch := [item(resend=job, delivery_id=pk) for pk in islice(ids, BATCH)]:
                item.objects.using(alias).bulk_create(batch)


def date_clearings(apps: Any, schema_editor: Any) -> None:
    """A queue was cleared no earlier than the newest delivery that it lost was made."""
    alias = schema_editor.connection.alias
    deliveries = apps.get_model("django_webhooks", "Delivery").objects.using(alias)
    subscriptions = apps.get_model("django_webhooks", "Subscription").objects.using(alias)
    cleared = deliveries.filter(status="cleared", delivered_at=None, acknowledged_at=None)
    for pk, moment in cleared.values_list("subscription").annotate(Max("created_at")):
        subscriptions.filter(pk=pk).update(cleared_at=moment)


def confirm(apps: Any, schema_editor: Any) -> None:
    """Marks the endpoints whose last attempt succeeded, and those that only poll."""
    endpoints = apps.get_model("django_webhooks", "Endpoint").objects
    never_failed = Q(last_success_at__isnull=False, last_failure_at=None)
    recovered = Q(last_success_at__gt=F("last_failure_at"))
    working = never_failed | recovered | Q(subscription__mode="POLLING")
    endpoints.using(schema_editor.connection.alias).filter(working).update(confirmed=True)


class Migration(migrations.Migration):
    atomic = False

    dependencies = [("django_webhooks", "0006_recovery_and_options")]

    operations = [
        migrations.RunPython(list_remaining, migrations.RunPython.noop),
        migrations.RunPython(date_clearings, migrations.RunPython.noop),
        migrations.RunPython(confirm, migrations.RunPython.noop),
        migrations.RemoveField(model_name="bulkresend", name="cursor"),
    ]
