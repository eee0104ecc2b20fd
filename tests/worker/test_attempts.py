"""What is recorded of an attempt, and what follows it under each contract."""

import asyncio
import socket
from datetime import timedelta
from uuid import uuid4

import pytest

from django_webhooks import registry, signals, subscriptions, testing
from django_webhooks.models import (
    Attempt,
    Delivery,
    DisabledReason,
    Endpoint,
    Notice,
    State,
    Status,
    clock,
)
from django_webhooks.profiles import MeuPedido, Standard
from django_webhooks.transport import Outcome, Reason
from django_webhooks.worker import deliver_due
from tests.support import receiver as answers
from tests.support.clockwork import deliver_all, skip_waits
from tests.support.receiver import Response
from tests.support.threads import together


def place_orders(count=1):
    orders = [{"orderId": uuid4(), "orderURL": "https://example.com/1"} for _ in range(count)]
    registry.declarations["CREATED"].emit_many(orders, tenant="store")


@pytest.fixture
def emit(ping):
    return lambda profile: (
        place_orders() if profile == "meupedido" else ping.emit({}, tenant="store")
    )


@pytest.fixture
def heard():
    """The lifecycle signals sent, by name."""
    names = {signal: name for name, signal in vars(signals).items() if hasattr(signal, "receivers")}
    del names[signals.task_requested], names[signals.deliveries_queued]
    log = []

    def listen(signal, **kwargs):
        log.append(names[signal])

    for signal in names:
        signal.connect(listen)
    yield log
    for signal in names:
        signal.disconnect(listen)


@pytest.mark.parametrize(
    ("profile", "waits", "state"),
    [
        ("typedit", [30, 300, 1800, 7200, 28800], "indelivered"),
        ("meupedido", [5, 10, 20], "WEBHOOK_FAILED"),
        ("standard", [5, 300, 1800, 7200, 18000, 36000, 50400, 72000, 86400], "failed"),
    ],
)
def test_a_refusing_receiver_gets_the_contracts_attempts_on_its_clock(
    emit, subscribe, receiver, profile, waits, state
):
    subscribe(tenant="store", profile=profile)
    receiver.respond = lambda _: Response(403)
    emit(profile)
    for wait in waits:
        assert deliver_due() == 1
        attempt = Attempt.objects.latest("number")
        ended = attempt.started_at + timedelta(milliseconds=attempt.duration_ms)
        waited = (Delivery.objects.get().next_attempt_at - ended).total_seconds()
        jitter = wait * 0.25 if profile == "standard" else 0
        assert wait - 0.001 <= waited <= wait + jitter + 0.001
        skip_waits()
    assert deliver_all() == 1
    assert Delivery.objects.get().state == state
    assert len(receiver.requests) == len(waits) + 1
    if profile != "typedit":
        assert len({request.body for request in receiver.requests}) == 1


@pytest.mark.parametrize(
    ("answer", "reason", "status"),
    [
        (Response(202), Reason.OK, 202),
        (Response(204), Reason.OK, 204),
        (Response(200, body=b"\xff\0" * 100_000), Reason.OK, 200),
        (answers.endless_body(), Reason.OK, 200),
        (Response(302, {"Location": "/login"}), Reason.REDIRECT, 302),
        (Response(500, body="pão 🧀".encode()), Reason.SERVER_ERROR, 500),
        (answers.reset(), Reason.RESET, None),
        (answers.garbage(), Reason.BAD_RESPONSE, None),
        (answers.hang(), Reason.TIMEOUT, None),
    ],
)
def test_each_answer_is_one_attempt_with_its_reason(
    ping, subscribe, receiver, configure, answer, reason, status
):
    if reason == Reason.TIMEOUT:
        configure(PROFILES={"standard": Standard(timeout=timedelta(seconds=0.3))})
    subscribe()
    receiver.respond = lambda _: answer
    ping.emit({})
    deliver_due()
    attempt = Attempt.objects.get()
    assert (attempt.reason, attempt.status_code) == (reason, status)
    assert len(attempt.response_excerpt.encode()) <= 1024
    assert ("/login" in attempt.detail) == (reason == Reason.REDIRECT)
    assert attempt.delivery.status == (Status.DELIVERED if attempt.succeeded else Status.PENDING)


def test_the_address_is_checked_again_when_sending(ping, subscribe, receiver, configure):
    subscribe()
    configure(ALLOWED_NETWORKS=[])
    ping.emit({})
    deliver_due()
    assert Attempt.objects.get().reason == Reason.FORBIDDEN_ADDRESS
    assert receiver.connections == 0


def test_meupedido_is_warned_then_disabled_at_exactly_twenty_failures(subscribe, receiver, heard):
    subscribe(tenant="store", profile="meupedido", contact_email="owner@example.com")
    receiver.respond = lambda _: Response(500)
    place_orders(50)
    assert deliver_all() == len(receiver.requests) == 20
    assert Endpoint.objects.get().disabled_reason == DisabledReason.FAILURES
    assert [name for name in heard if name != "attempt_made"] == [
        "subscription_failing",
        "subscription_disabled",
    ]
    assert heard.count("attempt_made") == 20
    assert [notice.kind for notice in Notice.objects.order_by("pk")] == ["failing", "disabled"]


def test_a_success_resets_the_count_and_ends_the_incident(subscribe, receiver, heard):
    subscribe(tenant="store", profile="meupedido", max_in_flight=1)
    receiver.respond = lambda _: Response(200 if len(receiver.requests) == 20 else 500)
    place_orders(39)
    assert deliver_due() >= 39
    assert heard.count("subscription_recovered") == 1


def test_exhaustion_is_announced(subscribe, receiver, heard):
    subscribe(tenant="store", profile="meupedido")
    receiver.respond = lambda _: Response(500)
    place_orders()
    deliver_all()
    assert heard.count("delivery_failed") == 1


@pytest.mark.parametrize(("days", "state"), [(4.9, State.FAILING), (5, State.DISABLED)])
def test_standard_is_disabled_after_five_days_of_failures(ping, subscribe, receiver, days, state):
    subscribe()
    Endpoint.objects.update(failing_since=clock.now() - timedelta(days=days), failure_count=1)
    receiver.respond = lambda _: Response(500)
    ping.emit({})
    deliver_due()
    assert Endpoint.objects.get().state == state


def test_typedit_is_never_disabled(ping, subscribe, receiver):
    subscribe(profile="typedit")
    Endpoint.objects.update(failing_since=clock.now() - timedelta(days=99), failure_count=9999)
    receiver.respond = lambda _: Response(410)
    ping.emit({})
    assert deliver_all() == 6
    assert Endpoint.objects.get().state == State.FAILING


def test_standard_is_disabled_by_410_and_keeps_the_event(ping, subscribe, receiver):
    subscribe()
    receiver.respond = lambda _: Response(410)
    ping.emit({})
    assert deliver_all() == 1
    assert Endpoint.objects.get().disabled_reason == DisabledReason.GONE
    assert Delivery.objects.get().status == Status.PENDING


@pytest.mark.parametrize(("profile", "holds"), [("standard", True), ("typedit", False)])
def test_retry_after_holds_the_queue_only_on_standard(ping, subscribe, receiver, profile, holds):
    subscribe(profile=profile)
    receiver.respond = lambda _: Response(429, {"Retry-After": "600"})
    ping.emit({})
    deliver_due()
    assert (Delivery.objects.get().due_at > clock.now() + timedelta(minutes=9)) == holds
    ping.emit({})
    assert deliver_due() == (0 if holds else 1)


def deliver_answering(outcome):
    with testing._network_replaced(lambda *request: outcome):
        return deliver_due()


def test_a_name_that_fails_for_now_is_a_warning_that_does_not_count_towards_disabling(
    subscribe, heard
):
    subscribe(tenant="store", profile="meupedido", contact_email="owner@example.com")
    place_orders(30)
    assert deliver_answering(Outcome(Reason.DNS_TEMPORARY)) == 30
    assert (Endpoint.objects.get().state, Notice.objects.get().kind) == (State.FAILING, "failing")
    place_orders(30)
    assert deliver_answering(Outcome(Reason.REFUSED)) == 20
    assert Endpoint.objects.get().state == State.DISABLED


def test_the_time_that_a_name_failed_for_is_no_part_of_an_outage(ping, subscribe):
    subscribe()
    long_ago = clock.now() - timedelta(days=6)
    Endpoint.objects.update(failing_since=long_ago, last_failure_at=long_ago, failure_count=1)
    for reason in (Reason.DNS_TEMPORARY, Reason.REFUSED):
        ping.emit({})
        deliver_answering(Outcome(reason))
        assert Endpoint.objects.get().state == State.FAILING


def test_a_failed_attempt_says_where_its_time_went(ping, subscribe, receiver, configure):
    configure(PROFILES={"standard": Standard(timeout=timedelta(seconds=2))})
    subscribe(url=receiver.url())
    receiver.respond = lambda _: answers.hang()
    ping.emit({})
    deliver_due()
    assert Attempt.objects.get().phase == "waiting"


@pytest.mark.parametrize("excerpt", ['a"b\\c\n\t\x01{,} 🧀 %s', "NULL", " "])
def test_any_response_is_stored_as_it_came(ping, subscribe, excerpt):
    subscribe()
    ping.emit({})
    deliver_answering(Outcome(Reason.OK, 200, excerpt))
    assert Attempt.objects.get().response_excerpt == excerpt


@pytest.mark.parametrize("judge", [lambda *facts: 1 / 0, lambda *facts: None, lambda *_: (5, 0, 0)])
def test_a_profile_that_cannot_judge_gets_its_retry_table_and_harms_no_other(
    ping, subscribe, receiver, configure, caplog, judge
):
    broken = type("Broken", (Standard,), {"judge": judge})()
    configure(PROFILES={"standard": Standard(), "broken": broken})
    failing = subscribe("/failing", profile="broken").subscription
    subscribe("/healthy")
    receiver.respond = lambda request: Response(500 if request.path == "/failing" else 200)
    ping.emit({})
    assert deliver_all() == len(receiver.requests) == broken.max_attempts + 1
    assert f"could not judge a failed attempt of subscription {failing.pk}" in caplog.text


@pytest.mark.parametrize("method", ["headers", "judge"])
def test_a_profile_is_not_called_inside_a_running_event_loop(
    ping, subscribe, receiver, configure, caplog, method
):
    def runs_a_coroutine(self, *args):
        asyncio.run(asyncio.sleep(0))
        return getattr(Standard, method)(self, *args)

    configure(PROFILES={"standard": type("Own", (Standard,), {method: runs_a_coroutine})()})
    subscribe()
    receiver.respond = lambda _: Response(500)
    ping.emit({})
    assert deliver_due() == 1
    assert "could not" not in caplog.text


def test_nothing_is_pushed_while_sending_is_off(ping, subscribe, receiver, configure):
    subscribe()
    ping.emit({})
    configure(SEND=False)
    assert (deliver_due(), receiver.connections) == (0, 0)
    configure(SEND=True)
    assert deliver_due() == 1


@pytest.mark.parametrize("fault", ["proxy", "key", "profile"])
def test_a_fault_of_ours_uses_no_attempt_and_tells_the_operator(
    ping, subscribe, settings, configure, caplog, fault
):
    subscribe()
    before = settings.WEBHOOKS
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        faults = {
            "proxy": {"PROXY": f"http://127.0.0.1:{closed.getsockname()[1]}"},
            "key": {"ENCRYPTION_KEYS": ["another key"]},
            "profile": {"PROFILES": {"other": MeuPedido()}},
        }
        configure(**faults[fault])
        ping.emit({})
        assert deliver_due() == 0
    assert "Deliveries are waiting" in caplog.text
    assert Endpoint.objects.get().state == State.UNCONFIRMED
    settings.WEBHOOKS = before
    assert deliver_due() == 1


def test_an_old_urls_answer_does_not_disable_the_new_one(
    transactional_db, ping, subscribe, receiver
):
    subscription = subscribe().subscription
    move = lambda: subscriptions.update(subscription, url=receiver.url("/new"))  # noqa: E731
    receiver.respond = lambda _: together(move) and Response(410)
    ping.emit({})
    deliver_due()
    assert Endpoint.objects.get().state == State.UNCONFIRMED
