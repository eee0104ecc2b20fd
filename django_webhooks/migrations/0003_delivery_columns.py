from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("django_webhooks", "0002_periodic_job"),
    ]

    operations = [
        migrations.AlterField(
            model_name="attempt",
            name="reason",
            field=models.CharField(
                choices=[
                    ("ok", "Delivered"),
                    ("redirect", "The server redirected to another address"),
                    ("unauthorized", "The server denied access"),
                    ("not_found", "Nothing receives events at this URL"),
                    ("rate_limited", "The server asked for fewer requests"),
                    ("server_error", "The server had an error"),
                    ("http_error", "The server rejected the event"),
                    ("timeout", "The server did not answer in time"),
                    ("dns", "The server's name was not found"),
                    ("dns_temporary", "The server's name could not be looked up just now"),
                    ("refused", "The server refused the connection"),
                    ("unreachable", "The server could not be reached"),
                    ("reset", "The server hung up without answering"),
                    ("certificate", "The server's security certificate is not valid"),
                    ("tls", "A secure connection could not be made"),
                    ("client_certificate", "The server wants a valid client certificate"),
                    ("token", "No access token could be obtained"),
                    ("bad_response", "The server's answer could not be understood"),
                    ("forbidden_address", "The URL leads to an address that may not be called"),
                    ("our_fault", "A problem on our side held up the delivery"),
                ],
                max_length=24,
                verbose_name="reason",
            ),
        ),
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
