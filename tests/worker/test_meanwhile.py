"""What changes while a request is on its way, and requests that must hold up no others."""

import json

import pytest
from django.db import connection

from django_webhooks import deliveries, subscriptions
from django_webhooks.models import Attempt, Endpoint, Worker, clock
from django_webhooks.profiles import Standard
from django_webhooks.queue import finding, rows
from django_webhooks.worker import deliver_due
from tests.support.receiver import Response

pytestmark = pytest.mark.django_db


def numbers(receiver):
    return [request.json()["data"]["n"] for request in receiver.requests]


def send(dispatcher):
    dispatcher.scheduler.rewind(finding.everywhere())
    dispatcher.feed()
    assert dispatcher.sending.ended


@pytest.mark.parametrize("ordered", [True, False])
def test_a_url_that_is_corrected_meanwhile_gets_the_event_at_once(
    ping, subscribe, receiver, dispatcher, ordered
):
    subscription = subscribe("/old", profile="typedit", ordered=ordered).subscription
    receiver.respond = lambda request: Response(200 if request.path == "/new" else 500)
    ping.emit({})
    send(dispatcher)
    subscriptions.update(subscription, url=receiver.url("/new"))
    dispatcher.record()
    dispatcher.feed()
    assert [request.path for request in receiver.requests] == ["/old", "/new"]


def test_order_that_is_switched_on_meanwhile_holds(ping, subscribe, receiver, dispatcher):
    subscription = subscribe(profile="typedit").subscription
    receiver.respond = lambda _: Response(500)
    ping.emit({"n": 0})
    send(dispatcher)
    subscriptions.update(subscription, ordered=True)
    ping.emit({"n": 1})
    dispatcher.record()
    send(dispatcher)
    assert numbers(receiver) == [0, 0]


def test_a_resend_during_the_first_attempt_is_made(ping, subscribe, receiver, dispatcher):
    subscribe(profile="typedit")
    receiver.respond = lambda _: Response(500)
    event = ping.emit({"n": 0})
    send(dispatcher)
    deliveries.resend(event.deliveries.all())
    dispatcher.record()
    send(dispatcher)
    assert numbers(receiver) == [0, 0]


def test_a_late_success_leaves_the_next_workers_findings(ping, subscribe, receiver, dispatcher):
    subscribe(profile="typedit", ordered=True)
    ping.emit_many([{"n": 0}, {"n": 1}])
    send(dispatcher)
    Worker.objects.all().delete()
    Endpoint.objects.update(leased_until=clock.LONG_AGO)
    receiver.respond = lambda request: Response(500 if request.json()["data"]["n"] else 200)
    deliver_due()
    dispatcher.record()
    endpoint = Endpoint.objects.get()
    assert endpoint.resume_at
    assert endpoint.failure_count == 1


def test_a_header_that_cannot_be_sent_holds_up_no_later_event(ping, subscribe, receiver, configure):
    class WithCity(Standard):
        def headers(self, message, body, secrets, now):
            city = json.loads(message.data or b"{}").get("city", "")
            return {**super().headers(message, body, secrets, now), "X-City": city}

    configure(PROFILES={"standard": WithCity()})
    subscribe(max_in_flight=1)
    ping.emit_many([{"n": 0, "city": "São Paulo"}, {"n": 1, "city": "Recife"}])
    deliver_due()
    assert numbers(receiver) == [1]


@pytest.mark.skipif(connection.vendor != "postgresql", reason="The constraint is in its dialect")
def test_an_answer_that_the_database_cannot_hold_is_stored_in_ascii(ping, subscribe, receiver):
    only_ascii = "CHECK (response_excerpt ~ '^[ -~]*$')"
    rows.execute(connection, f"ALTER TABLE django_webhooks_attempt ADD {only_ascii}")
    subscribe()
    receiver.respond = lambda _: Response(500, body="não “ok”".encode())
    ping.emit({})
    assert deliver_due() == 1
    assert Attempt.objects.get().response_excerpt == "n?o ?ok?"
