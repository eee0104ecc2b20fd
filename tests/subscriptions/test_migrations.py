from importlib import import_module
from pkgutil import iter_modules
from types import SimpleNamespace

import pytest
from django.apps import apps
from django.db import connection

from django_webhooks import migrations
from django_webhooks.dispatch import deliver_due
from django_webhooks.models import Attempt, Subscription

[NAME] = [name for _, name, _ in iter_modules(migrations.__path__) if "only_origins" in name]
migration = import_module(f"{migrations.__name__}.{NAME}")


@pytest.mark.parametrize(
    ("url", "origin", "quoted"),
    [
        ("https://a.example/", "https://a.example", "/hook/T0KEN/?key=S3CRET"),
        ("https://a.example/hook/T0KEN", "https://a.example", "/***/?key=S3CRET"),
        ("https://***@[::1]:8443/hook/T0KEN?key=S3CRET", "https://[::1]:8443", "/***/?***"),
        ("https://a.example/?key=S3CRET", "https://a.example", "/hook/T0KEN/?***"),
    ],
)
def test_old_rows_keep_only_their_origin(subscribe, ping, monkeypatch, url, origin, quoted):
    monkeypatch.setattr(migration, "BATCH", 2)
    subscribe()
    subscribe(url=None, mode="POLLING")
    ping.emit_many([{}] * 5)
    deliver_due()
    echo = "/hook/T0KEN/?key=S3CRET"
    Subscription.objects.exclude(masked_url="").update(masked_url=url)
    Attempt.objects.update(masked_url=url, detail=echo, response_excerpt=f"No {echo} here")

    for _ in range(2):
        migration.keep_origins(apps, SimpleNamespace(connection=connection))

    assert sorted(Subscription.objects.values_list("masked_url", flat=True)) == ["", origin]
    attempts = Attempt.objects.values_list("masked_url", "detail", "response_excerpt")
    assert list(attempts) == [(origin, quoted, f"No {quoted} here")] * 5
