"""The code of docs/moving.md runs as printed, and the old senders' receivers accept the result."""

import hmac
import json
import re
import shlex
import sys
from pathlib import Path
from types import ModuleType

import pytest
import svix.webhooks
from django.contrib.auth.models import Group
from django.core.management import call_command
from django.db import connection

from django_webhooks.catalog.page import render_page
from django_webhooks.dispatch import deliver_due
from django_webhooks.models import Subscription
from tests.support.receiver import Response

PAGE = (Path(__file__).parents[2] / "docs" / "moving.md").read_text()
UUID = "55555555-5555-4555-8555-555555555555"
SVIX_SECRET = "whsec_" + "c3ZpeA" * 4 + "AAAAAAAA"
TIMES = {"createdAt": "2026-01-01T00:00:00Z", "updatedAt": "2026-01-01T00:00:00Z"}


@pytest.fixture
def follow(declare, configure, monkeypatch, tmp_path):
    """Runs a section's files, then the page's commands. Returns its webhooks.py."""
    monkeypatch.chdir(tmp_path)

    def follow(heading):
        section = PAGE.split(f"\n## {heading}\n")[1].split("\n## ")[0]
        modules = {}
        for path, code in re.findall(r"```python\n# (\S+)\.py\n(.*?)```", section, re.DOTALL):
            name = path.replace("/", ".")
            module = modules[name] = ModuleType(name)
            monkeypatch.setitem(sys.modules, name, module)
            exec(code, vars(module))
            configure(**getattr(module, "WEBHOOKS", {}))
        for command in re.findall(r"^python manage.py (.*)", PAGE, re.MULTILINE) * 2:
            call_command(*shlex.split(command))
        return modules["shop.webhooks"]

    return follow


def test_a_svix_receiver_notices_nothing(db, follow, receiver, ca_path, monkeypatch):
    app = {"id": "app_1", "uid": "acme", "name": "Acme", "metadata": {}, **TIMES}
    endpoint = {"url": receiver.url("/hook"), "description": "", "metadata": {}, **TIMES}
    first = {**endpoint, "id": "ep_1", "eventTypes": ["invoice.paid"], "disabled": False}

    def answer(request):
        if request.path.endswith("/secret"):
            return {"key": SVIX_SECRET}
        if request.path.endswith("/headers"):
            return {"headers": {"X-Shop": "1"}, "sensitive": []}
        if "/endpoint" not in request.path:
            return {"data": [app], "iterator": None, "done": True}
        if "iterator=ep_1" not in request.path:
            return {"data": [first], "iterator": "ep_1", "done": False}
        disabled = {**endpoint, "id": "ep_2", "disabled": True}
        return {"data": [disabled], "iterator": None, "done": True}

    receiver.respond = lambda request: Response(body=json.dumps(answer(request)).encode())
    variables = {"SVIX_TOKEN": "token", "SVIX_URL": receiver.url(""), "SSL_CERT_FILE": ca_path}
    for name, value in {**variables, "NO_PROXY": "*", "no_proxy": "*"}.items():
        monkeypatch.setenv(name, value)

    follow("From Svix").invoice_paid.emit({"invoice": "in_1"}, tenant="acme")
    deliver_due()

    [request] = [request for request in receiver.requests if request.path == "/hook"]
    svix.webhooks.Webhook(SVIX_SECRET).verify(request.body, dict(request.headers))
    assert (request.json(), request.headers["X-Shop"]) == ({"invoice": "in_1"}, "1")
    assert Subscription.objects.count() == 2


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
