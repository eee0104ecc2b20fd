"""Fixtures for the tests of the panel, the admin and the portal."""

import re

import pytest
from django.test import Client

from django_webhooks import access, deliveries
from django_webhooks.models import ApiKey, Delivery, PortalLink
from django_webhooks.panel.routes import ROUTES, section_of
from tests.panel.support import url
from tests.support.clockwork import deliver_all
from tests.support.receiver import Response


@pytest.fixture(autouse=True)
def site(settings):
    settings.ROOT_URLCONF = "tests.panel.urls"
    settings.LOGIN_URL = "admin:login"


@pytest.fixture
def log_in(django_user_model, mount):
    """A client for a new user with this role in the tenant. Only the admin's users are staff."""

    def log_in(role="owner", tenant="store"):
        user = django_user_model.objects.create_user(f"{tenant}-{role}", f"{role}@example.com")
        access.grant(user, tenant, role, staff=mount == "admin")
        client = Client()
        client.force_login(user)
        client.user = user
        return client

    return log_in


@pytest.fixture
def owner(log_in):
    return log_in()


@pytest.fixture
def subscription(subscribe):
    return subscribe(tenant="store", description="Till").subscription


@pytest.fixture
def failed(subscription, ping, receiver):
    """A delivery that ran out of attempts, to a receiver that has recovered since."""
    receiver.respond = lambda request: Response(500, body=b"<b>Out of paper</b>")
    event = ping.emit({"id": "Order-7", "note": "<script>alert(1)</script>"}, tenant="store")
    deliver_all()
    receiver.respond = lambda request: Response()
    return Delivery.objects.get(event=event)


@pytest.fixture
def paths(failed, log_in):
    """Every URL of the panel, pointing at the store's rows, and each filter of its lists."""
    subscription = failed.subscription_id
    objects = {"subscription": subscription, "delivery": failed.uuid, "tenant": failed.tenant_id}
    objects["event"] = failed.event_id
    member = log_in("viewer", "other").user
    access.grant(member, "store", "viewer")
    access.portal_url("store")
    access.create_api_key("store")
    others = {
        "job_id": deliveries.resend_failed(failed.subscription).pk,
        "user_id": member.pk,
        "key_id": ApiKey.objects.get().pk,
        "link_id": PortalLink.objects.get().pk,
    }
    queries = {
        "subscription_changelist": ["health=failing", "q=Till", "q=store"],
        "delivery_changelist": [
            "status=failed",
            "time=week",
            f"resend={others['job_id']}",
            "type=test.ping",
            f"subscription={subscription}",
            f"q={failed.event_id}",
        ],
        "event_changelist": ["type=test.ping", "time=week", "q=order-7"],
        "delivery_resent": [f"ids={failed.uuid}"],
        "delivery_resend_failed": [f"subscription={subscription}"],
    }
    found = []
    for name, (pattern, page) in ROUTES.items():
        keys = {"object_id": objects[section_of(name)], **others}
        path = url(name, *(keys[key] for key in re.findall(r"(\w+)>", pattern)))
        own = queries.get(name, [])
        assert {it.name for it in getattr(page, "filters", ())} <= {q.split("=")[0] for q in own}
        found += [path, *(f"{path}?{query}" for query in own)]
    return found
