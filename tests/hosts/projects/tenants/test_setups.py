"""The supported set-up delivers, and each other is refused with a way out."""

import json
import re
from io import StringIO

import pytest
from django.core.checks import run_checks
from django.core.management import CommandError, call_command
from django.db import connection
from django.db.models.signals import post_save
from django_tenants.utils import schema_context
from standardwebhooks import Webhook

from django_webhooks import subscribe
from tests.hosts.projects.tenants.clients.models import Client
from tests.hosts.projects.tenants.orders.models import Order, Store
from tests.support.cluster import ROOT
from tests.support.scenarios import showing
from tests.support.waiting import eventually

pytestmark = pytest.mark.usefixtures("transactional_db")


def found(databases=None):
    messages = run_checks(tags=["webhooks"], databases=databases)
    assert all(message.hint for message in messages)
    return [message.id.removeprefix("django_webhooks.") for message in messages]


def status():
    """As a probe that skips the checks sees it."""
    printed = StringIO()
    try:
        call_command("webhooks", "status", "--min-workers", "0", stdout=printed)
    except CommandError as error:
        printed.write(str(error))
    return printed.getvalue()


def test_the_recipe_delivers_each_schemas_events_to_its_client(
    declare, receiver, start_cluster, settings
):
    section = (ROOT / "docs/recipes.md").read_text().split("\n## django-tenants\n")[1]
    app = f"{__package__}.orders"
    recipe = re.search(r"python\n(.*?)```", section, re.S)[1]
    exec(recipe, {"__name__": f"{app}.webhooks", "__package__": app})
    secrets = {
        client.schema_name: subscribe(
            tenant=client, url=receiver.url(f"/{client.schema_name}")
        ).secret
        for client in Client.objects.all()
    }
    assert found(["default"]) == []
    names = "INSTALLED_APPS SHARED_APPS TENANT_APPS TENANT_MODEL TENANT_DOMAIN_MODEL"
    names += " DATABASE_ROUTERS ROOT_URLCONF"
    start_cluster(overrides={name: getattr(settings, name) for name in names.split()})

    for schema in secrets:
        with schema_context(schema):
            Order.objects.create(status=f"{schema}'s")

    eventually(lambda: len(receiver.requests) == 2)
    arrived = {}
    for request in receiver.requests:
        schema = request.path.strip("/")
        Webhook(secrets[schema]).verify(request.body, dict(request.headers))
        arrived[schema] = json.loads(request.body)["data"]["status"]
    assert arrived == {"acme": "acme's", "globex": "globex's"}
    assert "Healthy" in status()


def test_a_string_is_a_tenant(declare):
    declare("order.saved", tenant=lambda order: f"{connection.schema_name}/{order.store_id}")
    subscribe(tenant="acme/1", url="https://127.0.0.1:1/")
    assert found(["default"]) == []
    assert "Healthy" in status()


@pytest.mark.parametrize("entry", ["django_webhooks", "django_webhooks.apps.WebhooksConfig"])
def test_this_app_in_tenant_apps_is_refused(settings, entry):
    settings.TENANT_APPS = [*settings.TENANT_APPS, entry]
    assert found() == ["E070"]
    assert "Healthy" not in status()
    assert "SHARED_APPS alone" in status()


@pytest.mark.parametrize(("type_", "ids"), [("public", []), ("shop", ["E070"])])
def test_this_app_may_be_in_only_the_public_one_of_several_types(settings, type_, ids):
    settings.HAS_MULTI_TYPE_TENANTS = True
    settings.TENANT_TYPES = {"public": {"APPS": []}, "shop": {"APPS": []}}
    settings.TENANT_TYPES[type_]["APPS"].append("django_webhooks")
    assert found() == ids


def test_a_tenant_path_to_a_model_of_each_schema_is_refused(declare):
    saved = declare("order.saved", serializer=showing(Order), tenant="store")
    saved.emit_on(post_save, sender=Order)
    assert found(["default"]) == ["E071"]
    assert "Healthy" not in status()
    assert "orders.Store is a webhook tenant" in status()


def test_a_stored_tenant_of_one_schema_is_refused_until_it_is_erased(ping):
    with schema_context("acme"):
        store = Store.objects.create()
        subscribe(tenant=store, url="https://127.0.0.1:1/")
    assert found(["default"]) == ["E071"]
    assert "Healthy" not in status()

    advice = re.search(r"`(webhooks .*)`", status())[1]
    call_command(*advice.replace("KEY", str(store.pk)).split(), "--noinput", stdout=StringIO())
    assert found(["default"]) == []
    assert "Healthy" in status()


def test_users_in_each_schema_earn_a_warning(settings):
    settings.TENANT_APPS = [*settings.TENANT_APPS, "django.contrib.auth"]
    assert found() == ["W072"]
