import django.db.models.deletion
from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("django_webhooks", "0019_one_status"),
    ]

    operations = [
        migrations.CreateModel(
            name="WordBlock",
            fields=[
                ("id", models.BigAutoField(primary_key=True, serialize=False)),
                ("first", models.UUIDField()),
                ("last", models.UUIDField()),
                ("event_ids", models.BinaryField()),
                ("bits", models.BinaryField()),
                ("word_count", models.PositiveIntegerField()),
                ("is_open", models.BooleanField()),
                (
                    "tenant",
                    models.ForeignKey(
                        db_constraint=False,
                        db_index=False,
                        on_delete=django.db.models.deletion.DO_NOTHING,
                        related_name="+",
                        to="django_webhooks.tenant",
                    ),
                ),
            ],
            options={
                "default_permissions": (),
                "base_manager_name": "objects",
                "indexes": [
                    models.Index(fields=["tenant", "last"], name="webhooks_words_tenant"),
                    models.Index(fields=["is_open", "tenant"], name="webhooks_words_open"),
                ],
            },
        ),
    ]
