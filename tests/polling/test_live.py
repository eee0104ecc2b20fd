"""A stock OAuth 2.0 client against a live server, with a real cluster doing the pushing."""

from datetime import timedelta

import pytest
from oauthlib.oauth2 import BackendApplicationClient, InvalidClientError
from requests_oauthlib import OAuth2Session

from django_webhooks import subscriptions
from django_webhooks.conf import conf
from django_webhooks.models import Attempt, Delivery, Endpoint, State
from django_webhooks.profiles import MeuPedido
from tests.polling.calls import ACKNOWLEDGMENT, POLLING, TOKEN, ids
from tests.support.orders import STORE, emit_order
from tests.support.receiver import Response, reset
from tests.support.waiting import eventually

pytestmark = pytest.mark.django_db(transaction=True)


@pytest.fixture
def session(monkeypatch):
    monkeypatch.setenv("OAUTHLIB_INSECURE_TRANSPORT", "1")  # The live server speaks plain HTTP.
    with OAuth2Session(client=BackendApplicationClient("unset"), scope=["od.all"]) as session:
        session.trust_env = False
        yield session


@pytest.mark.parametrize("in_body", [False, True], ids=["basic", "form"])
def test_a_stock_client_gets_a_token_and_polls(live_server, session, store, in_body):
    def fetch_token(secret):
        session.fetch_token(live_server + TOKEN, client_secret=secret, include_client_id=in_body)

    session.client_id = store.client_id
    with pytest.raises(InvalidClientError):
        fetch_token("wrong")
    fetch_token(store.client_secret)
    event = emit_order()
    assert ids(session.get(live_server + POLLING)) == [event]


def test_an_outage_loses_nothing(
    live_server, session, subscribe, receiver, configure, start_cluster
):
    profile = MeuPedido(retry_delays=[timedelta(milliseconds=20)] * 3)
    configure(PROFILES={**conf.profiles, "meupedido": profile})
    store = subscribe(profile="meupedido", tenant=STORE, mode="WEBHOOK")
    session.client_id = store.client_id
    session.fetch_token(live_server + TOKEN, client_secret=store.client_secret)
    start_cluster()

    def poll():
        return session.get(live_server + POLLING)

    def emit_until(state):
        event = emit_order()
        eventually(lambda: Delivery.objects.get(event=event).state == state)
        return event

    # The receiver is down: four attempts, then polling has the event until it is acknowledged.
    receiver.respond = lambda request: reset()
    first = emit_until("WEBHOOK_FAILED")
    assert Attempt.objects.count() == 4
    assert poll().content == poll().content == b"[%s]" % receiver.requests[0].body
    (event,) = poll().json()
    receipt = {"id": first, "orderId": event["orderId"], "eventType": event["eventType"]}
    assert session.post(live_server + ACKNOWLEDGMENT, json=[receipt]).status_code == 202
    assert poll().status_code == 204

    # The twentieth failure disables the URL. Events are still stored, and polled.
    failed = [emit_until("WEBHOOK_FAILED") for _ in range(3)]
    assert Endpoint.objects.get().state == State.FAILING
    failed.append(emit_until("WEBHOOK_FAILED"))
    assert Endpoint.objects.get().state == State.DISABLED
    waiting = [emit_order(), emit_order("CONFIRMED")]
    assert ids(poll()) == failed + waiting
    assert Attempt.objects.count() == 20

    # The server is back and the queue is cleared: only new events are pushed.
    receiver.requests.clear()
    receiver.respond = lambda request: Response(204)
    assert subscriptions.clear_queue(store.subscription) == len(failed + waiting)
    new = emit_until("delivered")
    (request,) = receiver.requests
    assert request.json()["eventId"] == new
    profile.verify(request.body, request.headers, store.secret)
    assert ids(poll()) == failed + waiting
    session.post(live_server + ACKNOWLEDGMENT, json=failed + waiting)
    assert poll().status_code == 204
    assert not Delivery.objects.unreached().exists()
