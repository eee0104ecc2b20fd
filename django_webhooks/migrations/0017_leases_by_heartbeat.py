from django.db import migrations, models

from django_webhooks.migrations._columns import AddFieldOnline


class Migration(migrations.Migration):
    dependencies = [
        ("django_webhooks", "0016_held_event"),
    ]

    operations = [
        AddFieldOnline(
            model_name="endpoint",
            name="hour",
            field=models.IntegerField(db_default=0, default=0),
        ),
        AddFieldOnline(
            model_name="endpoint",
            name="hour_failures",
            field=models.IntegerField(db_default=0, default=0),
        ),
        AddFieldOnline(
            model_name="endpoint",
            name="hour_successes",
            field=models.IntegerField(db_default=0, default=0),
        ),
        AddFieldOnline(
            model_name="worker",
            name="takes_share",
            field=models.BooleanField(db_default=True, default=True),
        ),
    ]
