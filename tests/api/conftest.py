import json
import socket
from types import SimpleNamespace

import pytest
from django.contrib.auth.models import Permission, User
from django.test import Client

from django_webhooks import access, deliveries, subscribe
from django_webhooks.models import Attempt, Delivery, Status, Tenant, clock
from tests.transport.conftest import Dns

URL = "https://shop.example/hook"
VIEW = ["view_subscription", "view_event", "view_delivery", "view_attempt"]
WRITE = ["add_subscription", "change_subscription", "delete_subscription", "resend_delivery"]
EVERYTHING = [*VIEW, *WRITE, "reveal_secret"]


class Api:
    """Calls the API as a user, with paths relative to where it is mounted."""

    def __init__(self, user=None, **options):
        self.user, self.client = user, Client(**options)
        if user:
            self.client.force_login(user)

    def call(self, method, path, body=b"", content_type="application/json", **options):
        body = body if isinstance(body, bytes) else json.dumps(body)
        return self.client.generic(method, f"/webhooks/{path}", body, content_type, **options)

    def get(self, path, **query):
        return self.call("GET", path, query_params=query)

    def post(self, path, body=b"", **options):
        return self.call("POST", path, body, **options)

    def patch(self, path, body):
        return self.call("PATCH", path, body)

    def ids(self, path, **query):
        response = self.get(path, **query)
        assert response.status_code == 200, response.json()
        return [row["id"] for row in response.json()["results"]]


@pytest.fixture(autouse=True)
def _mounted(settings, ping):
    settings.ROOT_URLCONF = "tests.api.urls"


@pytest.fixture(autouse=True)
def dns(monkeypatch):
    dns = Dns()
    dns["intranet.example"] = ["10.0.0.1"]
    monkeypatch.setattr(socket, "getaddrinfo", dns.getaddrinfo)
    return dns


@pytest.fixture
def member(db):
    """Makes a user of these tenants, and returns their client."""

    def member(*keys, permissions=EVERYTHING):
        user = User.objects.create(username=f"user{User.objects.count()}")
        user.user_permissions.set(
            Permission.objects.filter(
                content_type__app_label="django_webhooks", codename__in=permissions
            )
        )
        for key in keys:
            tenant = Tenant.objects.with_keys(key).first() or Tenant.objects.create(key=key)
            tenant.members.add(user)
        return Api(user)

    return member


@pytest.fixture
def api(member):
    return member("bakery")


@pytest.fixture
def keyed(db):
    """Makes an API key, and returns its client."""

    def keyed(tenant="bakery", role="manager", **options):
        secret = access.create_api_key(tenant, role, **options).secret
        return Api(headers={"Authorization": f"Bearer {secret}"}, enforce_csrf_checks=True)

    return keyed


@pytest.fixture
def root(admin_user):
    return Api(admin_user)


@pytest.fixture
def failure(db, ping):
    """Makes a subscription whose one delivery has failed, without sending anything."""

    def failure(tenant="bakery", data=None, **options):
        made = subscribe(tenant=tenant, url=URL, **options)
        subscription = made.subscription
        event = ping.emit(data or {"id": "A-1"}, tenant=tenant)
        own = Delivery.objects.filter(subscription=subscription)
        own.update(status=Status.FAILED, due_at=None, last_attempt_at=clock.now())
        attempt = Attempt.objects.create(
            delivery=own.get(),
            subscription=subscription,
            tenant=subscription.tenant,
            number=1,
            masked_url=URL,
            started_at=clock.now(),
            duration_ms=5,
            status_code=500,
            reason="server_error",
        )
        return SimpleNamespace(
            made=made,
            subscription=subscription,
            path=f"subscriptions/{subscription.pk}/",
            event=event,
            delivery=own.get(),
            attempt=attempt,
            resend=deliveries.resend_failed(subscription, subscription.created_at),
        )

    return failure
