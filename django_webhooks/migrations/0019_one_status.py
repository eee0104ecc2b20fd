"""Gives what reached the consumer a status that says so, and notes when a resend is cleared."""

from typing import Any

from django.db import migrations
from django.db.models import F, Q

import django_webhooks.models.clock

BATCH = 2000


def restate(apps: Any, schema_editor: Any) -> None:
    model = apps.get_model("django_webhooks", "Delivery")
    deliveries = model.objects.using(schema_editor.connection.alias)
    off_the_queue = Q(status__in=["failed", "cleared", "polling"])
    _update(deliveries, off_the_queue & Q(delivered_at__isnull=False), "delivered")
    # No clearing came after these, so it was a reactivation that took them off the queue.
    cleared_at = F("subscription__cleared_at")
    never_dismissed = Q(subscription__cleared_at=None) | Q(created_at__gt=cleared_at)
    polled = Q(status="cleared", acknowledged_at__isnull=False)
    _update(deliveries, polled & never_dismissed, "polling")


def _update(deliveries: Any, wanted: Q, status: str) -> None:
    """In short transactions, which lock only the rows that they change."""
    ids = list(deliveries.filter(wanted).values_list("pk", flat=True))
    for start in range(0, len(ids), BATCH):
        deliveries.filter(pk__in=ids[start : start + BATCH], due_at=None).update(status=status)


class Migration(migrations.Migration):
    atomic = False

    dependencies = [("django_webhooks", "0018_event_version")]

    operations = [
        migrations.RunPython(restate, migrations.RunPython.noop),
        migrations.AddField(
            model_name="bulkresend",
            name="cleared_at",
            field=django_webhooks.models.clock.InstantField(blank=True, null=True),
        ),
    ]
