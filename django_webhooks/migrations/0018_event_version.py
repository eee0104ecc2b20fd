from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [("django_webhooks", "0017_leases_by_heartbeat")]

    operations = [
        migrations.AddField(
            "event",
            "version",
            models.CharField(blank=True, editable=False, max_length=40, null=True),
        ),
    ]
