from django.db import migrations, models

from django_webhooks.migrations._indexes import AddIndexOnline
from django_webhooks.models.base import SparseIndex


class Migration(migrations.Migration):
    atomic = False
    dependencies = [("django_webhooks", "0006_event_subject")]

    operations = [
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
