from django.db import migrations


class Migration(migrations.Migration):
    dependencies = [("django_webhooks", "0012_keep_only_origins")]

    operations = [migrations.RemoveField(model_name="subscription", name="certificate_warn_at")]
