"""What the writers of the formats share. Each runs only in a checkout of its own release:

PYTHONPATH=. DJANGO_SETTINGS_MODULE=tests.settings DATABASE_URL=sqlite://:memory: \
    python path/to/write_format_N.py > path/to/format_N.json
"""

import json
from datetime import UTC, datetime, timedelta
from uuid import uuid4

import django
import time_machine
from django.conf import settings
from django.core.management import call_command
from django.db import connection
from django.test import Client
from django.test.utils import setup_test_environment

WRITTEN_AT = datetime(2026, 6, 1, 12, tzinfo=UTC)
ORIGIN = "https://127.0.0.1:28443"
APPS = ("admin", "auth", "contenttypes", "django_q", "django_webhooks")


def api(username, path, **body):
    from django.contrib.auth.models import User

    client = Client()
    client.force_login(User.objects.get(username=username))
    response = client.post(f"/webhooks/{path}", body, "application/json")
    assert response.status_code < 300, response.text
    return response.json()


def subscribe(username, tenant, profile, url, **options):
    return api(username, "subscriptions/", tenant=tenant, profile=profile, url=url, **options)


def use_the_basics():
    """What every release could do, in the tenants "store" and "newsroom"."""
    from django.contrib.auth.models import Group, Permission, User

    from django_webhooks import EventType, access, deliveries, registry
    from django_webhooks.models import Subscription
    from django_webhooks.testing import Sandbox

    for name, tenant, role in [
        ("viewer", "store", "viewer"),
        ("manager", "store", "manager"),
        ("owner", "newsroom", "owner"),
        ("owner", "store", "owner"),
    ]:
        user = User.objects.get_or_create(username=name, email=f"{name}@example.com")[0]
        access.grant(user, tenant, role)
    Group.objects.get(name="Webhooks manager").permissions.remove(
        Permission.objects.get(codename="delete_subscription")
    )

    ping = EventType("test.ping")

    def order():
        data = {"orderId": str(uuid4()), "orderURL": "https://orders.example/1"}
        return str(registry.find("CREATED").emit(data, tenant="store").id)

    with Sandbox() as sandbox:
        standard = subscribe(
            "manager",
            "store",
            "standard",
            ORIGIN.replace("//", "//user:p%40ss@") + "/standard/T0KEN?key=QUERYKEY",
            headers={"X-Api-Key": "header value"},
            events=["test.*"],
            contact_email="manager@example.com",
        )
        typedit = subscribe("owner", "newsroom", "typedit", f"{ORIGIN}/typedit", description="Site")
        meupedido = subscribe("manager", "store", "meupedido", f"{ORIGIN}/meupedido", mode="BOTH")
        rotated = api("manager", f"subscriptions/{standard['id']}/rotate-secret/")

        events = {"delivered": str(ping.emit({"n": 1}, tenant="store").id)}
        sandbox.deliver()
        sandbox.answer(then=503)
        events["failed"] = str(ping.emit({"n": 2}, tenant="newsroom").id)
        events["acknowledged"], events["resending"] = order(), order()
        sandbox.deliver_all()
        events["retrying"] = str(ping.emit({"n": 3}, tenant="store").id)
        sandbox.deliver()

    client = Client()
    form = {key: meupedido[key] for key in ("client_id", "client_secret")}
    token = client.post("/open-delivery/oauth/token", {"grant_type": "client_credentials", **form})
    token = token.json()["access_token"]
    client.post(
        "/open-delivery/v1/events/acknowledgment",
        [{"id": events["acknowledged"]}],
        "application/json",
        headers={"Authorization": f"Bearer {token}"},
    )
    deliveries.resend_failed(Subscription.objects.get(pk=meupedido["id"]), WRITTEN_AT)
    events["queued order"] = order()
    events["queued article"] = str(ping.emit({"title": "Pão 🧀\0"}, tenant="newsroom").id)
    return {
        "events": events,
        "secrets": {
            "standard": [rotated["secret"], standard["secret"]],
            "typedit": typedit["secret"],
            "meupedido": meupedido["secret"],
        },
        "client": form,
        "token": token,
    }


def rows_of(table):
    """As text, which every database takes for a column of any type."""
    with connection.cursor() as cursor:
        names = [c.name for c in connection.introspection.get_table_description(cursor, table)]
        columns = ", ".join(f'CAST("{name}" AS text)' for name in names)
        cursor.execute(f"SELECT {columns} FROM {table}")
        return [dict(zip(names, row, strict=True)) for row in cursor.fetchall()]


def write(number, use_the_release):
    """Prints the tables, and what `use_the_release` returns for the tests to know."""
    from django_webhooks.profiles import Standard

    settings.SECRET_KEY = f"the key of the database in format {number}"
    # So that the rotated secret still signs whenever the test runs.
    settings.WEBHOOKS["PROFILES"]["standard"] = Standard(secret_overlap=timedelta(days=36_500))
    django.setup()
    setup_test_environment()
    with time_machine.travel(WRITTEN_AT):
        call_command("migrate", verbosity=0)
        known = use_the_release()
    newest = {row["app"]: row["name"] for row in rows_of("django_migrations")}
    prefixes = ("auth_", "django_admin", "django_content", "django_q", "django_webhooks")
    names = [name for name in connection.introspection.table_names() if name.startswith(prefixes)]
    stored = {
        "known": {"secret_key": settings.SECRET_KEY, "written_at": WRITTEN_AT.isoformat(), **known},
        "migrations": {app: newest[app] for app in APPS},
        "tables": {name: rows for name in names if (rows := rows_of(name))},
    }
    print(json.dumps(stored, indent=1, ensure_ascii=False))
