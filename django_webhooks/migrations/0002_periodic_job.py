from django.db import migrations


class Migration(migrations.Migration):
    dependencies = [("django_webhooks", "0001_initial")]

    operations = [migrations.RenameModel("Chore", "PeriodicJob")]
