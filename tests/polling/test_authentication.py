from datetime import timedelta

import pytest
from django.test import RequestFactory
from rest_framework.request import Request

from django_webhooks import subscriptions
from django_webhooks.models import clock
from django_webhooks.polling import tokens
from django_webhooks.polling.authentication import PollingAuthentication
from tests.polling.calls import ACKNOWLEDGMENT, JSON, POLLING, TOKEN, grant, problem
from tests.support.orders import STORE


@pytest.mark.parametrize("scheme", ["Bearer ", "bearer ", "BEARER  "])
def test_the_scheme_is_read_in_any_case(client, store, scheme):
    header = scheme + tokens.issue(store.subscription)
    assert client.get(POLLING, HTTP_AUTHORIZATION=header).status_code == 204


@pytest.mark.parametrize("header", ["", "Bearer", "Bearer x", "Bearer whpoll_", "Bearer whpoll_é"])
def test_without_a_token_nothing_is_served_even_to_a_superuser(admin_client, header):
    admin_client.defaults["HTTP_AUTHORIZATION"] = header
    for response in admin_client.get(POLLING), admin_client.post(ACKNOWLEDGMENT, [], JSON):
        assert problem(response, 401)
        assert response["WWW-Authenticate"].startswith("Bearer ")


def test_a_token_works_for_its_own_client_only(client, store, subscribe):
    token = tokens.issue(store.subscription)
    for altered in token.replace(store.client_id, subscribe().client_id), token[:-1], token + "é":
        assert "invalid" in problem(
            client.get(POLLING, HTTP_AUTHORIZATION=f"Bearer {altered}"), 401
        )


def test_a_token_lasts_an_hour(consumer, time_machine):
    time_machine.move_to(clock.now() + timedelta(minutes=55))
    assert consumer.get(POLLING).status_code == 204
    time_machine.shift(timedelta(minutes=6))
    assert "expired" in problem(consumer.get(POLLING), 401)


def test_rotating_ends_the_old_secret_and_its_tokens(client, consumer, store, log_in):
    rotated = subscriptions.rotate_credentials(store.subscription)
    assert problem(consumer.get(POLLING), 401)
    assert problem(client.post(TOKEN, grant(store)), 401)
    assert log_in(rotated).get(POLLING).status_code == 204


def test_deleting_ends_the_secret_and_its_tokens(client, consumer, store):
    subscriptions.delete(store.subscription)
    assert problem(consumer.get(POLLING), 401)
    assert problem(client.post(TOKEN, grant(store)), 401)


def test_a_token_survives_a_new_secret_key_while_the_old_is_a_fallback(consumer, settings):
    settings.SECRET_KEY_FALLBACKS = [settings.SECRET_KEY]
    settings.SECRET_KEY = "new"
    assert consumer.get(POLLING).status_code == 204
    settings.SECRET_KEY_FALLBACKS = []
    assert problem(consumer.get(POLLING), 401)


def test_a_host_view_learns_the_tenant_in_one_query(consumer, django_assert_num_queries):
    with django_assert_num_queries(1):
        assert consumer.get("/host/tenant").json() == STORE


@pytest.mark.parametrize("path", ["/host/staff", "/host/model"])
def test_a_token_carries_no_permission(consumer, path):
    assert consumer.get(path).status_code == 403


def test_a_host_throttle_counts_each_client_apart(consumer, log_in, subscribe):
    assert [consumer.get("/host/throttled").status_code for _ in range(2)] == [200, 429]
    assert log_in(subscribe()).get("/host/throttled").status_code == 200


def test_another_kind_of_bearer_token_is_left_to_the_next_class():
    request = Request(RequestFactory().get("/", HTTP_AUTHORIZATION="Bearer a.b.c"))
    assert PollingAuthentication().authenticate(request) is None
