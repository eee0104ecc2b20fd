from importlib import import_module

from django.apps import AppConfig
from django.utils.module_loading import autodiscover_modules
from django.utils.translation import gettext_lazy as _

# Imported for the checks and signal receivers that they register.
SELF_REGISTERING = ["checks", "cluster.broker", "cluster.schedule", "cluster.worker"]


class WebhooksConfig(AppConfig):
    name = "django_webhooks"
    verbose_name = _("Integrations")
    default_auto_field = "django.db.models.BigAutoField"

    def ready(self) -> None:
        for module in SELF_REGISTERING:
            import_module(f"{self.name}.{module}")
        autodiscover_modules("webhooks")
