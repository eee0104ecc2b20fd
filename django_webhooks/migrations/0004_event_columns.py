from django.db import migrations, models

from django_webhooks.models.clock import InstantField


class Migration(migrations.Migration):
    dependencies = [("django_webhooks", "0003_delivery_columns")]

    operations = [
        migrations.CreateModel(
            name="EmitFailure",
            fields=[
                ("type", models.CharField(max_length=100, primary_key=True, serialize=False)),
                ("object_key", models.CharField(blank=True, max_length=255)),
                ("error", models.CharField(max_length=100)),
                ("failed_at", InstantField()),
            ],
            options={"default_permissions": (), "base_manager_name": "objects"},
        ),
        migrations.AddField(
            "event", "other_payloads", models.TextField(blank=True, editable=False, null=True)
        ),
        migrations.AddField(
            "event",
            "subject",
            models.CharField("subject", blank=True, editable=False, max_length=100, null=True),
        ),
        *(
            migrations.AddField(
                "event",
                name,
                models.CharField(blank=True, editable=False, max_length=100, null=True),
            )
            for name in ("subject_key", "object_type", "object_id")
        ),
    ]
