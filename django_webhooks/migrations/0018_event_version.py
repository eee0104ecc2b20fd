from django.db import migrations, models

from django_webhooks.migrations._columns import AddFieldOnline


class Migration(migrations.Migration):
    dependencies = [("django_webhooks", "0017_leases_by_heartbeat")]

    operations = [
        AddFieldOnline(
            "event",
            "version",
            models.CharField(blank=True, editable=False, max_length=40, null=True),
        ),
    ]
