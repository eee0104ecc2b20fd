"""The host's settings change nothing."""

import pytest
from django.db import connection
from django.urls import include, path
from drf_spectacular.drainage import GENERATOR_STATS
from drf_spectacular.generators import SchemaGenerator
from drf_spectacular.validation import validate_schema
from rest_framework.views import APIView

from django_webhooks.queue import offers
from tests.polling.calls import ACKNOWLEDGMENT, JSON, POLLING, TOKEN, grant, ids, problem
from tests.support.orders import emit_order


def never(*args, **kwargs):
    raise AssertionError("A default of the host was used.")


def use_all_three_calls(client, store, log_in):
    event, consumer = emit_order(), log_in(store)
    assert problem(client.post(TOKEN, grant(store, client_secret="wrong")), 401)
    assert problem(client.get(POLLING), 401)
    assert ids(consumer.get(POLLING)) == [event]
    assert consumer.post(ACKNOWLEDGMENT, [event], JSON).status_code == 202
    assert ids(consumer.get(POLLING)) == []


def test_no_drf_default_is_used(client, store, log_in, monkeypatch, settings):
    # APIView copies the defaults when it is imported.
    for policy in "authentication", "permission", "throttle", "parser", "renderer":
        monkeypatch.setattr(APIView, f"{policy}_classes", [never])
    for policy in "versioning", "content_negotiation", "metadata":
        monkeypatch.setattr(APIView, f"{policy}_class", never)
    settings.REST_FRAMEWORK = {
        "EXCEPTION_HANDLER": f"{__name__}.never",
        "UNAUTHENTICATED_USER": None,
    }
    use_all_three_calls(client, store, log_in)


def test_login_csrf_and_site_cache_middleware_do_not_interfere(client, store, log_in, settings):
    settings.MIDDLEWARE = [
        "django.middleware.cache.UpdateCacheMiddleware",
        *settings.MIDDLEWARE,
        "django.contrib.auth.middleware.LoginRequiredMiddleware",
        "django.middleware.cache.FetchFromCacheMiddleware",
    ]
    client.handler.enforce_csrf_checks = True
    use_all_three_calls(client, store, log_in)


@pytest.mark.django_db(transaction=True)
def test_atomic_requests_opens_no_transaction(consumer, monkeypatch):
    atomic = []
    monkeypatch.setitem(connection.settings_dict, "ATOMIC_REQUESTS", True)
    monkeypatch.setattr(offers, "acknowledge", lambda *_: atomic.append(connection.in_atomic_block))
    consumer.post(ACKNOWLEDGMENT, "[]", JSON)
    assert atomic == [False]


@pytest.mark.parametrize(
    "schema_class",
    ["rest_framework.schemas.openapi.AutoSchema", "drf_spectacular.openapi.AutoSchema"],
)
def test_the_openapi_document_has_no_warnings(settings, schema_class):
    settings.REST_FRAMEWORK = {"DEFAULT_SCHEMA_CLASS": schema_class}
    GENERATOR_STATS.reset()
    patterns = [path("", include("django_webhooks.polling.urls"))]
    document = SchemaGenerator(patterns=patterns).get_schema(public=True)
    assert not GENERATOR_STATS
    validate_schema(document)
    assert set(document["paths"]) == {TOKEN, POLLING, ACKNOWLEDGMENT}
    poll = document["paths"][POLLING]["get"]
    assert poll["security"] == [{"pollingToken": []}]
    assert list(poll["responses"]["401"]["content"]) == ["application/problem+json"]
