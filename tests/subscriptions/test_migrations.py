from datetime import timedelta
from importlib import import_module
from pkgutil import iter_modules
from types import SimpleNamespace

import pytest
from django.apps import apps
from django.db import connection

from django_webhooks import deliveries, migrations
from django_webhooks.models import Attempt, Endpoint, State, Subscription, clock
from django_webhooks.worker import deliver_due

EDITOR = SimpleNamespace(connection=connection)


def migration(ending):
    [name] = [name for _, name, _ in iter_modules(migrations.__path__) if name.endswith(ending)]
    return import_module(f"{migrations.__name__}.{name}")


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
    monkeypatch.setattr(migration("keep_only_origins"), "BATCH", 2)
    subscribe()
    subscribe(url=None, mode="POLLING")
    ping.emit_many([{}] * 5)
    deliver_due()
    echo = "/hook/T0KEN/?key=S3CRET"
    Subscription.objects.exclude(masked_url="").update(masked_url=url)
    Attempt.objects.update(masked_url=url, detail=echo, response_excerpt=f"No {echo} here")

    for _ in range(2):
        migration("keep_only_origins").keep_origins(apps, EDITOR)

    assert sorted(Subscription.objects.values_list("masked_url", flat=True)) == ["", origin]
    attempts = Attempt.objects.values_list("masked_url", "detail", "response_excerpt")
    assert list(attempts) == [(origin, quoted, f"No {quoted} here")] * 5


def test_what_failed_before_an_old_clearing_stays_dismissed(subscribe, ping):
    subscription = subscribe().subscription
    for status in ("failed", "cleared", "failed"):
        delivery = ping.emit({}).deliveries
        delivery.update(status=status, due_at=None, last_attempt_at=clock.database_now())

    migration("carry_over_recovery").date_clearings(apps, EDITOR)

    missing = deliveries.missing(subscription)
    assert (missing.total, missing.dismissed) == (1, 2)


def test_an_old_endpoint_is_healthy_if_its_last_attempt_succeeded(subscribe):
    now, earlier = clock.now(), clock.now() - timedelta(hours=1)
    for success, failure in [(now, None), (now, earlier), (earlier, now), (None, None)]:
        row = Endpoint.objects.filter(pk=subscribe().subscription.pk)
        row.update(last_success_at=success, last_failure_at=failure)

    migration("carry_over_recovery").confirm(apps, EDITOR)

    states = [endpoint.state for endpoint in Endpoint.objects.order_by("pk")]
    assert states == [State.HEALTHY] * 2 + [State.UNCONFIRMED] * 2
