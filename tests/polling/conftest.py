import pytest
from django.core.cache import cache
from django.test import Client

from tests.polling.calls import TOKEN, grant
from tests.support.orders import STORE


@pytest.fixture(autouse=True)
def _site(settings):
    settings.ROOT_URLCONF = "tests.polling.urls"
    settings.CACHES = {"default": {"BACKEND": "django.core.cache.backends.locmem.LocMemCache"}}
    cache.clear()


@pytest.fixture
def store(subscribe):
    return subscribe(profile="meupedido", tenant=STORE, mode="BOTH")


@pytest.fixture
def log_in(client):
    def log_in(subscribed):
        token = client.post(TOKEN, grant(subscribed)).json()["access_token"]
        return Client(enforce_csrf_checks=True, HTTP_AUTHORIZATION=f"Bearer {token}")

    return log_in


@pytest.fixture
def consumer(log_in, store):
    """A client that holds the store's token."""
    return log_in(store)
