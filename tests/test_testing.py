import socket
from datetime import timedelta

import pytest
from django.core.exceptions import ValidationError
from django.db import transaction
from django.db.models.signals import post_save
from rest_framework.serializers import CharField, Serializer

from django_webhooks import deliveries, signals, subscribe, subscriptions
from django_webhooks.models import Attempt, Delivery, Event, Status, Subscription, Tenant, clock
from django_webhooks.profiles import Standard
from django_webhooks.testing import Outcome, Reason, Sandbox
from django_webhooks.worker import deliver_due
from tests.shop.models import Product

URL = "https://example.com/hook"


@pytest.fixture
def webhooks(db, monkeypatch):
    lookups = []
    real = socket.getaddrinfo

    def local_only(host, *args, **kwargs):
        if host not in ("localhost", "127.0.0.1"):  # The database may be there.
            lookups.append(host)
            raise socket.gaierror
        return real(host, *args, **kwargs)

    monkeypatch.setattr(socket, "getaddrinfo", local_only)
    with Sandbox() as sandbox:
        yield sandbox
    assert not lookups


@pytest.fixture(params=["subscribed", "unsubscribed"])
def either_audience(request, webhooks):
    if request.param == "subscribed":
        subscribe(url=URL)


def statuses(requests):
    return [request.outcome.status for request in requests]


def test_it_records_what_nobody_subscribes_to_without_subscribing(webhooks, ping):
    event = ping.emit({"n": 1}, tenant="a")

    assert webhooks.emitted() == [("test.ping", {"n": 1}, "a", event.id)]
    assert webhooks.deliver() == []
    assert not Subscription.objects.exists()
    assert not Tenant.objects.exists()


def test_it_filters_by_type_pattern_and_tenant(webhooks, ping, declare):
    pong = declare("test.pong")
    ping.emit_many([{"n": 1}, {"n": 2}], tenant="a")
    pong.emit({"n": 3}, tenant="b")

    def numbers(*args, **kwargs):
        return [event.data["n"] for event in webhooks.emitted(*args, **kwargs)]

    assert numbers("test.*") == [1, 2, 3]
    assert numbers(ping) == [1, 2]
    assert numbers(tenant="b") == [3]
    webhooks.clear()
    assert numbers() == []


def test_a_misspelt_type_is_an_error_and_not_an_empty_list(webhooks, ping):
    with pytest.raises(LookupError, match=r"test\.pign"):
        webhooks.emitted("test.pign")


@pytest.mark.parametrize(("data", "found"), [({"n": 3}, 0), ({"other": None}, 0), (None, 2)])
def test_assert_emitted_wants_exactly_one_and_shows_what_there_was(webhooks, ping, data, found):
    ping.emit_many([{"n": 1, "tags": []}, {"n": 2, "tags": []}])

    assert webhooks.assert_emitted(ping, {"n": 2, "tags": []}).data["n"] == 2
    with pytest.raises(AssertionError, match=rf"(?s)found {found}.*'n': 1.*'n': 2"):
        webhooks.assert_emitted(ping, data)


@pytest.mark.usefixtures("either_audience")
@pytest.mark.parametrize(
    "mode",
    [
        pytest.param("test transaction"),
        pytest.param("autocommit", marks=pytest.mark.django_db(transaction=True)),
    ],
)
def test_rolled_back_events_do_not_count(webhooks, ping, mode):
    ping.emit({"n": 1})
    with transaction.atomic():
        ping.emit({"n": 2})
        transaction.set_rollback(True)

    assert [event.data for event in webhooks.emitted()] == [{"n": 1}]


@pytest.mark.usefixtures("either_audience")
def test_a_folded_event_shows_its_last_state(webhooks, declare):
    class Named(Serializer):
        name = CharField()

    declare("test.saved", serializer=Named).emit_on(post_save, sender=Product)
    with transaction.atomic():
        product = Product.objects.create(name="first")
        product.name = "last"
        product.save()

    assert [event.data for event in webhooks.emitted()] == [{"name": "last"}]


@pytest.mark.usefixtures("either_audience")
def test_a_repeated_idempotency_key_counts_once(webhooks, ping):
    ping.emit({"n": 1}, idempotency_key="k")
    ping.emit({"n": 2}, idempotency_key="k")

    assert [event.data for event in webhooks.emitted()] == [{"n": 1}]


def test_requests_are_signed_and_recorded_as_in_production(webhooks, ping):
    secret = subscribe(url=f"{URL}?a=1", headers={"X-Key": "a: b"}).secret
    ping.emit({"name": "Pão 🧀"})

    [request] = webhooks.deliver()

    Standard().verify(request.body, request.headers, secret)
    assert (request.url, request.headers["x-key"]) == (f"{URL}?a=1", "a: b")
    assert request.json()["data"] == {"name": "Pão 🧀"}
    assert Delivery.objects.get().status == Status.DELIVERED


def test_a_retry_waits_until_the_wait_is_skipped(webhooks, ping):
    subscribe(url=URL, profile="typedit")
    webhooks.answer(500)
    ping.emit({})

    assert statuses(webhooks.deliver()) == [500]
    assert webhooks.deliver() == []
    webhooks.skip_waits()
    assert statuses(webhooks.deliver()) == [200]
    assert statuses(webhooks.requests) == [500, 200]


def test_a_test_can_look_from_inside_its_own_transaction(webhooks, declare):
    declare("test.saved", serializer=Serializer).emit_on(post_save, sender=Product)
    with transaction.atomic():
        Product.objects.create()
        assert len(webhooks.emitted()) == 1
    assert len(webhooks.emitted()) == 1


@pytest.fixture
def heard():
    """The names of the lifecycle signals, as they are sent."""
    names = ["subscription_failing", "subscription_disabled", "subscription_reactivated"]
    by_signal, heard = {getattr(signals, name): name for name in names}, []

    def hear(signal, **kwargs):
        heard.append(by_signal[signal])

    for signal in by_signal:
        signal.connect(hear)
    yield heard
    for signal in by_signal:
        signal.disconnect(hear)


def test_an_outage_warns_and_a_resend_makes_it_good(webhooks, ping, heard, mailoutbox):
    result = subscribe(url=URL, contact_email="owner@example.com")
    webhooks.answer(then=500)
    ping.emit({})
    webhooks.deliver_all()
    assert (heard, [email.to for email in mailoutbox]) == (
        ["subscription_failing"],
        [["owner@example.com"]],
    )

    webhooks.answer(then=200)
    deliveries.resend_failed(result.subscription)
    [request] = webhooks.deliver()
    Standard().verify(request.body, request.headers, result.secret)
    assert len(mailoutbox) == 2


def test_advancing_the_clock_brings_retries_and_then_disabling(webhooks, ping, heard):
    subscription = subscribe(url=URL).subscription
    webhooks.answer(then=500)
    ping.emit({})
    assert [len(webhooks.deliver()) for _ in range(2)] == [1, 0]
    for _ in range(6):
        webhooks.advance(timedelta(days=1))
        assert len(webhooks.deliver()) == 1 or heard[-1] == "subscription_disabled"
    subscriptions.reactivate(subscription)
    assert heard == ["subscription_failing", "subscription_disabled", "subscription_reactivated"]


def test_the_clock_goes_back_when_the_sandbox_is_left():
    with Sandbox() as webhooks:
        webhooks.advance(timedelta(days=1))
        later = clock.now()
    assert clock.now() < later - timedelta(hours=23)


def test_an_answer_is_a_status_a_reason_or_an_outcome(webhooks, ping):
    subscribe(url=URL)
    webhooks.answer(302, Reason.TIMEOUT, Outcome(Reason.RATE_LIMITED, 429, retry_after="60"))
    ping.emit({})

    webhooks.deliver_all()

    reasons = Attempt.objects.order_by("pk").values_list("reason", flat=True)
    assert list(reasons) == ["redirect", "timeout", "rate_limited", "ok"]


@pytest.mark.parametrize("answer", ["500", 99, 600, TimeoutError()])
def test_anything_else_is_refused_as_an_answer(webhooks, answer):
    with pytest.raises(ValueError, match="An answer is"):
        webhooks.answer(answer)


def test_each_url_follows_its_own_script_however_it_was_spelt(webhooks, ping):
    subscribe(url="https://down.example", profile="typedit")
    subscribe(url=URL, profile="typedit")
    webhooks.answer(then=503, url=" HTTPS://Down.example:443 ")
    ping.emit({})

    seen = sorted((request.url, request.outcome.status) for request in webhooks.deliver_all())

    assert seen == [("https://down.example/", 503)] * 6 + [(URL, 200)]


def test_requests_go_in_the_order_of_their_events(webhooks, ping):
    subscribe(url=URL)
    ping.emit_many([{"n": n} for n in range(50)])

    assert [request.json()["data"]["n"] for request in webhooks.deliver()] == list(range(50))


def test_the_hosts_own_call_to_deliver_stays_in_the_sandbox(webhooks, ping):
    subscribe(url=URL)
    ping.emit({})

    deliver_due()

    assert statuses(webhooks.requests) == [200]


@pytest.mark.parametrize("host", ["localhost", "127.0.0.1"])
def test_the_address_guard_still_refuses(webhooks, configure, host):
    configure(ALLOWED_NETWORKS=[])

    with pytest.raises(ValidationError, match="private or reserved"):
        subscribe(url=f"https://{host}/")


def test_leaving_the_sandbox_brings_the_network_back(db, ping, receiver):
    with Sandbox() as webhooks:
        pass
    subscribe(url=receiver.url("/"))
    ping.emit({})
    ping.emit({}, tenant="nobody")

    assert deliver_due() == 1
    assert (webhooks.requests, webhooks.emitted()) == ([], [])
    assert Event.objects.count() == 1
