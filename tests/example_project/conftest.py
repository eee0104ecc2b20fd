import pytest

from django_webhooks.testing import Sandbox
from example_project.restaurant.models import Order, Store


@pytest.fixture
def webhooks(db):
    with Sandbox() as sandbox:
        yield sandbox


@pytest.fixture
def store(db):
    return Store.objects.create(name="Bakery")


@pytest.fixture
def order(webhooks, store):
    return Order.objects.create(store=store, items="Pão de queijo", total="19.90")
