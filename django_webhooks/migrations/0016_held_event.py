from django.db import migrations, models

import django_webhooks.models.clock


class Migration(migrations.Migration):
    dependencies = [
        ("django_webhooks", "0015_trace_makers"),
    ]

    operations = [
        migrations.CreateModel(
            name="HeldEvent",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("owner", models.CharField(max_length=32)),
                ("number", models.BigIntegerField()),
                ("turn", models.BigIntegerField(db_index=True)),
                ("held_until", django_webhooks.models.clock.InstantField()),
                ("events", models.TextField()),
            ],
            options={
                "default_permissions": (),
                "base_manager_name": "objects",
            },
        ),
    ]
