import pytest
from django.test import Client

from django_webhooks import access
from django_webhooks.models import Delivery
from tests.support.clockwork import deliver_all
from tests.support.receiver import Response


@pytest.fixture
def log_in(django_user_model):
    """A client for a new user with this role in the tenant."""

    def log_in(role="owner", tenant="store"):
        user = django_user_model.objects.create_user(f"{tenant}-{role}", f"{role}@example.com")
        access.grant(user, tenant, role)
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
