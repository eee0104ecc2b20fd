"""The code of docs/moving.md runs as printed, and the old senders' receivers accept the result."""

import hmac
import json
import re
import shlex
import sys
from pathlib import Path
from types import ModuleType, SimpleNamespace

import pytest
import svix.webhooks
from django.contrib.auth.models import Group
from django.core.management import call_command
from django.db import connection

from django_webhooks.catalog.page import render_page
from django_webhooks.models import Subscription
from django_webhooks.worker import deliver_due
from tests.support.receiver import Response

PAGE = (Path(__file__).parents[2] / "docs" / "moving.md").read_text()
UUID = "55555555-5555-4555-8555-555555555555"
SVIX_SECRET = "whsec_" + "c3ZpeA" * 4 + "AAAAAAAA"
TIMES = {"createdAt": "2026-01-01T00:00:00Z", "updatedAt": "2026-01-01T00:00:00Z"}


@pytest.fixture
def follow(declare, configure, monkeypatch, tmp_path):
    """Runs a section's files, then the page's commands. Returns its webhooks.py."""
    monkeypatch.chdir(tmp_path)

    def follow(heading, by_hand=None):
        section = PAGE.split(f"\n## {heading}\n")[1].split("\n## ")[0]
        modules = {}
        for path, code in re.findall(r"```python\n# (\S+)\.py\n(.*?)```", section, re.DOTALL):
            name = path.replace("/", ".")
            module = modules[name] = ModuleType(name)
            monkeypatch.setitem(sys.modules, name, module)
            exec(code.replace("BY_HAND = {}", f"BY_HAND = {by_hand or {}}"), vars(module))
            configure(**getattr(module, "WEBHOOKS", {}))
        for command in re.findall(r"^python manage.py (.*)", PAGE, re.MULTILINE) * 2:
            call_command(*shlex.split(command))
        return modules["shop.webhooks"]

    return follow


@pytest.fixture
def svix_api(db, receiver, ca_path, monkeypatch):
    """Answers as Svix does, with one endpoint on each page. Change its parts before the export."""
    endpoint = {"url": receiver.url("/hook"), "description": "", "metadata": {}, **TIMES}
    api = SimpleNamespace(
        app={"id": "app_1", "uid": "acme", "name": "Acme", "metadata": {}, **TIMES},
        first={**endpoint, "id": "ep_1", "disabled": False, "channels": None},
        second={**endpoint, "id": "ep_2", "disabled": True},
        headers={"headers": {"X-Shop": "1"}, "sensitive": []},
        transformation=None,
    )

    def answer(path):
        pages = {
            "": {"data": [api.app], "iterator": None, "done": True},
            "/app_1/endpoint": {"data": [api.first], "iterator": "ep_1", "done": False},
            "/app_1/endpoint?iterator=ep_1": {"data": [api.second], "done": True},
            "/app_1/endpoint/ep_1/secret": {"key": SVIX_SECRET},
            "/app_1/endpoint/ep_2/secret": {"key": SVIX_SECRET},
            "/app_1/endpoint/ep_1/headers": api.headers,
            "/app_1/endpoint/ep_2/headers": {"headers": {}, "sensitive": []},
            "/app_1/endpoint/ep_1/transformation": api.transformation,
            "/hook": {"received": True},
        }
        page = pages.get(path.removeprefix("/api/v1/app"))
        return Response(200 if page else 404, body=json.dumps(page).encode())

    receiver.respond = lambda request: answer(request.path)
    variables = {"SVIX_TOKEN": "token", "SVIX_URL": receiver.url(), "REQUESTS_CA_BUNDLE": ca_path}
    for name, value in {**variables, "NO_PROXY": "*", "no_proxy": "*"}.items():
        monkeypatch.setenv(name, value)
    return api


def test_a_svix_receiver_notices_nothing(svix_api, follow, receiver):
    follow("From Svix").invoice_paid.emit({"invoice": "in_1"}, tenant="acme")
    deliver_due()

    [request] = [request for request in receiver.requests if request.path == "/hook"]
    svix.webhooks.Webhook(SVIX_SECRET).verify(request.body, dict(request.headers))
    assert (request.json(), request.headers["X-Shop"]) == ({"invoice": "in_1"}, "1")
    assert Subscription.objects.count() == 2


@pytest.mark.parametrize(
    ("types", "rate"),
    [("filterTypes", "rateLimit"), ("filterTypes", "throttleRate"), ("eventTypes", "throttleRate")],
)
@pytest.mark.parametrize(("of_app", "rates"), [(None, [3, None]), (11, [3, 5]), (4, [2, 2])])
def test_svix_endpoints_keep_their_types_and_rates(svix_api, follow, types, rate, of_app, rates):
    svix_api.first |= {types: ["invoice.paid"], rate: 3}
    svix_api.app[rate] = of_app
    follow("From Svix")

    stored = Subscription.objects.order_by("external_id")
    assert [each.events for each in stored] == [["invoice.paid"], ["*"]]
    assert [each.rate_limit for each in stored] == rates


@pytest.mark.parametrize(
    ("part", "value", "cause"),
    [
        ("first", {"channels": ["eu"]}, "ep_1 of Acme: .* channels, eu"),
        ("headers", {"sensitive": ["authorization"]}, "ep_1 of Acme: .* header authorization"),
        ("transformation", {"enabled": True}, "ep_1 of Acme: .* transformation"),
        ("app", {"throttleRate": 1}, "ep_2 of Acme: .* rate_limit"),
    ],
)
def test_the_svix_export_stops_at_what_it_cannot_carry(svix_api, follow, part, value, cause):
    setattr(svix_api, part, {**(getattr(svix_api, part) or {}), **value})
    with pytest.raises(SystemExit, match=cause):
        follow("From Svix")
    assert not Path("endpoints.json").exists()


def test_what_svix_cannot_tell_is_given_by_hand(svix_api, follow, receiver):
    svix_api.first["channels"] = ["eu"]
    svix_api.headers["sensitive"] = ["authorization"]
    by_hand = {"ep_1": {"filter": {"region": "eu"}, "headers": {"Authorization": "Bearer t"}}}
    invoice_paid = follow("From Svix", by_hand).invoice_paid
    invoice_paid.emit_many([{"region": "us"}, {"region": "eu"}], tenant="acme")
    deliver_due()

    [request] = [request for request in receiver.requests if request.path == "/hook"]
    assert request.json() == {"region": "eu"}
    assert (request.headers["Authorization"], request.headers["X-Shop"]) == ("Bearer t", "1")


@pytest.fixture
def old_tables(transactional_db, receiver):
    """The columns that the export reads, with one endpoint that has two secrets."""
    tables = {
        "webhook": ("id int, uuid text, url text, active bool", [(1, UUID, receiver.url(), True)]),
        "webhooksecret": (
            "id int, webhook_id int, token text",
            [(1, 1, "the-older-secret"), (2, 1, "the-newer-secret")],
        ),
        "webhooktopic": ("id int, name text", [(1, "auth.Group/create"), (2, "auth.Group/delete")]),
        "webhook_topics": ("webhook_id int, webhooktopic_id int", [(1, 1), (1, 2)]),
    }
    with connection.cursor() as cursor:
        for name, (columns, rows) in tables.items():
            cursor.execute(f"CREATE TABLE django_webhook_{name} ({columns})")
            marks = ", ".join(["%s"] * len(rows[0]))
            cursor.executemany(f"INSERT INTO django_webhook_{name} VALUES ({marks})", rows)
    yield
    with connection.cursor() as cursor:
        for name in tables:
            cursor.execute(f"DROP TABLE django_webhook_{name}")


def test_a_django_webhook_receiver_notices_nothing(old_tables, follow, receiver, monkeypatch):
    models = ModuleType("shop.models")
    models.Order = Group
    monkeypatch.setitem(sys.modules, "shop.models", models)
    follow("From django-webhook")

    group = Group.objects.create(pk=7, name="Pão")
    group.save()
    group.delete()
    deliver_due()

    requests = sorted(receiver.requests, key=lambda request: request.json()["topic"])
    for request, action in zip(requests, ["create", "delete"], strict=True):
        assert request.body.decode() == (
            f'{{"object": {{"id": 7, "name": "P\\u00e3o"}}, "topic": "auth.Group/{action}", '
            f'"object_type": "auth.Group", "webhook_uuid": "{UUID}"}}'
        )
        signed = request.headers["Django-Webhook-Request-Timestamp"].encode() + b":" + request.body
        assert request.headers["Django-Webhook-Signature-v1"].split(",") == [
            hmac.digest(secret, signed, "sha256").hex()
            for secret in (b"the-newer-secret", b"the-older-secret")
        ]
        assert request.headers["Django-Webhook-UUID"] == UUID
    assert "verifier-python" in render_page("django-webhook", "en")
