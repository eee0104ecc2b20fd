import django.db.models.deletion
from django.db import migrations, models

import django_webhooks.models.base
import django_webhooks.models.clock


class Migration(migrations.Migration):
    dependencies = [
        ("django_webhooks", "0005_indexes"),
    ]

    operations = [
        migrations.AddIndex(
            model_name="endpoint",
            index=django_webhooks.models.base.SparseIndex(
                fields=["resume_at"],
                name="webhooks_endpoint_resume",
                only=models.Q(resume_at__isnull=False),
            ),
        ),
        migrations.AddField(
            model_name="subscription",
            name="auth",
            field=models.CharField(blank=True, max_length=40),
        ),
        migrations.AddField(
            model_name="bulkresend",
            name="position",
            field=models.BigIntegerField(default=0),
        ),
        migrations.AddField(
            model_name="subscription",
            name="certificate_expires_at",
            field=django_webhooks.models.clock.InstantField(blank=True, editable=False, null=True),
        ),
        migrations.AddField(
            model_name="subscription",
            name="cleared_at",
            field=django_webhooks.models.clock.InstantField(blank=True, editable=False, null=True),
        ),
        migrations.AddField(
            model_name="subscription",
            name="encrypted_client_certificate",
            field=models.TextField(blank=True, editable=False),
        ),
        migrations.AddField(
            model_name="subscription",
            name="encrypted_oauth2",
            field=models.TextField(blank=True, editable=False),
        ),
        migrations.AddField(
            model_name="subscription",
            name="external_digest",
            field=models.CharField(
                blank=True, editable=False, max_length=64, null=True, unique=True
            ),
        ),
        migrations.AddField(
            model_name="subscription",
            name="external_id",
            field=models.CharField(blank=True, max_length=255, verbose_name="external id"),
        ),
        migrations.AddField(
            model_name="subscription",
            name="filter",
            field=models.JSONField(blank=True, null=True, verbose_name="filter"),
        ),
        migrations.AddField(
            model_name="subscription",
            name="metadata",
            field=models.JSONField(blank=True, default=dict, verbose_name="metadata"),
        ),
        migrations.AddField(
            model_name="subscription",
            name="pinned_versions",
            field=models.JSONField(blank=True, editable=False, null=True),
        ),
        migrations.AddField(
            model_name="subscription",
            name="version",
            field=models.CharField(blank=True, max_length=40, verbose_name="payload version"),
        ),
        migrations.AlterField(
            model_name="bulkresend",
            name="since",
            field=django_webhooks.models.clock.InstantField(
                blank=True, null=True, verbose_name="since"
            ),
        ),
        migrations.AlterField(
            model_name="notice",
            name="kind",
            field=models.CharField(
                choices=[
                    ("failing", "Failing"),
                    ("disabled", "Disabled"),
                    ("recovered", "Recovered"),
                    ("expiring", "Expiring"),
                ],
                max_length=10,
            ),
        ),
        migrations.CreateModel(
            name="ResendItem",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                (
                    "delivery",
                    models.ForeignKey(
                        db_constraint=False,
                        db_index=False,
                        on_delete=django.db.models.deletion.DO_NOTHING,
                        related_name="+",
                        to="django_webhooks.delivery",
                    ),
                ),
                (
                    "resend",
                    models.ForeignKey(
                        db_constraint=False,
                        db_index=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="items",
                        to="django_webhooks.bulkresend",
                    ),
                ),
            ],
            options={
                "default_permissions": (),
                "base_manager_name": "objects",
                "indexes": [
                    models.Index(fields=["resend", "delivery"], name="webhooks_resenditem_resend")
                ],
            },
        ),
    ]
