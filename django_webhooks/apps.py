from importlib import import_module
from typing import Any

from django.apps import AppConfig, apps
from django.utils.module_loading import autodiscover_modules
from django.utils.translation import gettext_lazy as _

from django_webhooks import signals

# Imported for the checks and signal receivers that they register.
ALWAYS = ["access", "checks", "portal.logins"]
WITH_DJANGO_Q = [
    "checks.cluster",
    "worker.qcluster.broker",
    "worker.qcluster.processes",
    "worker.qcluster.schedule",
]


class WebhooksConfig(AppConfig):
    name = "django_webhooks"
    verbose_name = _("Integrations")
    default_auto_field = "django.db.models.BigAutoField"

    def ready(self) -> None:
        from django_webhooks.events.bindings import retirements
        from django_webhooks.models import caches

        caches.bypass_cachalot(self.label)
        for module in [*ALWAYS, *(WITH_DJANGO_Q if apps.is_installed("django_q") else [])]:
            import_module(f"{self.name}.{module}")
        signals.changed_under_test_case.connect(_stand_in_for_commits)
        autodiscover_modules("webhooks")
        retirements.watch()


def _stand_in_for_commits(ledger: Any, **kwargs: Any) -> None:
    # Only a test pays for this import.
    from django_webhooks.testing import transactions

    transactions.stand_in_for_commits(ledger)
