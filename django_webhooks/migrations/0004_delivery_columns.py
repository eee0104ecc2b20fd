from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("django_webhooks", "0003_authentication_reasons"),
    ]

    operations = [
        migrations.AddField(
            model_name="attempt",
            name="phase",
            field=models.CharField(
                blank=True,
                choices=[
                    ("dns", "Looking up the name"),
                    ("connecting", "Connecting"),
                    ("tls", "Securing the connection"),
                    ("waiting", "Waiting for the answer"),
                ],
                max_length=10,
                null=True,
                verbose_name="phase",
            ),
        ),
        migrations.AddField(
            model_name="delivery",
            name="version",
            field=models.CharField(blank=True, max_length=40, null=True),
        ),
        migrations.AddField(
            model_name="endpoint",
            name="confirmed",
            field=models.BooleanField(db_default=False, default=False),
        ),
        migrations.AddField(
            model_name="endpoint",
            name="excused_failures",
            field=models.PositiveIntegerField(db_default=0, default=0),
        ),
        migrations.AddField(
            model_name="endpoint",
            name="excused_seconds",
            field=models.FloatField(db_default=0, default=0),
        ),
    ]
