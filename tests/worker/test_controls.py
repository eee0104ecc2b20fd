"""Caps, rates, order and fairness within one dispatcher."""

from datetime import timedelta
from threading import Event as Flag

import pytest
from django.db import connection, transaction

from django_webhooks import deliveries, subscriptions
from django_webhooks.models import Attempt, Delivery, Endpoint, Status, clock
from django_webhooks.profiles import Standard
from django_webhooks.queue import reading
from django_webhooks.retention import erase_tenant
from django_webhooks.worker import deliver_due, scheduler, slots
from tests.support.clockwork import deliver_all
from tests.support.receiver import Response
from tests.support.threads import together


def numbers(receiver):
    return [request.json()["data"]["n"] for request in receiver.requests]


def test_requests_run_side_by_side_up_to_the_cap(ping, subscribe, receiver):
    subscribe(max_in_flight=3)
    receiver.respond = lambda _: (
        receiver.wait_until(lambda: receiver.peak_concurrency >= 3) and Response(delay=0.02)
    )
    ping.emit_many([{}] * 15)
    assert deliver_due() == 15
    assert receiver.peak_concurrency == 3


def test_waiting_for_the_rate_limit_is_no_failure(ping, subscribe, receiver):
    subscribe(rate_limit=4)
    ping.emit_many([{}] * 6)
    assert deliver_due() == 6
    times = [request.monotonic for request in receiver.requests]
    assert all(later - earlier >= 1 for earlier, later in zip(times, times[4:], strict=False))
    assert all(attempt.succeeded for attempt in Attempt.objects.all())


def test_by_default_a_retry_holds_up_no_later_event(ping, subscribe, receiver):
    subscribe(max_in_flight=1)
    receiver.respond = lambda request: Response(500 if request.json()["data"]["n"] == 0 else 200)
    ping.emit_many({"n": n} for n in range(3))
    deliver_due()
    assert numbers(receiver)[:3] == [0, 1, 2]


def test_ordered_events_wait_until_the_earlier_is_delivered_or_exhausted(ping, subscribe, receiver):
    subscribe(profile="typedit", ordered=True)
    receiver.respond = lambda _: Response(200 if len(receiver.requests) in (2, 9) else 500)
    ping.emit_many({"n": n} for n in range(3))
    assert deliver_due() == 1
    deliver_all()
    assert numbers(receiver) == [0, 0, *[1] * 6, 2]


def test_switching_order_on_puts_a_waiting_retry_first(ping, subscribe, receiver):
    subscription = subscribe(profile="typedit").subscription
    receiver.respond = lambda _: Response(500 if len(receiver.requests) == 1 else 200)
    ping.emit({"n": 0})
    deliver_due()
    subscriptions.update(subscription, ordered=True)
    ping.emit({"n": 1})
    deliver_due()
    assert numbers(receiver) == [0, 0, 1]


def test_slow_endpoints_with_backlogs_leave_room_for_the_others(
    ping, subscribe, receiver, monkeypatch
):
    monkeypatch.setattr(scheduler, "POOL_SLOTS", dict.fromkeys(slots.Pace, 20))
    for _ in range(30):
        subscribe("/slow", tenant="slow")
    Endpoint.objects.update(last_duration_ms=9000)
    subscribe("/quick", tenant="quick")
    ping.emit_many([{}] * 3, tenant="slow")
    ping.emit_many([{}] * 40, tenant="quick")
    quick_done, released = Flag(), []

    def respond(request):
        if request.path == "/slow":
            released.append(quick_done.wait(10))
        elif sum(request.path == "/quick" for request in receiver.requests) == 40:
            quick_done.set()
        return Response()

    receiver.respond = respond
    assert deliver_due() == 130
    assert all(released)


def test_the_same_task_on_several_workers_makes_one_request_each(
    transactional_db, ping, subscribe, receiver
):
    for _ in range(5):
        subscribe()
    ping.emit_many([{}] * 20)
    assert sum(together(*[deliver_due] * 4)) == len(receiver.requests) == 100


@pytest.mark.skipif(connection.vendor == "sqlite", reason="SQLite has a single writer")
@pytest.mark.parametrize(
    "change",
    [subscriptions.clear_queue, lambda busy: subscriptions.update(busy, mode="polling")],
    ids=["clearing", "switching to polling"],
)
def test_a_long_change_to_one_subscription_holds_up_no_other(
    transactional_db, ping, subscribe, change
):
    busy = subscribe().subscription
    free = subscribe().subscription
    ping.emit({})
    with transaction.atomic():
        change(busy)
        assert together(deliver_due) == [1]
    assert Delivery.objects.get(status=Status.DELIVERED).subscription == free


def test_resending_what_an_ordered_queue_waits_for_frees_the_queue(ping, subscribe, receiver):
    subscribe(profile="typedit", ordered=True)
    receiver.respond = lambda _: Response(500)
    first, _ = ping.emit_many([{"n": 0}, {"n": 1}])
    deliver_due()
    receiver.respond = lambda _: Response(200)
    deliveries.resend(first.deliveries.all())
    deliver_due()
    assert numbers(receiver) == [0, 0, 1]


def test_a_resend_does_not_hurry_an_ordered_retry(ping, subscribe, receiver):
    subscribe(profile="typedit", ordered=True)
    receiver.respond = lambda request: Response(500 if request.json()["data"]["n"] else 200)
    old, _ = ping.emit_many([{"n": 0}, {"n": 1}])
    deliver_due()
    deliveries.resend(old.deliveries.all())
    deliver_due()
    assert numbers(receiver) == [0, 1, 0]


@pytest.mark.parametrize(("ordered", "sent"), [(True, [0, 1, 2]), (False, [0, 2, 1])])
def test_a_delivery_that_cannot_be_built_keeps_its_place_only_in_order(
    ping, subscribe, receiver, configure, monkeypatch, ordered, sent
):
    class Broken(Standard):
        def body(self, message, now):
            if message.data == b'{"n":1}':
                raise KeyError
            return super().body(message, now)

    subscribe(ordered=ordered, max_in_flight=1)
    ping.emit_many([{"n": n} for n in range(3)])
    configure(PROFILES={"standard": Broken()})
    deliver_due()
    configure(PROFILES={"standard": Standard()})
    monkeypatch.setattr(clock, "ahead", timedelta(seconds=61))
    deliver_due()
    assert numbers(receiver) == sent
    assert Attempt.objects.count() == 3


def test_a_delivery_whose_event_is_gone_holds_up_nothing(ping, subscribe, receiver, caplog):
    subscribe(ordered=True)
    orphaned, _ = ping.emit_many([{"n": 0}, {"n": 1}])
    orphaned.delete()
    assert deliver_due() == 1
    assert numbers(receiver) == [1]
    assert "could not build" in caplog.text


def test_a_tenant_whose_endpoints_hang_on_large_events_leaves_room_for_another(
    ping, subscribe, receiver
):
    for _ in range(30):
        subscribe("/stuck", tenant="a")
    subscribe("/other", tenant="b")
    Endpoint.objects.update(last_duration_ms=1200)
    ping.emit_many([{"text": "x" * 400_000}] * 2, tenant="a")
    ping.emit_many([{}] * 40, tenant="b")
    other_done, released = Flag(), []

    def respond(request):
        if request.path == "/stuck":
            released.append(other_done.wait(10))
        elif sum(request.path == "/other" for request in receiver.requests) == 40:
            other_done.set()
        return Response()

    receiver.respond = respond
    assert deliver_due() == 100
    assert all(released)


@pytest.mark.parametrize(
    ("read", "change"),
    [
        ("read_settings", subscriptions.delete),
        ("read_settings", lambda it: subscriptions.update(it, mode="POLLING", url="")),
        ("read_settings", lambda it: erase_tenant("a")),
        ("read_payloads", lambda it: erase_tenant("a")),
    ],
    ids=["deleted", "URL removed", "erased", "erased before its payload"],
)
def test_a_subscription_that_goes_while_it_is_read_is_no_error(
    ping, subscribe, receiver, monkeypatch, caplog, read, change
):
    subscription = subscribe(tenant="a").subscription
    ping.emit({"text": "x" * 10_000}, tenant="a")
    real = getattr(reading, read)

    def change_first(*args):
        monkeypatch.setattr(reading, read, real)
        change(subscription)
        return real(*args)

    monkeypatch.setattr(reading, read, change_first)
    assert deliver_due() == 0
    assert receiver.requests == []
    assert [record for record in caplog.records if record.levelname == "ERROR"] == []
