import io
import json
from datetime import timedelta

import pytest
from django.core.management import CommandError, call_command
from django.db import OperationalError

from django_webhooks import deliveries, subscriptions
from django_webhooks.management import progress
from django_webhooks.models import Delivery, Event, Notice, Status, Tenant, Worker, clock
from django_webhooks.worker import rekeying, status


@pytest.fixture
def webhooks(db, capsys):
    def webhooks(*arguments):
        call_command("webhooks", *arguments)
        return capsys.readouterr().out

    return webhooks


def test_status_prints_a_summary(webhooks, subscribe, ping, monkeypatch):
    monkeypatch.setattr(status, "COUNT_LIMIT", 2)
    subscriptions.pause(subscribe().subscription)
    ping.emit_many([{}] * 3)

    out = webhooks("status", "--min-workers", "0")

    assert "0 due, 0 waiting, 2 or more for paused or disabled URLs" in out
    assert out.endswith("Healthy.\n")


def test_status_fails_as_a_probe_and_still_prints_its_json(webhooks, capsys):
    with pytest.raises(CommandError, match="Workers delivering: 0") as caught:
        webhooks("status", "--json")

    assert caught.value.returncode == 1
    report = json.loads(capsys.readouterr().out)
    assert (report["healthy"], report["workers"], report["backlog"]["due"]) == (False, [], 0)


def test_status_reports_a_database_that_is_down(webhooks, capsys, monkeypatch):
    def refuse():
        raise OperationalError("connection refused")

    monkeypatch.setattr(clock, "database_now", refuse)
    with pytest.raises(CommandError):
        webhooks("status", "--json")

    assert json.loads(capsys.readouterr().out)["problems"] == ["Database error: connection refused"]


def test_deliver_does_a_clusters_sending(webhooks, subscribe, ping, receiver, mailoutbox):
    subscription = subscribe(contact_email="merchant@example.com").subscription
    ping.emit({})
    Delivery.objects.update(status=Status.FAILED, due_at=None, last_attempt_at=clock.now())
    deliveries.resend_failed(subscription, clock.now() - timedelta(hours=1))
    Notice.objects.create(subscription=subscription, kind="failing")
    ping.emit({})

    assert webhooks("deliver").endswith("Attempts made: 2.\n")
    assert (len(receiver.requests), len(mailoutbox)) == (2, 1)


def test_purge_shows_progress_and_what_went(webhooks, subscribe, ping, monkeypatch):
    monkeypatch.setattr(progress, "INTERVAL", 0)
    subscription = subscribe().subscription
    ping.emit({})
    subscriptions.delete(subscription)

    assert webhooks("purge").splitlines() == [
        "So far events: 0, deliveries: 1, attempts: 0, subscriptions: 0",
        "Purged events: 0, deliveries: 1, attempts: 0, subscriptions: 0.",
    ]


@pytest.mark.parametrize(("typed", "erased"), [(" YES \n", True), ("no\n", False), ("", False)])
def test_erase_asks_first(webhooks, subscribe, ping, monkeypatch, typed, erased):
    subscribe(tenant="acme")
    ping.emit({}, tenant="acme")
    monkeypatch.setattr("sys.stdin", io.StringIO(typed))

    if erased:
        webhooks("erase", " acme ")
    else:
        with pytest.raises(CommandError, match="Nothing was erased"):
            webhooks("erase", "acme")

    assert Tenant.objects.exists() == Event.objects.exists() == (not erased)


@pytest.mark.parametrize("key", ["ACME", " "])
def test_erase_guesses_no_tenant(webhooks, subscribe, key):
    subscribe(tenant="acme")
    subscribe()

    with pytest.raises(CommandError, match="No tenant has the key"):
        webhooks("erase", key, "--noinput")


def test_rekey_refuses_while_a_key_is_missing_or_a_worker_lags(webhooks, subscribe, settings):
    subscribe()
    old, settings.SECRET_KEY = settings.SECRET_KEY, "new"
    with pytest.raises(CommandError, match="no longer configured"):
        webhooks("rekey")

    settings.SECRET_KEY_FALLBACKS = [old]
    now = clock.database_now()
    Worker.objects.create(pk="w", host="box", pid=7, started_at=now, seen_at=now, key_id="old")
    with pytest.raises(CommandError, match="box:7"):
        webhooks("rekey")

    assert "Everything is encrypted with the newest key" in webhooks("rekey", "--force")
    assert rekeying.count_outdated() == 0


def test_deliver_re_encrypts_where_no_worker_would(webhooks, subscribe, settings):
    subscribe()
    settings.SECRET_KEY, settings.SECRET_KEY_FALLBACKS = "new", [settings.SECRET_KEY]

    webhooks("deliver")

    assert rekeying.count_outdated() == 0
