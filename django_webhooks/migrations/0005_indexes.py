from django.db import migrations, models

from django_webhooks.migrations._indexes import AddIndexOnline, RemoveIndexOnline
from django_webhooks.models.base import SparseIndex


class Migration(migrations.Migration):
    atomic = False

    dependencies = [("django_webhooks", "0004_event_columns")]

    operations = [
        AddIndexOnline(
            model_name="delivery",
            index=SparseIndex(
                fields=["due_at", "subscription"],
                name="webhooks_delivery_due",
                only=models.Q(("due_at__isnull", False), ("failures__gte", 0)),
            ),
        ),
        AddIndexOnline(
            model_name="delivery",
            index=SparseIndex(
                fields=["status", "tenant", "uuid"],
                name="webhooks_delivery_undelivered",
                only=models.Q(
                    ("status", "pending"),
                    ("status", "failed"),
                    ("status", "cleared"),
                    ("status", "polling"),
                    _connector="OR",
                ),
            ),
        ),
        RemoveIndexOnline(
            model_name="delivery",
            name="webhooks_delivery_status",
        ),
        AddIndexOnline(
            "event",
            SparseIndex(
                fields=["subject_key"],
                name="webhooks_event_subject",
                only=models.Q(subject_key__isnull=False),
            ),
        ),
        AddIndexOnline(
            "event",
            SparseIndex(
                fields=["object_id"],
                name="webhooks_event_object",
                only=models.Q(object_id__isnull=False),
            ),
        ),
    ]
