"""Under autocommit an event waits for its `save()` to return, and outlives one that never does."""

import os
from datetime import timedelta
from unittest.mock import patch

import pytest
from django.db import OperationalError, connections
from django.db.models.signals import post_save
from rest_framework.serializers import SerializerMethodField

from django_webhooks.events import failures
from django_webhooks.events.bindings import holds
from django_webhooks.models import HeldEvent, clock
from tests.events.reading import emitted, emitted_types
from tests.shop.models import Order
from tests.support.scenarios import change, showing

pytestmark = pytest.mark.usefixtures("transactional_db")


def die_in_a_receiver(connect):
    connections.close_all()
    if child := os.fork():
        os.waitpid(child, 0)
        return
    try:
        connect(post_save, Order)(lambda **_: os._exit(0))
        Order.objects.create(status="paid")
    finally:
        os._exit(1)


def make_overdue():
    HeldEvent.objects.update(held_until=clock.now() - timedelta(seconds=1))


def test_a_worker_sends_the_event_of_a_process_that_died_in_a_receiver(
    declare, subscribe, connect, receiver, start_cluster
):
    subscribe()
    declare("order.saved", serializer=showing(Order, "status")).emit_on(post_save, sender=Order)
    die_in_a_receiver(connect)
    assert (Order.objects.count(), emitted("status")) == (1, [])
    start_cluster()
    [request] = receiver.wait_for(1, timeout=30)
    assert request.json()["data"]["status"] == "paid"


def test_the_hold_of_a_forked_process_is_not_taken_for_ones_own(bind_order, connect):
    bind_order("order.paid", "paid")
    bind_order("order.cancelled", "cancelled")
    connect(post_save, Order)(lambda **_: None)
    Order.objects.create(status="cancelled").delete()
    die_in_a_receiver(connect)
    change(Order.objects.get(), status="cancelled")
    assert emitted_types() == ["order.cancelled", "order.paid", "order.cancelled"]


def test_a_hold_that_could_not_be_released_goes_before_the_next_event(bind_order, connect):
    bind_order("order.paid", "paid")
    bind_order("order.cancelled", "cancelled")
    connect(post_save, Order)(lambda **_: None)
    with patch.object(holds, "take", side_effect=OperationalError):
        order = Order.objects.create(status="paid")
    change(order, status="cancelled")
    assert emitted_types() == ["order.paid", "order.cancelled"]


def test_a_hold_is_left_alone_until_it_is_overdue(bind_order, connect):
    bind_order("order.saved")
    die_in_a_receiver(connect)
    HeldEvent.objects.update(held_until=clock.now() + timedelta(hours=1))
    holds.release_overdue()
    assert emitted("status") == []
    make_overdue()
    holds.release_overdue()
    holds.release_overdue()
    assert emitted("status") == ["paid"]


@pytest.mark.parametrize(("note", "expected"), [(None, [""]), ("late", ["", "late"])])
def test_a_receiver_that_outlasts_the_hold_adds_an_event_only_for_news(
    bind_order, connect, note, expected
):
    @connect(post_save, Order)
    def linger(**kwargs):
        make_overdue()
        holds.release_overdue()
        if note:
            Order.objects.update(note=note)

    bind_order("order.saved")
    Order.objects.create()
    assert emitted("note") == expected


def test_data_that_is_still_invalid_when_the_save_returns_is_reported(bind_order, connect):
    serializer = showing(Order, total=SerializerMethodField())
    serializer.get_total = lambda self, order: float("nan")
    connect(post_save, Order)(lambda **_: None)
    bind_order("order.saved", declared={"serializer": serializer})
    order = Order.objects.create()
    assert (Order.objects.count(), emitted(), HeldEvent.objects.count()) == (1, [], 0)
    assert f"order.saved for shop.order:{order.pk}" in failures.problems()[0]
