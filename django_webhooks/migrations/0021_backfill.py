from django.db import migrations, models

import django_webhooks.models.clock


class Migration(migrations.Migration):
    dependencies = [
        ("django_webhooks", "0020_word_block"),
    ]

    operations = [
        migrations.AddField(
            model_name="bulkresend",
            name="counted_to",
            field=models.UUIDField(blank=True, null=True),
        ),
        migrations.AddField(
            model_name="bulkresend",
            name="event_position",
            field=models.UUIDField(blank=True, null=True),
        ),
        migrations.AddField(
            model_name="bulkresend",
            name="fed_at",
            field=django_webhooks.models.clock.InstantField(blank=True, null=True),
        ),
        migrations.AddField(
            model_name="bulkresend",
            name="is_backfill",
            field=models.BooleanField(db_default=False, default=False),
        ),
        migrations.AddField(
            model_name="bulkresend",
            name="lacking",
            field=models.JSONField(blank=True, default=list, null=True),
        ),
        migrations.AddField(
            model_name="bulkresend",
            name="window",
            field=models.PositiveIntegerField(db_default=0, default=0),
        ),
    ]
