"""Judging and sending events that are stored already."""

from datetime import timedelta

import pytest
from django.db import transaction
from django.db.models.signals import post_save

from django_webhooks import deliveries, subscriptions
from django_webhooks.events import taking
from django_webhooks.events.taking import Refusal, Taker
from django_webhooks.models import Delivery, Event, Status, clock
from django_webhooks.queue import offers
from django_webhooks.retention import purge
from django_webhooks.subscriptions import past_events
from django_webhooks.subscriptions.locking import locked
from tests.events.test_versions import (  # noqa: F401
    TEA,
    V1,
    V2,
    V3,
    arrived,
    listen,
    release,
    webhooks,
)
from tests.shop.models import Order
from tests.support.scenarios import showing
from tests.support.threads import together

# ruff: noqa: F811


def send(subscription, events=None):
    with locked(subscription):
        events = events or taking.candidates(subscription).order_by("pk")
        return Taker(subscription).send(events, clock.database_now())


def test_a_stored_event_is_judged_as_emit_judged_it(webhooks, ping, declare):
    other = declare("test.other")
    picky = listen("picky", events=["test.ping"], filter={"total__gte": 10})
    events = [ping.emit({"total": 10}), ping.emit({"total": 9}), other.emit({"total": 10})]

    stored = Event.objects.order_by("pk")
    assert [Taker(picky).judge(event).refusal for event in stored] == [
        None,
        Refusal.FILTER,
        Refusal.TYPE,
    ]
    assert Delivery.objects.get().event == events[0]


def test_it_is_sent_once_under_its_own_id(webhooks, ping):
    picky = listen("picky", filter={"n": 1})
    events = ping.emit_many([{"n": 0}, {"n": 1}, {"n": 2}])
    webhooks.deliver()
    subscriptions.update(picky, filter=None)

    assert [send(picky, events * 2), send(picky, events), send(picky)] == [2, 0, 0]
    assert [r.json()["id"] for r in webhooks.deliver()] == [str(e.id) for e in events[::2]]


def test_a_polling_subscription_is_offered_it(webhooks, ping):
    listen("first")
    ping.emit({})
    polled = listen("polled", mode="POLLING")
    send(polled)
    assert polled.deliveries.get().status == Status.POLLING
    assert len(offers.poll(polled)) == 1


def test_another_tenants_event_is_never_sent(webhooks, ping):
    listen("theirs", tenant="theirs")
    event = ping.emit({}, tenant="theirs")
    assert send(listen("ours"), [event]) == 0


def test_an_event_that_was_purged_meanwhile_gets_no_delivery(webhooks, ping):
    listen("picky", filter={"n": 1})
    event = ping.emit({})
    Event.objects.all().delete()
    assert send(listen("late"), [event]) == 0


def test_test_events_are_no_candidates(webhooks, ping):
    deliveries.send_test(listen("first"), "test.ping")
    assert not taking.candidates(listen("late")).exists()


def test_what_was_delivered_and_purged_is_no_candidate(webhooks, ping):
    served = listen("served")
    subscriptions.pause(listen("stopped"))
    event = ping.emit({})
    webhooks.deliver()
    webhooks.advance(timedelta(days=31))
    assert purge().deliveries == 1
    assert Event.objects.get() == event
    assert not taking.candidates(served).exists()


def test_an_event_whose_deliveries_are_held_back_gets_no_second_one(
    transactional_db, declare, subscribe, ping, connect
):
    subscription = subscribe().subscription
    saved = declare("order.saved", serializer=showing(Order, "status"))
    saved.emit_on(post_save, sender=Order)
    seen = []

    @connect(post_save, Order)
    def emit_and_send(instance, created, **_):
        if created:
            with transaction.atomic():
                instance.save()
                ping.emit({})
            seen.append(taking.candidates(subscription).count())
            seen.extend(together(lambda: send(subscription)))

    Order.objects.create()
    assert seen == [1, 0]
    assert subscription.deliveries.filter(event__type="test.ping").count() == 1


def test_an_event_keeps_the_pinned_versions_and_the_newest(webhooks, release, ping):
    made = release({"1": V1, "2": V2, "3": V3})
    old = listen("old", version="1", events=["test.ping"])
    made.emit(TEA)
    event = Event.objects.get()
    assert event.versions == ["3", "1"]

    subscriptions.update(old, events=["*"])
    between = listen("between", version="2")
    assert Taker(between).judge(event) == (Refusal.VERSION, "2")
    assert [send(old), send(between), send(listen("new"))] == [1, 0, 1]
    assert arrived(webhooks) == {"old": {"name": "tea"}, "new": {"label": "tea"}}


def test_its_data_is_the_version_that_was_taken(webhooks, release):
    made = release({"1": V1, "2": V2})
    listen("old", version="1")
    event = made.emit(TEA)
    assert (event.data, event.versions) == ({"name": "tea"}, ["1", "2"])
    send(listen("new", filter={"title": "tea"}))
    assert arrived(webhooks) == {"old": {"name": "tea"}, "new": {"title": "tea"}}


@pytest.mark.parametrize(
    ("serializer", "data", "served"),
    [(V1, TEA, ["1"]), ({"1": V1}, TEA, ["1"]), ({"1": V1}, {"name": "tea"}, ["1", "2"])],
)
def test_an_event_from_before_a_version_is_not_passed_off_as_it(
    webhooks, release, serializer, data, served
):
    made = release(serializer)
    listen("first")
    made.emit(data)
    release({"1": V1, "2": V2})
    assert [name for name in ("1", "2") if send(listen(name, version=name))] == served


def test_an_event_that_does_not_say_its_version_is_sent_in_none(webhooks, release, ping):
    made = release({"1": V1, "2": V2})
    listen("first")
    made.emit(TEA)
    plain = ping.emit({})
    Event.objects.update(version=None)
    late = listen("late")
    assert send(late) == 1
    assert late.deliveries.get().event == plain


@pytest.mark.parametrize("counting_seconds", [0, 2])
def test_a_backfill_names_the_events_that_lack_its_version(
    webhooks, release, monkeypatch, counting_seconds
):
    monkeypatch.setattr(past_events, "COUNTING_SECONDS", counting_seconds)
    monkeypatch.setattr(past_events, "STRETCH_EVENTS", 2)
    made = release({"1": V1})
    listen("first", filter={"name": "coffee"})
    old = [str(made.emit(TEA).pk) for _ in range(7)]
    made = release({"1": V1, "2": V2})
    made.emit(TEA)

    job = deliveries.backfill(listen("new", version="2"))

    assert arrived(webhooks) == {"new": {"title": "tea"}}
    job.refresh_from_db()
    assert job.total == 1
    assert job.lacking == [{"type": made.name, "version": "2", "count": 7, "events": old[:5]}]
