"""Columns for who made each key and link, for sessions, and for what edited groups allowed."""

from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("django_webhooks", "0011_history"),
    ]

    operations = [
        migrations.AddField(
            model_name="apikey",
            name="maker_id",
            field=models.BigIntegerField(blank=True, db_index=True, editable=False, null=True),
        ),
        migrations.AddField(
            model_name="apikey",
            name="maker_kind",
            field=models.CharField(
                choices=[
                    ("user", "User"),
                    ("api_key", "API key"),
                    ("portal_link", "Portal link"),
                    ("caller", "API client"),
                    ("site", "The site"),
                ],
                default="site",
                editable=False,
                max_length=20,
            ),
        ),
        migrations.AddField(
            model_name="membership",
            name="kept_permissions",
            field=models.JSONField(blank=True, editable=False, null=True),
        ),
        migrations.AddField(
            model_name="portallink",
            name="maker_id",
            field=models.BigIntegerField(blank=True, db_index=True, editable=False, null=True),
        ),
        migrations.AddField(
            model_name="portallink",
            name="maker_kind",
            field=models.CharField(
                choices=[
                    ("user", "User"),
                    ("api_key", "API key"),
                    ("portal_link", "Portal link"),
                    ("caller", "API client"),
                    ("site", "The site"),
                ],
                default="site",
                editable=False,
                max_length=20,
            ),
        ),
        migrations.AddField(
            model_name="portallink",
            name="session_hash",
            field=models.CharField(
                blank=True, editable=False, max_length=64, null=True, unique=True
            ),
        ),
        migrations.AddField(
            model_name="portallink",
            name="site_user_id",
            field=models.CharField(blank=True, editable=False, max_length=255),
        ),
    ]
